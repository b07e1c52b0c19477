//! Records are hidden on time, and the sweep frees their space.

use handler::exchange::{Arrival, Body, Content, Request};
use handler::testing::SetClock;
use serde_json::json;

use crate::client::{BASIN, NOW, Server, fence, trim};
use crate::wire;

const APPEND: &str = "POST /streams/s/records";

#[test]
fn a_record_expires_its_age_after_it_was_written_whatever_its_timestamp() {
    let server = Server::with_stream(
        json!({ "retention_policy": { "age": 10 }, "timestamping": { "uncapped": true } }),
    );
    for timestamp in [0, u64::MAX] {
        server.call(APPEND, json!({ "records": [{ "timestamp": timestamp }] })).expect(200);
        server.0.clock.advance(1);
    }
    for (at_ms, left) in [(9_999, &[0, 1][..]), (10_000, &[1]), (10_001, &[])] {
        server.0.clock.set(NOW + at_ms);
        assert_eq!(server.seq_nums("seq_num=0"), left, "at {at_ms}");
    }
}

#[test]
fn a_new_policy_binds_only_later_records() {
    // It does not compress, so its size shows whether it is stored.
    let body: String = std::iter::repeat_with(fastrand::alphanumeric).take(100_000).collect();
    let server = Server::with_stream(json!({}));
    for policy in
        [json!({ "infinite": {} }), json!({ "age": 10 }), json!({ "age": 99 }), json!({ "age": u64::MAX })]
    {
        server.call("PATCH /streams/s", json!({ "retention_policy": policy })).expect(200);
        server.append(&[&body]);
    }
    for (after_ms, left) in [(20_000, &[0, 2, 3][..]), (100_000, &[0, 3]), (1 << 40, &[0, 3])] {
        server.sweep_after(after_ms);
        assert_eq!(server.seq_nums("seq_num=0"), left);
        assert_eq!(server.stored().len() / body.len(), left.len());
    }
}

#[test]
fn expiry_leaves_the_tail_and_the_fence() {
    let server = Server::with_stream(json!({ "retention_policy": { "age": 1 } }));
    server.call(APPEND, json!({ "records": [fence("t")] })).expect(200);
    server.sweep_after(5000);
    assert_eq!(server.seq_nums("seq_num=0"), [0; 0]);
    let batch = json!({ "records": [{ "timestamp": 0 }], "fencing_token": "t" });
    assert_eq!(server.call(APPEND, batch).expect(200)["start"], json!({ "seq_num": 1, "timestamp": NOW }));
}

#[test]
fn the_sweep_frees_what_a_trim_hid() {
    let (server, body) = (Server::with_stream(json!({})), "x".repeat(100_000));
    server.append(&[body.as_str(); 5]);
    server.call(APPEND, json!({ "records": [trim(3)] })).expect(200);
    server.sweep_after(0);
    assert_eq!(server.stored().len() / body.len(), 2);
}

/// A session's body that brings one frame a minute.
struct Steady<'a> {
    clock: &'a SetClock,
    frames: Vec<Vec<u8>>,
}

impl Body for Steady<'_> {
    fn read(&mut self, buffer: &mut Vec<u8>, timeout_ms: u64) -> Arrival {
        if timeout_ms == 0 {
            return Arrival::Nothing;
        }
        self.clock.advance(60_000);
        self.frames.pop().map_or(Arrival::End, |frame| frame.as_slice().read(buffer, 0))
    }
}

#[test]
fn where_requests_do_the_sweeping_one_long_session_frees_space_too() {
    let (mut server, body) =
        (Server::with_stream(json!({ "retention_policy": { "age": 100 } })), "x".repeat(10_000));
    server.0.settings = handler::Settings::default();
    let headers = [("content-type", "s2s/proto"), ("s2-basin", BASIN), ("spin-client-addr", "127.0.0.1:1")];
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let request = Request::new(
        http::Method::POST,
        "localhost".into(),
        "/v1/streams/s/records",
        headers.into_iter().collect(),
    );
    let mut frames =
        Steady { clock: &server.0.clock, frames: vec![wire::framed(&wire::input(&[&body])); 50] };

    let env = server.0.env();
    let Content::Streamed(session) = handler::handle(&env, &request, &mut frames).content else {
        panic!("refused")
    };
    session(&mut frames, &mut Vec::new());
    assert_eq!((server.stored().len() / body.len(), server.tail()), (2, 50));
}
