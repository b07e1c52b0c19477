//! The few errors that the host answers itself, in the shape that the caller's protocol expects.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde_json::json;

use crate::runtime::ResponseBody;

const INTERNAL_ERROR: &str = "com.amazonaws.dynamodb.v20120810#InternalServerError";

#[derive(Clone, Debug)]
pub enum Refusal {
    NoHost,
    HeadTooLarge,
    Draining,
    TooManyConnections,
    TooManyRequests,
    /// The handler trapped, so nothing is known of what it did.
    HandlerFailed,
    /// A commit failed after the handler had gone on from it.
    StoreFailed(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    S2,
    DynamoDb,
}

impl Protocol {
    pub fn of(headers: &HeaderMap) -> Self {
        if headers.contains_key("x-amz-target") { Self::DynamoDb } else { Self::S2 }
    }
}

impl Refusal {
    pub fn response(self, protocol: Protocol) -> Response<ResponseBody> {
        let message = match &self {
            Self::NoHost => "the request names no valid host",
            Self::HeadTooLarge => "the request line and headers are too large",
            Self::Draining => "the server is shutting down; connect again",
            Self::TooManyConnections => "the server has too many connections; try again shortly",
            Self::TooManyRequests => "the server has too many requests under way; try again shortly",
            Self::HandlerFailed => "the handler failed; the server's log says why",
            Self::StoreFailed(reason) => reason,
        };
        let (s2, dynamodb) = match &self {
            Self::NoHost => ((400, "bad_header"), (400, "com.amazon.coral.validate#ValidationException")),
            Self::HeadTooLarge => {
                ((431, "bad_header"), (431, "com.amazon.coral.validate#ValidationException"))
            }
            Self::Draining => {
                ((503, "server_draining"), (503, "com.amazon.coral.service#ServiceUnavailableException"))
            }
            Self::TooManyConnections | Self::TooManyRequests => {
                ((429, "rate_limited"), (400, "com.amazonaws.dynamodb.v20120810#ThrottlingException"))
            }
            Self::HandlerFailed => ((500, "other"), (500, INTERNAL_ERROR)),
            Self::StoreFailed(_) => ((500, "storage"), (500, INTERNAL_ERROR)),
        };
        let ((status, code), member, content_type) = match protocol {
            Protocol::S2 => (s2, "code", "application/json"),
            Protocol::DynamoDb => (dynamodb, "__type", "application/x-amz-json-1.0"),
        };
        let mut response = Response::new(json!({ member: code, "message": message }).to_string().into());
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response
    }
}
