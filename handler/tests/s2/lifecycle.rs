//! Creating, ensuring, reconfiguring, listing and deleting basins and streams.

use serde_json::{Value, json};

use crate::client::{Answer, BASIN, Server, fence};

const CREATED_AT: &str = "2026-10-23T14:00:00Z";

fn provision(answer: &Answer) -> String {
    format!("{} {}", answer.outcome(), answer.header("s2-provision-result").unwrap_or_default()).trim().into()
}

#[test]
fn a_new_basin_and_stream_are_described_in_full() {
    let server = Server::with_settings(&[]);
    let basin = json!({ "name": BASIN, "location": "local", "created_at": CREATED_AT, "deleted_at": null, "state": "active" });
    assert_eq!(server.call("POST /basins", json!({ "basin": BASIN })).expect(201), basin);
    assert_eq!(server.get("/basins").expect(200), json!({ "basins": [basin], "has_more": false }));
    let config = json!({
        "default_stream_config": null,
        "stream_cipher": null,
        "create_stream_on_append": false,
        "create_stream_on_read": false,
    });
    assert_eq!(server.get("/basins/my-basin").expect(200), config);

    let stream = json!({ "name": "a/b +%2F", "created_at": CREATED_AT, "deleted_at": null, "cipher": null });
    assert_eq!(server.send("PUT /streams/a%2Fb%20+%252F", &[("content-type", "-")], "").expect(201), stream);
    assert_eq!(server.get("/streams").expect(200), json!({ "streams": [stream], "has_more": false }));
}

#[test]
fn a_create_is_replayed_only_with_its_token_and_its_config() {
    for (line, name) in [("POST /basins", "basin"), ("POST /streams", "stream")] {
        let server = Server::with_basin(json!({}));
        let (first, other) =
            (json!({}), json!({ "create_stream_on_read": true, "storage_class": "express" }));
        for (token, config, outcome) in [
            ("one", &first, "201 created"),
            ("one", &first, "201 noop"),
            ("one", &other, "409 resource_already_exists"),
            ("two", &first, "409 resource_already_exists"),
            ("-", &first, "409 resource_already_exists"),
            (&"t".repeat(37), &first, "400 bad_header"),
        ] {
            let body = json!({ name: "new-thing", "config": config }).to_string();
            let answer = server.send(line, &[("s2-request-token", token)], body);
            assert_eq!(provision(&answer), outcome, "{line} {token} {config}");
            assert!(answer.status() != 201 || answer.expect(201)["created_at"] == CREATED_AT);
            server.0.clock.advance(1000);
        }
    }
}

#[test]
fn an_ensure_replaces_the_config_and_says_what_it_did() {
    let server = Server::with_settings(&[]);
    let defaults = json!({ "config": { "default_stream_config": { "storage_class": "standard" } } });
    for (line, body, outcome, class) in [
        ("PUT /basins/my-basin", json!({}), "201 created", None),
        ("PUT /basins/my-basin", json!({ "config": {} }), "200 noop", None),
        ("PUT /streams/s", json!({ "storage_class": "own" }), "201 created", Some("own")),
        ("PUT /streams/s", json!({}), "200 updated", Some("express")),
        ("PUT /streams/s", json!({ "storage_class": "express" }), "200 noop", Some("express")),
        ("PUT /basins/my-basin", defaults, "200 updated", Some("express")),
        ("PUT /streams/s", json!({}), "200 updated", Some("standard")),
    ] {
        assert_eq!(provision(&server.call(line, body.clone())), outcome, "{line} {body}");
        if let Some(class) = class {
            assert_eq!(server.get("/streams/s").expect(200)["storage_class"], class, "{line} {body}");
        }
    }
}

#[test]
fn a_stream_patch_keeps_absent_leaves_and_takes_null_ones_from_the_basin() {
    let own = json!({
        "storage_class": "standard",
        "retention_policy": { "infinite": {} },
        "timestamping": { "mode": "arrival", "uncapped": true },
        "delete_on_empty": { "min_age_secs": 9 },
    });
    let defaults = json!({ "retention_policy": { "age": 5 }, "timestamping": { "mode": "client-require" } });
    let timestamping =
        |mode: &str, uncapped| json!({ "timestamping": { "mode": mode, "uncapped": uncapped } });
    for (patch, changed) in [
        (json!({ "timestamping": {}, "delete_on_empty": {} }), json!({})),
        (json!({ "storage_class": null }), json!({ "storage_class": "express" })),
        (json!({ "retention_policy": null }), json!({ "retention_policy": { "age": 5 } })),
        (json!({ "retention_policy": { "age": 6 } }), json!({ "retention_policy": { "age": 6 } })),
        (json!({ "timestamping": { "uncapped": false } }), timestamping("arrival", false)),
        (json!({ "timestamping": { "mode": null } }), timestamping("client-require", true)),
        (json!({ "timestamping": null }), timestamping("client-require", false)),
        (
            json!({ "delete_on_empty": { "min_age_secs": null } }),
            json!({ "delete_on_empty": { "min_age_secs": 0 } }),
        ),
    ] {
        let (server, mut expected) =
            (Server::with_basin(json!({ "default_stream_config": defaults })), own.clone());
        server.call("PUT /streams/s", own.clone()).expect(201);
        expected.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        assert_eq!(server.call("PATCH /streams/s", patch.clone()).expect(200), expected, "{patch}");
        assert_eq!(server.get("/streams/s").expect(200), expected, "{patch}");
    }
}

#[test]
fn a_basin_keeps_only_what_was_set() {
    let server = Server::with_basin(json!({ "stream_cipher": "aegis-256", "create_stream_on_read": true }));
    let only = |timestamping: Value| json!({ "storage_class": "express", "retention_policy": null, "timestamping": timestamping, "delete_on_empty": null });
    for (patch, defaults) in [
        (json!({ "storage_class": "express" }), only(json!(null))),
        (json!({ "timestamping": { "uncapped": false } }), only(json!({ "mode": null, "uncapped": false }))),
        (json!({ "timestamping": { "uncapped": null } }), only(json!(null))),
        (json!({}), only(json!(null))),
        (json!(null), json!(null)),
    ] {
        let expected = json!({
            "default_stream_config": defaults,
            "stream_cipher": "aegis-256",
            "create_stream_on_append": false,
            "create_stream_on_read": true,
        });
        let answer = server.call("PATCH /basins/my-basin", json!({ "default_stream_config": patch }));
        assert_eq!(answer.expect(200), expected, "{patch}");
    }
}

#[test]
fn what_does_not_parse_is_400_and_what_breaks_a_rule_is_422() {
    let server = Server::with_stream(json!({}));
    let zero_age = r#"{"retention_policy":{"age":0}}"#;
    for (line, headers, body, outcome) in [
        ("POST /basins", &[][..], r#"{"basin":"short"}"#, "400 bad_json"),
        ("POST /basins", &[], "{}", "400 bad_json"),
        ("POST /basins", &[], r#"["new-basin",null,null]"#, "400 bad_json"),
        ("POST /basins", &[("content-type", "text/plain")], r#"{"basin":"new-basin"}"#, "400 bad_json"),
        ("PUT /basins/new-basin", &[], r#"{"config":{"stream_cipher":"rot13"}}"#, "400 bad_json"),
        ("PATCH /basins/my-basin", &[], r#"{"create_stream_on_read":null}"#, "400 bad_json"),
        ("PATCH /basins/my-basin", &[], &format!(r#"{{"default_stream_config":{zero_age}}}"#), "422 invalid"),
        ("POST /streams", &[], r#"{"stream":".."}"#, "400 bad_json"),
        ("POST /streams", &[], &format!(r#"{{"stream":"new","config":{zero_age}}}"#), "422 invalid"),
        ("PUT /streams/new", &[], zero_age, "422 invalid"),
        ("PUT /streams/new", &[], &format!(r#"{{"storage_class":"{}"}}"#, "c".repeat(65)), "422 invalid"),
        ("PATCH /streams/s", &[], zero_age, "422 invalid"),
        ("GET /basins/My-Basin", &[], "", "400 bad_path"),
        ("GET /streams/%00", &[], "", "400 bad_path"),
        ("GET /streams/%FF", &[], "", "400 bad_path"),
        ("GET /basins?prefix=-", &[], "", "400 bad_query"),
        ("GET /streams?limit=-1", &[], "", "400 bad_query"),
        ("GET /streams", &[("s2-basin", "-")], "", "400 bad_header"),
        ("GET /streams", &[("s2-basin", "short")], "", "400 bad_header"),
        ("GET /streams", &[("s2-basin", "new-basin")], "", "404 basin_not_found"),
        ("DELETE /basins/new-basin", &[], "", "404 basin_not_found"),
        ("PATCH /streams/new", &[], "{}", "404 stream_not_found"),
        ("DELETE /streams/new", &[], "", "404 stream_not_found"),
        ("GET /streams/a/b", &[], "", "404 not_found"),
        ("DELETE /streams", &[], "", "405 method_not_allowed"),
        ("PUT /basins/dynamodb-streams", &[], "", "403 permission_denied"),
    ] {
        assert_eq!(server.send(line, headers, body).outcome(), outcome, "{line} {body}");
    }
    assert_eq!(server.get("/basins").names("basins", "name"), [BASIN]);
    assert_eq!(server.get("/streams").names("streams", "name"), ["s"]);
}

#[test]
fn without_the_header_the_host_name_gives_the_basin() {
    let server = Server::with_settings(&[]);
    server.call("PUT /basins/my-basin", json!({})).expect(201);
    let request = http::Request::put("http://my-basin.localhost:3000/v1/streams/s").body("").unwrap();
    assert_eq!(server.0.call(request).status(), 201);
    assert_eq!(server.get("/streams").names("streams", "name"), ["s"]);
}

#[test]
fn a_listing_is_in_byte_order_and_says_if_there_is_more() {
    let server = Server::with_basin(json!({}));
    let all = ["B", "a", "a b", "a%", "a/1", "b", "é"];
    for name in all.iter().rev() {
        server.call("POST /streams", json!({ "stream": name })).expect(201);
    }
    server.call("PUT /basins/my-basin-2", json!({})).expect(201);
    server.send("PUT /streams/elsewhere", &[("s2-basin", "my-basin-2")], "").expect(201);
    for (query, names, has_more) in [
        ("limit=0", &all[..], false),
        ("limit=18446744073709551615", &all, false),
        ("limit=7", &all, false),
        ("limit=6", &all[..6], true),
        ("prefix=a&limit=4", &all[1..5], false),
        ("prefix=a+", &["a b"], false),
        ("prefix=a%25", &["a%"], false),
        ("prefix=a&start_after=a&limit=2", &all[2..4], true),
        ("prefix=b&start_after=A", &["b"], false),
        ("prefix=a&start_after=z", &[], false),
    ] {
        let page = server.get(&format!("/streams?{query}"));
        assert_eq!(page.names("streams", "name"), names, "{query}");
        assert_eq!(page.expect(200)["has_more"], has_more, "{query}");
    }
    assert_eq!(server.get("/basins?start_after=my-basin").names("basins", "name"), ["my-basin-2"]);
}

#[test]
fn a_deleted_stream_is_marked_and_its_successor_starts_from_nothing() {
    let server = Server::with_stream(json!({}));
    server.call("POST /streams/s/records", json!({ "records": [fence("old")] })).expect(200);
    for _ in 0..2 {
        assert_eq!(server.delete("/streams/s").bytes(202), b"");
    }
    assert_eq!(server.get("/streams").names("streams", "deleted_at"), [CREATED_AT]);
    let body = json!({ "stream": "s", "records": [{}] });
    for line in [
        "POST /streams",
        "PUT /streams/s",
        "GET /streams/s",
        "PATCH /streams/s",
        "POST /streams/s/records",
        "GET /streams/s/records",
        "GET /streams/s/records/tail",
    ] {
        assert_eq!(server.call(line, body.clone()).outcome(), "409 stream_deletion_pending", "{line}");
    }
    server.sweep_after(0);
    assert_eq!(server.get("/streams/s").outcome(), "404 stream_not_found");
    server.call("PUT /streams/s", json!({})).expect(201);
    let fresh = json!({ "records": [{}], "match_seq_num": 0, "fencing_token": "" });
    server.call("POST /streams/s/records", fresh).expect(200);
}

#[test]
fn a_deleted_basin_takes_nothing_new_and_goes_with_all_its_streams() {
    let server = Server::with_basin(json!({ "create_stream_on_append": true }));
    for n in 0..=handler::limits::SWEEP_TASK_STREAMS {
        server.call(&format!("PUT /streams/{n}"), json!({})).expect(201);
    }
    server.append(&[&"x".repeat(200_000)]);
    for _ in 0..2 {
        server.delete("/basins/my-basin").expect(202);
    }
    assert_eq!(server.get("/basins").names("basins", "state"), ["deleting"]);
    let body = json!({ "basin": BASIN, "stream": "new", "records": [{}] });
    for line in [
        "POST /basins",
        "PUT /basins/my-basin",
        "PATCH /basins/my-basin",
        "POST /streams",
        "PUT /streams/s",
        "PATCH /streams/s",
        "POST /streams/new/records",
    ] {
        assert_eq!(server.call(line, body.clone()).outcome(), "409 basin_deletion_pending", "{line}");
    }
    server.sweep_after(0);
    assert_eq!(server.get("/basins/my-basin").outcome(), "404 basin_not_found");
    assert!(server.stored().len() < 2000);
    server.call("PUT /basins/my-basin", json!({})).expect(201);
    assert_eq!(server.get("/streams").expect(200)["streams"], json!([]));
}
