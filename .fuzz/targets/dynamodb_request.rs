//! DynamoDB requests, each the operation's name on a line and then the body.

#![no_main]

use tailrace_fuzz::{Server, requests, split_once};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let server = Server::start();
    let mut any_passed = false;
    for (operation, body) in requests(input).map(|request| split_once(request, b"\n")) {
        any_passed |= server.dynamodb(&String::from_utf8_lossy(operation), body).is_ok();
    }
    if any_passed {
        server.age();
    }
});
