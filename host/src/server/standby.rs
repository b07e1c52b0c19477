//! Answers for a node that has no store yet, so that a load balancer passes it over and a client hears why.

use std::convert::Infallible;

use anyhow::Result;
use http::Request;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tailrace_front::{Protocol, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Options;
use super::tls::Tls;
use crate::limits;

const REASON: &str = "this node is standing by while another holds the lease on the database";

/// Refuses every request as retryable. Dropping it closes the connections that it has accepted.
pub async fn refuse_all(listener: &TcpListener, options: &Options) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(limits::LINGER).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < limits::REFUSED_CONNECTIONS {
            let tls = options.tls.as_deref().map(Tls::acceptor);
            connections.spawn(timeout(limits::CONNECTION_GRACE, async move {
                match tls {
                    Some(tls) => refuse(tls.accept(stream).await?).await,
                    None => refuse(stream).await,
                }
            }));
        }
    }
}

async fn refuse(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<()> {
    let answer = service_fn(|request: Request<Incoming>| {
        let protocol = Protocol::of(request.method(), request.uri().path());
        std::future::ready(Ok::<_, Infallible>(Refusal::StoreBusy(REASON.into()).response(protocol)))
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().keep_alive(false).max_buf_size(limits::HEAD_BYTES);
    builder.serve_connection(TokioIo::new(stream), answer).await.map_err(anyhow::Error::from_boxed)
}
