//! `sslmode` and `sslrootcert`, which mean what they do in libpq: whether to encrypt, and whom to trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::{self, Certificate, refusal};

/// Where libpq looks for `sslrootcert`, under the home folder.
const DEFAULT_ROOT_FILE: &str = ".postgresql/root.crt";

pub struct Tls {
    /// The second, if there is one, is for a server that turns the first away.
    pub modes: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn new(mode: Option<&str>, root: Option<String>) -> Result<Self> {
        let is_system = root.as_deref() == Some("system");
        let mode = mode.unwrap_or(if is_system { "verify-full" } else { "prefer" });
        let modes: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Prefer],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => bail!("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        let default_file =
            || Some(std::env::home_dir()?.join(DEFAULT_ROOT_FILE)).filter(|file| file.exists());
        let file = if is_system { None } else { root.map(PathBuf::from).or_else(default_file) };
        let authorities = match (mode, file) {
            ("disable", _) => None,
            (_, Some(file)) => Some(Authorities::from_file(&file)?),
            ("verify-full", None) => Some(Authorities::of_the_system()?),
            // Anyone can get some certificate from a public authority, so only the name would prove anything.
            _ if is_system || mode == "verify-ca" => bail!(
                "the system's certificate authorities need `sslmode=verify-full`; otherwise give `sslrootcert` a file"
            ),
            _ => None,
        };
        let provider = crate::server::tls::provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { authorities, checks_name: mode == "verify-full", algorithms };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { modes, connector: MakeRustlsConnect::new(config) })
    }
}

#[derive(Debug)]
struct Authorities {
    anchors: RootCertStore,
    /// Those that the operator has named. Only they may vouch for a certificate that the web's rules refuse.
    private: Vec<CertificateDer<'static>>,
}

impl Authorities {
    fn from_file(file: &Path) -> Result<Self> {
        let read = || {
            let pem = std::fs::read(file)?;
            let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
            let private = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(private.iter().cloned());
            ensure!(!anchors.is_empty(), "it holds none in PEM form");
            Ok(Self { anchors, private })
        };
        read().with_context(|| format!("cannot read certificates from {}", file.display()))
    }

    fn of_the_system() -> Result<Self> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        ensure!(!anchors.is_empty(), "this system holds no certificate authority; give `sslrootcert` a file");
        Ok(Self { anchors, private: Vec::new() })
    }
}

#[derive(Debug)]
struct Verifier {
    /// Without these, the connection is encrypted but the server is not identified.
    authorities: Option<Authorities>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// For a certificate that rustls cannot parse, and so cannot take the key from.
    fn verify_handshake(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let is_valid = Certificate::parse(certificate)?.has_signed(message, signed.signature(), algorithms);
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Authorities { anchors, private }) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        let (modern, algorithms) = (ParsedCertificate::try_from(leaf), self.algorithms.all);
        match Certificate::parse(leaf).ok().filter(Certificate::is_unfit_for_the_web) {
            Some(leaf) => leaf.verify_chain(intermediates, private, now, algorithms)?,
            None => {
                let leaf = modern.as_ref().map_err(Error::clone)?;
                verify_server_cert_signed_by_trust_anchor(leaf, anchors, intermediates, now, algorithms)
                    .map_err(|error| match error {
                        Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
                            certificate::untrusted()
                        }
                        error => error,
                    })?;
            }
        }
        if self.checks_name && modern.and_then(|leaf| verify_server_name(&leaf, name)).is_err() {
            // The check of the chain has applied name constraints only to names of the web's kind.
            let is_free = |issuer| Certificate::parse(issuer).is_ok_and(|issuer| !issuer.constrains_names());
            let is_lenient = !private.is_empty() && private.iter().chain(intermediates).all(is_free);
            if !(is_lenient && Certificate::parse(leaf)?.names(name)) {
                return Err(refusal("does not match the host name in the URL"));
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match ParsedCertificate::try_from(certificate) {
            Ok(_) => verify_tls12_signature(message, certificate, signed, &self.algorithms),
            Err(_) => self.verify_handshake(message, certificate, signed),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match ParsedCertificate::try_from(certificate) {
            Ok(_) => verify_tls13_signature(message, certificate, signed, &self.algorithms),
            Err(_) => {
                let key = Certificate::parse(certificate)?.public_key()?;
                rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
            }
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
