//! What a request asks for, by its head alone, as our host's metrics and access log name it.

use std::borrow::Cow;

use http::{HeaderMap, Method};

use crate::Protocol;

/// With the setting `name_callers`, a response has this header: `token` and `basin`, encoded as a query is.
pub const CALLER_HEADER: &str = "tailrace-caller";
pub const UNKNOWN: &str = "unknown";
const MAX_NAME_BYTES: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub struct Operation {
    pub api: &'static str,
    /// One that is owned is the caller's word, and there may be no such operation. It has only letters and digits.
    pub name: Cow<'static, str>,
}

impl Operation {
    pub fn of(method: &Method, path: &str, headers: &HeaderMap) -> Self {
        let (api, name) = match Protocol::of(method, path) {
            Protocol::S2 => ("s2", s2(method.as_str(), path).into()),
            Protocol::Aws => {
                let target = headers.get("x-amz-target").and_then(|value| value.to_str().ok());
                ("dynamodb", claimed(target.and_then(|target| Some(target.split_once('.')?.1))))
            }
            Protocol::Lambda => ("lambda", lambda(method.as_str(), path).into()),
            Protocol::Own => ("tailrace", own(path)),
        };
        Self { api, name: if method == Method::OPTIONS { "preflight".into() } else { name } }
    }
}

fn claimed(name: Option<&str>) -> Cow<'static, str> {
    let is_name = |name: &&str| {
        (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    name.filter(is_name).map_or(UNKNOWN.into(), |name| name.to_owned().into())
}

/// The segments of a path after its first, as far as any route has them, and one more.
fn segments(path: &str) -> [Option<&str>; 5] {
    let mut segments = path.split('/').skip(2);
    std::array::from_fn(|_| segments.next())
}

/// A test of the handler's holds this against its routes.
fn s2(method: &str, path: &str) -> &'static str {
    match (method, segments(path)) {
        ("POST", [Some("streams"), _, Some("records"), None, _]) => "append",
        ("GET", [Some("streams"), _, Some("records"), None, _]) => "read",
        ("GET", [Some("streams"), _, Some("records"), Some("tail"), None]) => "check-tail",
        ("GET", [Some("metrics"), Some(_), Some(_), None, _]) => "stream-metrics",
        (_, [Some(kind), name, None, ..]) => match (method, kind, name) {
            ("GET", "streams", None) => "list-streams",
            ("POST", "streams", None) | ("PUT", "streams", Some(_)) => "create-stream",
            ("GET", "streams", Some(_)) => "get-stream-config",
            ("PATCH", "streams", Some(_)) => "reconfigure-stream",
            ("DELETE", "streams", Some(_)) => "delete-stream",
            ("GET", "basins", None) => "list-basins",
            ("POST", "basins", None) | ("PUT", "basins", Some(_)) => "create-basin",
            ("GET", "basins", Some(_)) => "get-basin-config",
            ("PATCH", "basins", Some(_)) => "reconfigure-basin",
            ("DELETE", "basins", Some(_)) => "delete-basin",
            ("GET", "access-tokens", None) => "list-access-tokens",
            ("POST", "access-tokens", None) => "issue-access-token",
            ("DELETE", "access-tokens", Some(_)) => "revoke-access-token",
            ("GET", "metrics", None) => "account-metrics",
            ("GET", "metrics", Some(_)) => "basin-metrics",
            ("GET", "locations", None) => "list-locations",
            ("GET", "locations", Some("default")) => "get-default-location",
            ("PUT", "locations", Some("default")) => "set-default-location",
            _ => UNKNOWN,
        },
        _ => UNKNOWN,
    }
}

fn lambda(method: &str, path: &str) -> &'static str {
    let [kind, name, ..] = segments(path);
    match (method, kind.unwrap_or_default(), name.is_some_and(|name| !name.is_empty())) {
        ("POST", "event-source-mappings", false) => "CreateEventSourceMapping",
        ("GET", "event-source-mappings", false) => "ListEventSourceMappings",
        ("GET", "event-source-mappings", true) => "GetEventSourceMapping",
        ("PUT", "event-source-mappings", true) => "UpdateEventSourceMapping",
        ("DELETE", "event-source-mappings", true) => "DeleteEventSourceMapping",
        ("GET", "tags", true) => "ListTags",
        ("POST", "tags", true) => "TagResource",
        ("DELETE", "tags", true) => "UntagResource",
        _ => UNKNOWN,
    }
}

fn own(path: &str) -> Cow<'static, str> {
    match path.split('/').nth(1).unwrap_or_default() {
        "" | "console" => "console".into(),
        "health" | "ping" => "health".into(),
        "metrics" => "metrics".into(),
        "_tailrace" => claimed(segments(path)[0]),
        _ => UNKNOWN.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_of_a_thing_and_no_odd_text_becomes_an_operation() {
        for (line, target, api, name) in [
            ("POST /v1/streams/records/records", "", "s2", "append"),
            ("GET /v1/streams/records", "", "s2", "get-stream-config"),
            ("GET /v1/streams/s/records/tail/more", "", "s2", UNKNOWN),
            ("OPTIONS /_tailrace/anything", "", "tailrace", "preflight"),
            ("POST /", "DynamoDB_20120810.PutItem", "dynamodb", "PutItem"),
            ("POST /", "DynamoDB_20120810.Put\"Item", "dynamodb", UNKNOWN),
            ("GET /2015-03-31/event-source-mappings/", "", "lambda", "ListEventSourceMappings"),
            ("DELETE /_tailrace/keys/reports", "", "tailrace", "keys"),
            ("GET /console/main.js", "", "tailrace", "console"),
            ("GET /wp-admin", "", "tailrace", UNKNOWN),
        ] {
            let (method, path) = line.split_once(' ').unwrap();
            let headers = HeaderMap::from_iter([("x-amz-target".parse().unwrap(), target.parse().unwrap())]);
            let operation = Operation::of(&method.parse().unwrap(), path, &headers);
            assert_eq!(operation, Operation { api, name: name.into() }, "{line}");
        }
    }
}
