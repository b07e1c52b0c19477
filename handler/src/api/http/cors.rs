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
    let listed = settings.cors_origins.iter().any(|listed| covers(listed, origin));
    let local =
        origin.split_once("://").is_some_and(|(_, authority)| loopback::is_local_authority(authority));
    (listed || local).then_some(value)
}

/// In `https://*.example.com`, the star stands for one or more labels.
fn covers(listed: &str, origin: &str) -> bool {
    let Some((scheme, domain)) = listed.split_once('*') else { return listed.eq_ignore_ascii_case(origin) };
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    let origin = origin.to_ascii_lowercase();
    let labels = origin.strip_prefix(scheme).and_then(|rest| rest.strip_suffix(domain));
    listed == "*" || labels.is_some_and(|labels| labels.split('.').all(is_label))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_labels_and_nothing_else() {
        let listed = "HTTPS://*.Example.com, http://*.dev.test:8080, https://app.test:443";
        let settings = Settings::parse([("cors_origins", listed)]).unwrap();
        for (origin, is_admitted) in [
            ("https://pr-7.example.com", true),
            ("https://a.b.EXAMPLE.com", true),
            ("http://a.dev.test:8080", true),
            ("https://app.test", true),
            ("https://example.com", false),
            ("https://.example.com", false),
            ("https://notexample.com", false),
            ("https://a.example.com.other.test", false),
            ("https://other.test/.example.com", false),
            ("https://a.example.com:8443", false),
            ("http://a.example.com", false),
            ("http://a.dev.test", false),
            ("null", false),
        ] {
            let headers = HeaderMap::from_iter([(ORIGIN, HeaderValue::from_static(origin))]);
            let request = Request::new(Method::GET, "x".into(), "/", headers);
            assert_eq!(admitted_origin(&settings, &request).is_some(), is_admitted, "{origin}");
        }
    }
}
