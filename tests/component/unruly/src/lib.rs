//! A handler that misbehaves in the way that the request's path names, and otherwise answers `fine`.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, reason = "the generated bindings need it")]

use std::hint::black_box;

use wasip2::http::types::{Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam};

struct Unruly;

wasip2::http::proxy::export!(Unruly);

impl wasip2::exports::http::incoming_handler::Guest for Unruly {
    fn handle(request: IncomingRequest, outparam: ResponseOutparam) {
        let path = request.path_with_query().unwrap_or_default();
        match path.as_str() {
            "/trap" => std::process::abort(),
            "/spin" => while black_box(true) {},
            "/hoard" => loop {
                black_box(Vec::<u8>::with_capacity(1 << 24)).leak();
            },
            "/recurse" => _ = recurse(0),
            "/silent" => return,
            _ => {}
        }
        let response = OutgoingResponse::new(Fields::new());
        let body = response.body().unwrap();
        ResponseOutparam::set(outparam, Ok(response));
        body.write().unwrap().blocking_write_and_flush(b"fine").unwrap();
        if path == "/trap-late" {
            std::process::abort();
        }
        OutgoingBody::finish(body, None).unwrap();
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
