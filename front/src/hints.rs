//! Guesses by which our host picks the cheapest way into the handler. A wrong one costs time, and nothing else.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};

use crate::Protocol;

/// Whether a request can share a commit with others of its kind, and has a short answer.
pub fn is_append(method: &Method, path: &str) -> bool {
    method == Method::POST && Protocol::of(method, path) == Protocol::S2 && path.ends_with("/records")
}

/// Whether the client may wait for the response's head before it sends any of its body.
pub fn is_session(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"s2s/"))
}
