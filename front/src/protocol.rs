//! Which protocol a request speaks, and the shape of an error in it.

use http::Method;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    S2,
    /// DynamoDB and its Streams API.
    Aws,
    /// Lambda's event source mappings.
    Lambda,
    /// The console, health, metrics and `/_tailrace`. Their errors have S2's shape.
    Own,
}

impl Protocol {
    pub fn of(method: &Method, path: &str) -> Self {
        match path {
            "/" if method == Method::POST => Self::Aws,
            _ if path == "/v1" || path.starts_with("/v1/") => Self::S2,
            _ if path.starts_with("/2015-03-31/") || path.starts_with("/2017-03-31/tags/") => Self::Lambda,
            _ => Self::Own,
        }
    }

    /// Whether its callers sign their requests, so that they can only be told by a whole body.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Aws | Self::Lambda)
    }

    pub fn content_type(self) -> &'static str {
        if self == Self::Aws { "application/x-amz-json-1.0" } else { "application/json" }
    }

    /// An error's JSON: its code, its message unless that is empty, and any other `members`.
    pub fn error_body(self, code: &str, message: &str, mut members: Map<String, Value>) -> String {
        members.insert(if self == Self::Aws { "__type" } else { "code" }.into(), code.into());
        if !message.is_empty() {
            members.insert("message".into(), message.into());
        }
        Value::Object(members).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_method_and_the_path_alone_tell_the_protocol() {
        for (method, path, protocol) in [
            (Method::POST, "/", Protocol::Aws),
            (Method::GET, "/", Protocol::Own),
            (Method::POST, "/v1", Protocol::S2),
            (Method::GET, "/v1/basins", Protocol::S2),
            (Method::GET, "/2015-03-31/event-source-mappings", Protocol::Lambda),
            (Method::GET, "/v10", Protocol::Own),
            (Method::POST, "/_tailrace/sweep", Protocol::Own),
        ] {
            assert_eq!(Protocol::of(&method, path), protocol, "{method} {path}");
        }
    }
}
