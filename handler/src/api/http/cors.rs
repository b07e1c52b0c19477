//! Which browser pages may call: those served from this machine, and those in `cors_origins`.

use http::header::{ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ORIGIN};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::exchange::{Request, Response};
use super::loopback;
use crate::base::Settings;

pub const REFUSAL: &str = "this origin is not admitted; add it to the setting `cors_origins`";

pub fn admitted_origin<'r>(settings: &Settings, request: &'r Request) -> Option<&'r HeaderValue> {
    let value = request.headers.get(ORIGIN)?;
    let origin = value.to_str().ok()?;
    let listed =
        settings.cors_origins.iter().any(|listed| listed == "*" || listed.eq_ignore_ascii_case(origin));
    let local =
        origin.split_once("://").is_some_and(|(_, authority)| loopback::is_local_authority(authority));
    (listed || local).then_some(value)
}

/// Answers a preflight, if this is one. Browsers send it without credentials.
pub fn preflight(settings: &Settings, request: &Request) -> Option<Response<'static>> {
    if request.method != Method::OPTIONS || !request.headers.contains_key("access-control-request-method") {
        return None;
    }
    if admitted_origin(settings, request).is_none() {
        return Some(Response::problem(StatusCode::FORBIDDEN, "permission_denied", REFUSAL));
    }
    let response = Response::empty(StatusCode::NO_CONTENT)
        .with_static("access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE")
        .with_static("access-control-max-age", "600");
    Some(match request.headers.get("access-control-request-headers") {
        Some(asked) => response.with_header(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone()),
        None => response,
    })
}

/// Lets an admitted origin read the response that has these headers.
pub fn share(origin: HeaderValue, headers: &mut HeaderMap) {
    let exposed = "s2-provision-result, retry-after-ms, x-amzn-requestid, x-amz-crc32, date";
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert("access-control-expose-headers", HeaderValue::from_static(exposed));
    headers.insert("vary", HeaderValue::from_static("origin"));
}
