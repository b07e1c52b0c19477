//! The client for the host's own HTTP and HTTPS calls. It keeps its connections for reuse, follows no redirect and
//! uses no proxy.

use anyhow::Result;
use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

use crate::limits;
use crate::server::tls;

pub type HttpClient = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// It trusts the system's certificate authorities, or those in `SSL_CERT_FILE`.
pub fn new() -> Result<HttpClient> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config =
        ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
    Ok(with_tls(config.with_root_certificates(roots).with_no_client_auth()))
}

pub fn with_tls(config: ClientConfig) -> HttpClient {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(limits::HTTP_CONNECT));
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(config)
        .https_or_http()
        .enable_all_versions()
        .wrap_connector(tcp);
    Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector)
}
