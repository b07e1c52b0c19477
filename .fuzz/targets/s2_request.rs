//! S2 requests, each `METHOD path` (after `/v1/`), then header lines, an empty line and the body.

#![no_main]

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use tailrace_fuzz::{Server, requests, split_once};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let server = Server::start();
    let mut any_passed = false;
    for (head, body) in requests(input).map(|request| split_once(request, b"\n\n")) {
        let (request_line, header_lines) = split_once(head, b"\n");
        let (method, path) = split_once(request_line, b" ");
        let (Ok(method), Ok(path)) = (Method::from_bytes(method), str::from_utf8(path)) else { continue };
        let headers = header_lines.split(|byte| *byte == b'\n').filter_map(|line| {
            let (name, value) = split_once(line, b": ");
            Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(value).ok()?))
        });
        let (status, answer) =
            server.send(method, &format!("/v1/{path}"), HeaderMap::from_iter(headers), body, usize::MAX);
        if status >= 400 {
            let error: serde_json::Value = serde_json::from_slice(&answer).expect("a refusal is not JSON");
            assert!(matches!(status, 412 | 416) || error["code"].is_string(), "{status} {error}");
        }
        any_passed |= status < 300;
    }
    if any_passed {
        server.age();
    }
});
