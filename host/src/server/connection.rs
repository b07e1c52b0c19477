//! One connection: HTTP/1.1 or HTTP/2, with or without TLS, until it is idle or the host drains.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tailrace_front::{Protocol, Refusal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::limits;
use crate::metrics::{METRICS, Raised};
use crate::runtime::{Peer, ResponseBody, Runtime};

/// How often a connection is checked for idleness.
const IDLE_CHECK: Duration = Duration::from_secs(1);
/// How often a draining connection is checked for requests, and the time that their last frames get to go out.
const DRAIN_CHECK: Duration = Duration::from_millis(50);

pub struct Connection {
    pub runtime: Arc<Runtime>,
    pub peer: Arc<Peer>,
    /// If not, its requests are only told that there are too many connections.
    pub is_admitted: bool,
    pub idle: Duration,
}

#[derive(Default)]
struct Activity {
    /// A request has begun since this was last cleared.
    was_used: AtomicBool,
    is_http2: AtomicBool,
}

impl Connection {
    pub async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Result<()> {
        let _open = Raised::new(&METRICS.connections);
        stream.set_nodelay(true)?;
        let evicted = self.peer.evicted.clone();
        let serve = async {
            match tls {
                Some(tls) => Box::pin(self.serve_tls(stream, tls)).await,
                None => {
                    // HTTP/2 begins with `PRI`, and of HTTP/1.1's methods only `PROPFIND` and its kin come close.
                    let (mut start, patience) =
                        ([0; 2], if self.is_admitted { self.idle } else { IDLE_CHECK });
                    let peek = self
                        .runtime
                        .draining()
                        .run_until_cancelled(timeout(patience, stream.peek(&mut start)));
                    let Some(Ok(peeked)) = Box::pin(peek).await else { return Ok(()) };
                    Box::pin(self.speak(stream, start[..peeked?] == *b"PR")).await
                }
            }
        };
        evicted
            .run_until_cancelled(serve)
            .await
            .context("it left a response untaken while memory was short")?
    }

    async fn serve_tls(self, stream: TcpStream, tls: TlsAcceptor) -> Result<()> {
        let stream = timeout(limits::CONNECTION_GRACE, tls.accept(stream)).await??;
        let expects_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        self.speak(stream, expects_http2).await
    }

    async fn speak(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        expects_http2: bool,
    ) -> Result<()> {
        // Hyper buffers all that a window lets in, so a connection has large ones only if their memory is free.
        let windows = &self.runtime.memory().windows;
        let large_windows =
            expects_http2.then(|| windows.try_take(limits::H2_CONNECTION_WINDOW_BYTES as usize)).flatten();
        let this = Arc::new((self, Activity::default()));
        let service = hyper::service::service_fn(|request: Request<Incoming>| {
            let this = this.clone();
            async move {
                let (connection, activity) = &*this;
                activity.was_used.store(true, Relaxed);
                activity.is_http2.store(request.version() == Version::HTTP_2, Relaxed);
                Ok::<_, Infallible>(connection.answer(request).await)
            }
        });
        let builder = builder(large_windows.is_some());
        let mut http = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let (connection, activity) = &*this;
        tokio::select! {
            biased;
            ended = http.as_mut() => return ended.map_err(|error| anyhow!(error)),
            () = connection.until_unwanted(activity) => http.as_mut().graceful_shutdown(),
        }
        // Requests under way are answered. A client that then lingers is cut off.
        tokio::select! {
            ended = http => ended.map_err(|error| anyhow!(error)),
            () = connection.until_idle(activity, limits::CONNECTION_GRACE) => Ok(()),
        }
    }

    async fn until_unwanted(&self, activity: &Activity) {
        if !self.is_admitted {
            return sleep(IDLE_CHECK).await;
        }
        self.runtime.draining().run_until_cancelled(self.until_idle(activity, self.idle)).await;
        // Some clients read nothing after a GOAWAY. They would miss acknowledgements, and append again.
        if activity.is_http2.load(Relaxed) {
            while self.has_requests() {
                sleep(DRAIN_CHECK).await;
            }
            sleep(DRAIN_CHECK).await;
        }
    }

    fn has_requests(&self) -> bool {
        Arc::strong_count(&self.peer) > 1
    }

    async fn until_idle(&self, activity: &Activity, duration: Duration) {
        let mut since = Instant::now();
        while since.elapsed() < duration {
            sleep(IDLE_CHECK.max(duration / 8)).await;
            if activity.was_used.swap(false, Relaxed) || self.has_requests() {
                since = Instant::now();
            }
        }
    }

    fn refusal(&self, request: &Request<Incoming>) -> Option<Refusal> {
        // Hyper's own bound is loose: it takes a larger head that arrives in one piece.
        let header_bytes: usize =
            request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        let target_bytes = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
        if !self.is_admitted {
            Some(Refusal::TooManyConnections)
        } else if header_bytes + target_bytes > limits::HEAD_BYTES {
            Some(Refusal::HeadTooLarge)
        } else if request.version() == Version::HTTP_2 && self.runtime.draining().is_cancelled() {
            Some(Refusal::Draining)
        } else {
            None
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<ResponseBody> {
        // The path is copied, since the URI would keep the connection's read buffer from being reused.
        let (method, path, started) =
            (request.method().clone(), request.uri().path().to_owned(), Instant::now());
        let mut response = if let Some(refusal) = self.refusal(&request) {
            let mut response = refusal.response(Protocol::of(&method, &path)).map(Into::into);
            if request.version() < Version::HTTP_2 {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        } else {
            self.runtime.call(request, self.peer.clone()).await
        };
        // The handler has then checked the caller's credentials.
        if path == "/metrics" && response.status() == StatusCode::OK {
            response = Box::pin(with_host_metrics(response, &self.runtime)).await;
        }
        METRICS.count_response(response.status());
        // Headers and queries stay out of the log, since they may hold secrets.
        let (path, status) = (path.as_str(), response.status().as_u16());
        if response.status().is_server_error() {
            tracing::warn!(%method, path, status, elapsed_ms = started.elapsed().as_millis(), "request");
        } else {
            tracing::debug!(%method, path, status, elapsed_ms = started.elapsed().as_millis(), "request");
        }
        response
    }
}

fn builder(has_large_windows: bool) -> auto::Builder<TokioExecutor> {
    let window = |large_bytes| if has_large_windows { large_bytes } else { limits::H2_SMALL_WINDOW_BYTES };
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(limits::HEAD_BYTES).header_read_timeout(None);
    builder
        .http2()
        .max_header_list_size(limits::HEAD_BYTES as u32)
        .max_concurrent_streams(limits::H2_STREAMS)
        .initial_stream_window_size(window(limits::H2_STREAM_WINDOW_BYTES))
        .initial_connection_window_size(window(limits::H2_CONNECTION_WINDOW_BYTES))
        .max_frame_size(limits::H2_FRAME_BYTES);
    builder
}

async fn with_host_metrics(response: Response<ResponseBody>, runtime: &Runtime) -> Response<ResponseBody> {
    let (parts, body) = response.into_parts();
    let Ok(handlers) = body.collect().await else {
        return Refusal::HandlerFailed.response(Protocol::Own).map(Into::into);
    };
    let text =
        String::from_utf8_lossy(&handlers.to_bytes()).into_owned() + &METRICS.render(runtime.memory_bytes());
    Response::from_parts(parts, text.into())
}
