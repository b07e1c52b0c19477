//! An HTTP request and its response, apart from the platform that carries them.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tailrace_front::Protocol;

use crate::base::{Env, limits};

/// Holds what `Request::sent_path` gives. A client's own header of this name is dropped.
const SENT_PATH: &str = "tailrace-sent-path";

pub struct Request {
    pub method: Method,
    /// The host and port that the client addressed. WASI hides the `Host` header itself.
    pub authority: String,
    /// Still percent-encoded.
    pub path: String,
    /// Without the `?`.
    pub query: String,
    pub headers: HeaderMap,
}

impl Request {
    pub fn new(method: Method, authority: String, path_with_query: &str, headers: HeaderMap) -> Self {
        let (path, query) = path_with_query.split_once('?').unwrap_or((path_with_query, ""));
        Self { method, authority, path: path.into(), query: query.into(), headers }
    }

    /// Takes `base_path` off the path, if it is there.
    pub fn below(mut self, base_path: &str) -> Self {
        let route = tailrace_front::base_path::route(base_path, &self.path).to_owned();
        self.headers.remove(SENT_PATH);
        if route.len() < self.path.len() {
            let sent = HeaderValue::try_from(std::mem::replace(&mut self.path, route));
            self.headers.extend(sent.map(|sent| (HeaderName::from_static(SENT_PATH), sent)));
        }
        self
    }

    /// The path before `below` shortened it.
    pub fn sent_path(&self) -> &str {
        self.header(SENT_PATH).unwrap_or(&self.path)
    }

    pub fn protocol(&self) -> Protocol {
        Protocol::of(&self.method, &self.path)
    }

    /// The first value of a header, if it is visible ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// A request body, which arrives in pieces.
pub trait Body {
    /// Appends the next piece to `buffer`, waiting at most `timeout_ms` for it.
    fn read(&mut self, buffer: &mut Vec<u8>, timeout_ms: u64) -> Arrival;

    /// Hears that the whole body is about to be read, within these bounds. It may know the outcome already.
    fn announce(&mut self, _max_bytes: usize, _timeout_ms: u64) -> Result<(), BodyError> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Data,
    /// Nothing came in time.
    Nothing,
    End,
    /// The client left, or the host is draining.
    Broken,
}

impl Body for &[u8] {
    fn read(&mut self, buffer: &mut Vec<u8>, _timeout_ms: u64) -> Arrival {
        let data = std::mem::take(self);
        buffer.extend_from_slice(data);
        if data.is_empty() { Arrival::End } else { Arrival::Data }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    #[error("the request body is larger than {max_bytes} bytes")]
    TooLarge { max_bytes: usize },
    #[error("the request body did not arrive in time")]
    TimedOut,
    #[error("the request body was cut off")]
    Broken,
    #[error("the server is shutting down")]
    Draining,
}

/// Reads a whole body of at most `max_bytes`.
pub fn read_body(env: &Env, body: &mut dyn Body, max_bytes: usize) -> Result<Vec<u8>, BodyError> {
    let mut buffer = Vec::new();
    let mut timeout_ms = limits::BODY_TIMEOUT_MS.min(env.time_left_ms());
    body.announce(max_bytes, timeout_ms)?;
    let deadline_ms = env.clock.monotonic_ms() + timeout_ms;
    loop {
        match body.read(&mut buffer, timeout_ms) {
            Arrival::Data if buffer.len() > max_bytes => return Err(BodyError::TooLarge { max_bytes }),
            Arrival::Data => timeout_ms = deadline_ms.saturating_sub(env.clock.monotonic_ms()),
            Arrival::End => return Ok(buffer),
            Arrival::Nothing => return Err(BodyError::TimedOut),
            Arrival::Broken if env.store.draining() => return Err(BodyError::Draining),
            Arrival::Broken => return Err(BodyError::Broken),
        }
    }
}

/// Where a streamed response goes.
pub trait Sink {
    /// Sends and flushes, waiting while the client is slow.
    fn send(&mut self, data: &[u8]) -> Result<(), ClientGone>;

    /// As `send`, but calls `pause` before each wait, which then lasts at most the milliseconds that it returns.
    fn send_with_pauses(&mut self, data: &[u8], _pause: &mut dyn FnMut() -> u64) -> Result<(), ClientGone> {
        self.send(data)
    }
}

/// The client has left, or has taken nothing for too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientGone;

impl Sink for Vec<u8> {
    fn send(&mut self, data: &[u8]) -> Result<(), ClientGone> {
        self.extend_from_slice(data);
        Ok(())
    }
}

pub struct Response<'a> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Whole(Vec<u8>),
    Streamed(Session<'a>),
}

/// Runs once the response headers are out. It may go on reading the request body.
pub type Session<'a> = Box<dyn FnOnce(&mut dyn Body, &mut dyn Sink) + 'a>;

impl<'a> Response<'a> {
    pub fn empty(status: StatusCode) -> Self {
        Self { status, headers: HeaderMap::new(), content: Content::Whole(Vec::new()) }
    }

    pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: HeaderMap::new(), content: Content::Whole(body.into()) }
            .with_header(CONTENT_TYPE, HeaderValue::from_static(content_type))
    }

    pub fn streamed(
        content_type: &'static str,
        session: impl FnOnce(&mut dyn Body, &mut dyn Sink) + 'a,
    ) -> Self {
        Self {
            content: Content::Streamed(Box::new(session)),
            ..Self::whole(StatusCode::OK, content_type, [])
        }
    }

    /// An error as `{"code","message"}`, which S2 and our own routes share.
    pub fn problem(status: StatusCode, code: &str, message: &str) -> Self {
        Self::whole(
            status,
            Protocol::Own.content_type(),
            Protocol::Own.error_body(code, message, Default::default()),
        )
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }

    /// Sets a header whose name, in lower case, and value are both constants.
    pub fn with_static(self, name: &'static str, value: &'static str) -> Self {
        self.with_header(HeaderName::from_static(name), HeaderValue::from_static(value))
    }
}

impl From<http::Response<String>> for Response<'_> {
    fn from(response: http::Response<String>) -> Self {
        let (parts, body) = response.into_parts();
        Self { status: parts.status, headers: parts.headers, content: Content::Whole(body.into()) }
    }
}
