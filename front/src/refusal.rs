//! The errors that no protocol's own code answers, in the shape that the caller's protocol expects.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};

use crate::{Class, Protocol};

#[derive(Clone, Debug)]
pub enum Refusal {
    NoHost,
    BadHead,
    HeadTooLarge,
    /// The server does not serve this caller. The text says what to change.
    NotAdmitted(String),
    BadSettings(String),
    Draining,
    TooManyConnections,
    TooManyRequests,
    TooManyParked,
    /// The handler trapped, so nothing is known of what it did.
    HandlerFailed,
    /// A commit failed after the handler had gone on from it.
    StoreFailed(String),
    /// The same, but nothing was written, and waiting may help.
    StoreBusy(String),
}

impl Refusal {
    pub fn response(self, protocol: Protocol) -> Response<String> {
        let message = match &self {
            Self::NoHost => "the request names no valid host",
            Self::BadHead => "the request head is not valid HTTP",
            Self::HeadTooLarge => "the request line and headers are too large",
            Self::Draining => "the server is shutting down; connect again",
            Self::TooManyConnections => "the server has too many connections; try again shortly",
            Self::TooManyRequests => "the server has too many requests under way; try again shortly",
            Self::TooManyParked => {
                "the server has too many followers and other waiting requests; try again shortly"
            }
            Self::HandlerFailed => "the handler failed; the server's log says why",
            Self::NotAdmitted(reason)
            | Self::BadSettings(reason)
            | Self::StoreFailed(reason)
            | Self::StoreBusy(reason) => reason,
        };
        let (status, code, class) = match &self {
            Self::NoHost | Self::BadHead => (StatusCode::BAD_REQUEST, "bad_header", Class::Validation),
            Self::HeadTooLarge => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "bad_header", Class::Validation)
            }
            Self::NotAdmitted(_) => (StatusCode::FORBIDDEN, "permission_denied", Class::AccessDenied),
            Self::Draining => (StatusCode::SERVICE_UNAVAILABLE, "server_draining", Class::ServiceUnavailable),
            Self::TooManyConnections | Self::TooManyRequests | Self::TooManyParked => {
                (StatusCode::TOO_MANY_REQUESTS, "rate_limited", Class::Throttling)
            }
            Self::BadSettings(_) | Self::HandlerFailed => {
                (StatusCode::INTERNAL_SERVER_ERROR, "other", Class::InternalServerError)
            }
            Self::StoreBusy(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable", Class::Throttling),
            Self::StoreFailed(_) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "storage", Class::InternalServerError)
            }
        };
        let (status, code) = match (protocol, &self) {
            (Protocol::Lambda, _) => return class.lambda_response(message),
            (Protocol::Aws, Self::HeadTooLarge) => (status, class.code()),
            (Protocol::Aws, _) => (class.status(), class.code()),
            (Protocol::S2 | Protocol::Own, _) => (status, code.into()),
        };
        let mut response = Response::new(protocol.error_body(&code, message, Default::default()));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(protocol.content_type()));
        response
    }
}
