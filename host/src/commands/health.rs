//! `tailrace health`: asks `/health` once, for a container whose image has no other HTTP client.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Request;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};

use super::client::Connections;
use super::server::{Endpoint, own_url};
use crate::server::tls;
use crate::{http_client, limits};

pub fn run(url: Option<&str>) -> Result<()> {
    let (endpoint, http) = match url {
        Some(url) => (Endpoint::parse(url)?, http_client::new()?),
        None => (Endpoint::parse(&own_url()).context("TAILRACE_LISTEN")?, http_client::with_tls(trusting()?)),
    };
    let request = Request::get(format!("{endpoint}/health")).body(Bytes::new())?;
    let body =
        Connections::new(http)?.send(request, limits::HEALTH_CALL).context("the server is not healthy")?;
    ensure!(body == "OK", "what answers at {endpoint} is not Tailrace");
    println!("OK");
    Ok(())
}

/// Our own server's certificate is for its public name, not for the address it listens on. No secret is sent.
fn trusting() -> Result<ClientConfig> {
    let provider = tls::provider();
    let verifier = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(config.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer,
        _chain: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
