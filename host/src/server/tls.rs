//! TLS from PEM files, offering HTTP/2 and HTTP/1.1.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it builds with a C compiler alone")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A certificate and its key, as their files were when they were last good.
pub struct Tls {
    cert: PathBuf,
    key: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    pub fn load(cert: &Path, key: &Path) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { cert: cert.into(), key: key.into(), acceptor: acceptor(cert, key)?.into() }))
    }

    /// Connections that are open keep what they began with.
    pub fn reload(&self) -> Result<()> {
        *self.acceptor.write() = acceptor(&self.cert, &self.key)?;
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = read_pem(cert)
        .and_then(|pem| Ok(CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>()?))
        .and_then(|chain| Some(chain).filter(|chain| !chain.is_empty()).context("it holds none in PEM form"))
        .with_context(|| format!("cannot read certificates from {} (--tls-cert)", cert.display()))?;
    let private_key =
        read_pem(key).and_then(|pem| Ok(PrivateKeyDer::from_pem_slice(&pem)?)).with_context(|| {
            format!("cannot read an unencrypted PEM private key from {} (--tls-key)", key.display())
        })?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private_key)
        .with_context(|| {
            format!(
                "cannot use the key in {} (--tls-key) with {} (--tls-cert)",
                key.display(),
                cert.display()
            )
        })?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
