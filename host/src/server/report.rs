//! What is counted and logged of each request.
//!
//! Of headers only the basin and the request id are logged, and of the query only the basin. Users' text goes
//! into fields of its own as a `str`, which either format of the log quotes and escapes.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use http::{HeaderMap, HeaderValue, Method, Request, Response};
use tailrace_front::Protocol;
use tailrace_front::operation::{CALLER_HEADER, Operation};

use crate::limits;
use crate::metrics::METRICS;
use crate::runtime::{Peer, Waited};

/// The target of the access log's entries, which the level of the other entries does not govern.
pub const ACCESS_LOG: &str = "access";
const REQUEST_ID: &str = "x-request-id";
/// As nginx logs a client that left before its answer.
const CLIENT_LEFT: u16 = 499;

/// A request that has no answer yet. If it is dropped so, its client has left.
pub struct Report {
    method: Method,
    /// A copy, since the URI would keep the connection's read buffer from being reused.
    path: String,
    operation: Operation,
    started: Instant,
    /// While there is an entry to write.
    access: Option<Box<Access>>,
}

struct Access {
    client: String,
    request_id: String,
    basin: Option<String>,
    token_id: Option<String>,
}

impl Report {
    /// `path` is the request's, less any base path.
    pub fn begin<B>(request: &Request<B>, path: &str, peer: &Peer, has_access_log: bool) -> Self {
        let (method, headers) = (request.method(), request.headers());
        Self {
            method: method.clone(),
            path: path.into(),
            operation: Operation::of(method, path, headers),
            started: Instant::now(),
            access: has_access_log.then(|| Box::new(Access::new(headers, peer))),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn protocol(&self) -> Protocol {
        Protocol::of(&self.method, &self.path)
    }

    /// Call this with the response's head, which gains the request's id if there is an access log.
    pub fn finish<B>(mut self, response: &mut Response<B>) {
        let (status, elapsed) = (response.status(), self.started.elapsed());
        // Its time is its client's choice, and would hide that of other reads.
        if response.extensions().get::<Waited>().is_some() && self.operation.name == "read" {
            self.operation.name = "long-poll".into();
        }
        METRICS.count_response(&self.operation, status, elapsed);
        if let Some(access) = &mut self.access {
            access.exchange(response.headers_mut());
        }
        self.log_access(status.as_u16());
        let (method, path, elapsed_ms) = (&self.method, self.path.as_str(), elapsed.as_millis());
        if status.is_server_error() {
            tracing::warn!(%method, path, status = status.as_u16(), elapsed_ms, "request");
        } else {
            tracing::debug!(%method, path, status = status.as_u16(), elapsed_ms, "request");
        }
    }

    fn log_access(&mut self, status: u16) {
        let Some(access) = self.access.take() else { return };
        tracing::info!(
            target: ACCESS_LOG,
            api = self.operation.api,
            operation = &*self.operation.name,
            basin = access.basin,
            status,
            duration_ms = self.started.elapsed().as_micros() as f64 / 1e3,
            token_id = access.token_id,
            request_id = access.request_id,
            client = access.client,
            method = shortened(self.method.as_str()),
            path = shortened(&self.path),
            "access"
        );
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.log_access(CLIENT_LEFT);
    }
}

impl Access {
    fn new(headers: &HeaderMap, peer: &Peer) -> Self {
        let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let is_id = |id: &str| {
            (1..=limits::REQUEST_ID_BYTES).contains(&id.len())
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        Self {
            client: peer.address().into(),
            request_id: text(REQUEST_ID).filter(|id| is_id(id)).map_or_else(new_request_id, Into::into),
            basin: text("s2-basin").map(|basin| shortened(&basin).into()),
            token_id: None,
        }
    }

    /// Takes the handler's word on the caller off a response, and puts the request's id on.
    fn exchange(&mut self, headers: &mut HeaderMap) {
        let named = headers.remove(CALLER_HEADER);
        for (name, value) in form_urlencoded::parse(named.as_ref().map_or(&[], HeaderValue::as_bytes)) {
            match &*name {
                "basin" => self.basin = Some(value.into()),
                "token" => self.token_id = Some(value.into()),
                _ => {}
            }
        }
        if let Ok(id) = HeaderValue::try_from(&self.request_id) {
            // It is the one that the AWS SDKs show with an error.
            if let Some(amazon_id) = headers.get_mut("x-amzn-requestid") {
                *amazon_id = id.clone();
            }
            headers.insert(REQUEST_ID, id);
        }
    }
}

/// It is unique, and does not tell a caller how many others there are.
fn new_request_id() -> String {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!("{:016x}{:016x}", KEY.hash_one((count, 0)), KEY.hash_one((count, 1)))
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(limits::LOGGED_TEXT_BYTES)]
}
