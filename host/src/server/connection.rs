//! One connection: HTTP/1.1 or HTTP/2, with or without TLS, until it is idle or the host drains.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use http::header::{CONNECTION, CONTENT_LENGTH};
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::limits;
use crate::metrics::METRICS;
use crate::refusal::{Protocol, Refusal};
use crate::runtime::{Peer, ResponseBody, Runtime};

/// How often a connection is checked for idleness.
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub struct Connection {
    pub runtime: Arc<Runtime>,
    pub peer: Arc<Peer>,
    /// If not, its requests are only told that there are too many connections.
    pub is_admitted: bool,
    pub idle: Duration,
}

impl Connection {
    pub async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Result<()> {
        let _open = METRICS.connections.raise();
        stream.set_nodelay(true)?;
        match tls {
            Some(tls) => {
                Box::pin(self.speak(timeout(limits::CONNECTION_GRACE, tls.accept(stream)).await??)).await
            }
            None => Box::pin(self.speak(stream)).await,
        }
    }

    async fn speak(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<()> {
        let this = Arc::new((self, AtomicBool::new(false)));
        let service = hyper::service::service_fn(|request| {
            let this = this.clone();
            async move {
                let (connection, was_used) = &*this;
                was_used.store(true, Relaxed);
                Ok::<_, Infallible>(connection.answer(request).await)
            }
        });
        let builder = builder();
        let mut http = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let (connection, was_used) = &*this;
        tokio::select! {
            biased;
            ended = http.as_mut() => return ended.map_err(|error| anyhow!(error)),
            () = connection.until_unwanted(was_used) => http.as_mut().graceful_shutdown(),
        }
        // Requests under way are answered. A client that then lingers is cut off.
        tokio::select! {
            ended = http => ended.map_err(|error| anyhow!(error)),
            () = connection.until_idle(was_used, limits::CONNECTION_GRACE) => Ok(()),
        }
    }

    async fn until_unwanted(&self, was_used: &AtomicBool) {
        let idle = if self.is_admitted {
            self.until_idle(was_used, self.idle)
        } else {
            return sleep(IDLE_CHECK).await;
        };
        self.runtime.draining().run_until_cancelled(idle).await;
    }

    async fn until_idle(&self, was_used: &AtomicBool, duration: Duration) {
        let mut since = Instant::now();
        while since.elapsed() < duration {
            sleep(IDLE_CHECK.max(duration / 8)).await;
            if was_used.swap(false, Relaxed) || Arc::strong_count(&self.peer) > 1 {
                since = Instant::now();
            }
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<ResponseBody> {
        let (method, uri, started) = (request.method().clone(), request.uri().clone(), Instant::now());
        let mut response = if self.is_admitted {
            self.runtime.call(request, self.peer.clone()).await
        } else {
            let mut response = Refusal::TooManyConnections.response(Protocol::of(request.headers()));
            if request.version() < Version::HTTP_2 {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        };
        // The handler has then checked the caller's credentials.
        if uri.path() == "/metrics" && response.status() == StatusCode::OK {
            response = with_host_metrics(response, &self.runtime).await;
        }
        METRICS.count_response(response.status());
        // Headers and queries stay out of the log, since they may hold secrets.
        let (path, status) = (uri.path(), response.status().as_u16());
        if response.status().is_server_error() {
            tracing::warn!(%method, path, status, elapsed_ms = started.elapsed().as_millis(), "request");
        } else {
            tracing::debug!(%method, path, status, elapsed_ms = started.elapsed().as_millis(), "request");
        }
        response
    }
}

fn builder() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(limits::HEAD_BYTES).header_read_timeout(None);
    builder
        .http2()
        .max_header_list_size(limits::HEAD_BYTES as u32)
        .max_concurrent_streams(limits::H2_STREAMS)
        .initial_stream_window_size(limits::H2_STREAM_WINDOW_BYTES)
        .initial_connection_window_size(limits::H2_CONNECTION_WINDOW_BYTES)
        .max_frame_size(limits::H2_FRAME_BYTES);
    builder
}

async fn with_host_metrics(response: Response<ResponseBody>, runtime: &Runtime) -> Response<ResponseBody> {
    let (mut parts, body) = response.into_parts();
    let Ok(handlers) = body.collect().await else { return Refusal::HandlerFailed.response(Protocol::S2) };
    parts.headers.remove(CONTENT_LENGTH);
    let text =
        String::from_utf8_lossy(&handlers.to_bytes()).into_owned() + &METRICS.render(runtime.memory_bytes());
    Response::from_parts(parts, text.into())
}
