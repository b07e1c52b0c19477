//! `GET /_tailrace/streams`, which lists streams with their tails.

use serde_json::{Value, json};

use crate::client::{Answer, BASIN, NOW, Server};

fn server_with(names: &[&str]) -> Server {
    let server = Server::with_basin(json!({}));
    names.iter().for_each(|name| _ = server.call("POST /streams", json!({ "stream": name })).expect(201));
    server
}

fn list_with(server: &Server, id: &str, streams: Value, ops: Value, auto_prefix: bool) -> Answer {
    let scope = json!({ "basins": { "exact": BASIN }, "streams": streams, "ops": ops });
    let token = server.issue(json!({ "id": id, "scope": scope, "auto_prefix_streams": auto_prefix }));
    server.send("GET /_tailrace/streams", &[("authorization", &format!("Bearer {token}"))], "")
}

#[test]
fn each_stream_comes_with_its_tail_and_its_size() {
    let server = server_with(&["s", "silent", "t"]);
    server.0.clock.advance(5);
    server.append(&["one", "three"]);
    let stream = |name, seq_num, timestamp, bytes| {
        let tail = json!({ "seq_num": seq_num, "timestamp": timestamp });
        json!({ "name": name, "tail": tail, "stored_bytes": bytes, "created_at": "2026-10-23T14:00:00Z" })
    };
    let streams = [stream("s", 2, NOW + 5, 24), stream("silent", 0, 0, 0)];
    assert_eq!(
        server.get("/_tailrace/streams?prefix=s").expect(200),
        json!({ "streams": streams, "has_more": false })
    );
}

#[test]
fn pages_are_full_though_deleted_streams_are_left_out() {
    let server = server_with(&["a", "b", "c", "d", "e", "f", "g", "h"]);
    ["a", "b", "c", "e", "h"]
        .iter()
        .for_each(|name| _ = server.delete(&format!("/streams/{name}")).expect(202));
    for (query, names, has_more) in [
        ("limit=2", &["d", "f"][..], true),
        ("limit=2&start_after=d", &["f", "g"], false),
        ("prefix=h", &[], false),
    ] {
        let page = server.get(&format!("/_tailrace/streams?{query}"));
        assert_eq!(page.names("streams", "name"), names, "{query}");
        assert_eq!(page.expect(200)["has_more"], has_more, "{query}");
    }
}

#[test]
fn a_token_sees_only_its_own_streams_and_only_if_it_may_see_tails() {
    let server = server_with(&["ann/1", "ann/2", "bob/1"]);
    let (ann, ops) = (json!({ "prefix": "ann/" }), json!(["list-streams", "check-tail"]));
    let names = |answer: Answer| answer.names("streams", "name");
    assert_eq!(names(list_with(&server, "a", ann.clone(), ops.clone(), false)), ["ann/1", "ann/2"]);
    assert_eq!(
        names(list_with(&server, "b", ann.clone(), json!(["list-streams", "read"]), true)),
        ["1", "2"]
    );
    assert_eq!(names(list_with(&server, "c", json!({ "exact": "bob/1" }), ops, false)), ["bob/1"]);
    for op in ["list-streams", "check-tail"] {
        assert_eq!(
            list_with(&server, op, ann.clone(), json!([op]), false).outcome(),
            "403 permission_denied"
        );
    }
}

#[test]
fn a_bad_request_is_refused_as_in_any_list() {
    let server = server_with(&[]);
    for (line, header, outcome) in [
        ("GET /_tailrace/streams", ("authorization", "-"), "401 authn"),
        ("GET /_tailrace/streams", ("s2-basin", "-"), "400 bad_header"),
        ("GET /_tailrace/streams", ("s2-basin", "no-such-basin"), "404 basin_not_found"),
        ("GET /_tailrace/streams", ("s2-basin", "dynamodb-streams"), "200"),
        ("GET /_tailrace/streams?limit=some", ("accept", "*/*"), "400 bad_query"),
        ("DELETE /_tailrace/streams", ("accept", "*/*"), "405 method_not_allowed"),
    ] {
        assert_eq!(server.send(line, &[header], "").outcome(), outcome, "{line} {header:?}");
    }
}
