//! Guesses by which our host picks the best way into the handler. A wrong one costs time, and nothing else.

use http::Method;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;

use crate::Protocol;

/// How the names of the AWS operations start that can answer with many items or records.
const LONG_READS: [&str; 5] = ["BatchGet", "Get", "Query", "Scan", "TransactGet"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// It can share a commit with others of its kind, and is no larger than its body shows.
    Append,
    /// The client may wait for the response's head before it sends any of its body.
    AppendSession,
    /// Its answer may be long.
    Read,
    Other,
}

pub fn of(parts: &Parts) -> Hint {
    of_route(parts, parts.uri.path())
}

/// `route` is the request's path, less any base path.
pub fn of_route(Parts { method, headers, .. }: &Parts, route: &str) -> Hint {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match Protocol::of(method, route) {
        Protocol::S2 if route.ends_with("/records") => match *method {
            Method::GET => Hint::Read,
            _ if text(CONTENT_TYPE.as_str())
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case("s2s/")) =>
            {
                Hint::AppendSession
            }
            Method::POST if !headers.contains_key(CONTENT_ENCODING) => Hint::Append,
            _ => Hint::Other,
        },
        Protocol::Aws => match text("x-amz-target").split_once('.') {
            Some((_, operation)) if LONG_READS.iter().any(|start| operation.starts_with(start)) => Hint::Read,
            _ => Hint::Other,
        },
        _ => Hint::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_request_is_recognised() {
        const RECORDS: &str = "/v1/streams/s/records";
        for (method, path, (name, value), hint) in [
            ("POST", RECORDS, ("content-type", "application/json"), Hint::Append),
            ("POST", RECORDS, ("content-type", "S2S/proto"), Hint::AppendSession),
            ("POST", RECORDS, ("content-encoding", "gzip"), Hint::Other),
            ("GET", RECORDS, ("content-type", "s2s/proto"), Hint::Read),
            ("POST", "/v1/streams", ("content-type", "application/json"), Hint::Other),
            ("POST", "/", ("x-amz-target", "DynamoDB_20120810.Query"), Hint::Read),
            ("POST", "/", ("x-amz-target", "DynamoDB_20120810.PutItem"), Hint::Other),
        ] {
            let request = http::Request::builder().method(method).uri(path).header(name, value);
            assert_eq!(of(&request.body(()).unwrap().into_parts().0), hint, "{method} {path} {value}");
        }
    }
}
