//! One connection: HTTP/1.1 or HTTP/2, with or without TLS, until it is idle or the host drains.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::graceful::GracefulConnection;
use tailrace_front::{Protocol, Refusal};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::counted::Counted;
use super::report::Report;
use crate::limits;
use crate::metrics::{Limit, METRICS, Raised};
use crate::runtime::memory::Reserved;
use crate::runtime::{Peer, ResponseBody, Runtime};

/// What a client of HTTP/2 sends first. No method of HTTP/1.1 starts so.
const HTTP2_START: &[u8] = b"PRI";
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
    pub has_access_log: bool,
}

impl Connection {
    pub async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Result<()> {
        let (_open, evicted) = (Raised::new(&METRICS.connections), self.peer.evicted.clone());
        // Both stages are boxed, so that an open connection has no room set aside for its opening.
        let Some(speaking) = Box::pin(self.open(stream, tls)).await? else { return Ok(()) };
        tokio::select! {
            biased;
            ended = speaking => ended,
            () = evicted.cancelled() => bail!("it left a response untaken while memory was short"),
        }
    }

    /// Waits for the client's first bytes, which tell its version of HTTP. `None` if it stays silent.
    ///
    /// They are only looked at: hyper would double its buffer after a first read that is so short.
    async fn open(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Result<Option<Speaking>> {
        stream.set_nodelay(true)?;
        let (patience, draining) =
            (if self.is_admitted { self.idle } else { IDLE_CHECK }, self.runtime.draining().clone());
        let opening = async {
            let Some(tls) = tls else {
                let mut start = [0; HTTP2_START.len()];
                while let len @ 1..3 = stream.peek(&mut start).await?
                    && HTTP2_START.starts_with(&start[..len])
                {
                    sleep(DRAIN_CHECK).await;
                }
                return Ok(self.speak(stream, start == HTTP2_START));
            };
            let mut stream = timeout(limits::CONNECTION_GRACE, tls.accept(stream)).await??;
            let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2")
                || stream.fill_buf().await?.starts_with(HTTP2_START);
            Ok(self.speak(stream, is_http2))
        };
        draining.run_until_cancelled(timeout(patience, opening)).await.and_then(Result::ok).transpose()
    }

    fn speak(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, is_http2: bool) -> Speaking {
        let this = Arc::new(Open { connection: self, is_http2 });
        let served = this.clone();
        let service = service_fn(move |request| {
            let this = served.clone();
            Box::pin(async move { Ok::<_, Infallible>(this.answer(request).await) })
        });
        if !is_http2 {
            let mut builder = http1::Builder::new();
            builder.max_buf_size(limits::HEAD_BYTES).header_read_timeout(None);
            return Box::pin(
                this.drive(Box::pin(builder.serve_connection(TokioIo::new(stream), service)), None),
            );
        }
        // Hyper buffers all that a window lets in, so a connection has large ones only if their memory is free.
        let windows =
            this.connection.runtime.memory().windows.try_take(limits::H2_CONNECTION_WINDOW_BYTES as usize);
        let http = http2_builder(windows.is_some()).serve_connection(TokioIo::new(stream), service);
        Box::pin(this.drive(Box::pin(http), windows))
    }
}

type Speaking = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// A connection that has begun to speak.
struct Open {
    connection: Connection,
    is_http2: bool,
}

impl Open {
    async fn drive(
        self: Arc<Self>,
        mut http: Pin<Box<impl GracefulConnection<Error = hyper::Error>>>,
        _windows: Option<Reserved>,
    ) -> Result<()> {
        tokio::select! {
            biased;
            ended = http.as_mut() => return Ok(ended?),
            () = self.until_unwanted() => http.as_mut().graceful_shutdown(),
        }
        // Requests under way are answered. A client that then lingers is cut off.
        tokio::select! {
            ended = http => Ok(ended?),
            () = self.until_idle(limits::CONNECTION_GRACE) => Ok(()),
        }
    }

    async fn until_unwanted(&self) {
        if !self.connection.is_admitted {
            return sleep(IDLE_CHECK).await;
        }
        self.connection.runtime.draining().run_until_cancelled(self.until_idle(self.connection.idle)).await;
        // Some clients read nothing after a GOAWAY. They would miss acknowledgements, and append again.
        if self.is_http2 {
            while self.has_requests() {
                sleep(DRAIN_CHECK).await;
            }
            sleep(DRAIN_CHECK).await;
        }
    }

    fn has_requests(&self) -> bool {
        Arc::strong_count(&self.connection.peer) > 1
    }

    async fn until_idle(&self, duration: Duration) {
        let mut since = Instant::now();
        while since.elapsed() < duration {
            sleep(IDLE_CHECK.max(duration / 8)).await;
            if self.connection.peer.was_active.swap(false, Relaxed) || self.has_requests() {
                since = Instant::now();
            }
        }
    }

    fn refusal(&self, request: &Request<Incoming>) -> Option<Refusal> {
        // Hyper's own bound is loose: it takes a larger head that arrives in one piece.
        let header_bytes: usize =
            request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        let target_bytes = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
        if !self.connection.is_admitted {
            METRICS.count_refusals(Limit::Connections, 1);
            Some(Refusal::TooManyConnections)
        } else if header_bytes + target_bytes > limits::HEAD_BYTES {
            METRICS.count_refusals(Limit::HeadSize, 1);
            Some(Refusal::HeadTooLarge)
        } else if request.version() == Version::HTTP_2 && self.connection.runtime.draining().is_cancelled() {
            Some(Refusal::Draining)
        } else {
            None
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Counted<ResponseBody>> {
        self.connection.peer.was_active.store(true, Relaxed);
        let path = self.connection.runtime.route(request.uri().path());
        let report = Report::begin(&request, path, &self.connection.peer, self.connection.has_access_log);
        let mut response = if let Some(refusal) = self.refusal(&request) {
            let mut response = refusal.response(report.protocol()).map(Into::into);
            if request.version() < Version::HTTP_2 {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        } else {
            let request = request.map(|body| Counted { body, bytes: &METRICS.received_bytes });
            self.connection.runtime.call(request, self.connection.peer.clone()).await
        };
        // The handler has then checked the caller's credentials.
        if report.path() == "/metrics" && response.status() == StatusCode::OK {
            response = Box::pin(with_host_metrics(response, &self.connection.runtime)).await;
        }
        report.finish(&mut response);
        response.map(|body| Counted { body, bytes: &METRICS.sent_bytes })
    }
}

fn http2_builder(has_large_windows: bool) -> http2::Builder<TokioExecutor> {
    let window = |large_bytes| if has_large_windows { large_bytes } else { limits::H2_SMALL_WINDOW_BYTES };
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .max_header_list_size(limits::HEAD_BYTES as u32)
        .max_concurrent_streams(limits::H2_STREAMS)
        .initial_stream_window_size(window(limits::H2_STREAM_WINDOW_BYTES))
        .initial_connection_window_size(window(limits::H2_CONNECTION_WINDOW_BYTES))
        .max_send_buf_size(limits::H2_SEND_BUFFER_BYTES)
        .max_frame_size(limits::H2_FRAME_BYTES);
    builder
}

async fn with_host_metrics(response: Response<ResponseBody>, runtime: &Runtime) -> Response<ResponseBody> {
    let (parts, body) = response.into_parts();
    let Ok(handlers) = body.collect().await else {
        return Refusal::HandlerFailed.response(Protocol::Own).map(Into::into);
    };
    let database_bytes = timeout(limits::SIZE_QUERY, runtime.store().size_bytes()).await.ok().flatten();
    let text = String::from_utf8_lossy(&handlers.to_bytes()).into_owned()
        + &METRICS.render(runtime.memory_bytes(), database_bytes);
    Response::from_parts(parts, text.into())
}
