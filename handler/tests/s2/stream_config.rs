//! Auto-creation, and the `s2-stream-config` header that chooses the new stream's config.

use prost::Message;
use serde_json::{Value, json};

use crate::client::{Answer, PROTOBUF, SESSION, SSE, Server};
use crate::wire;

const HOUR: &str = r#"{"retention_policy":{"age":3600}}"#;
const RECORD: &str = r#"{"records":[{}]}"#;

/// Every kind of request that takes the header. The first three are appends.
fn ways(server: &Server, stream: &str, config: &str) -> [Answer; 7] {
    let send = |method, query, headers: &[(&str, &str)], body: &[u8], way| {
        let line = format!("{method} /streams/{}/records{query}", stream.replace('#', way));
        server.send(&line, &[headers, &[("s2-stream-config", config)]].concat(), body)
    };
    [
        send("POST", "", &[], RECORD.as_bytes(), "0"),
        send("POST", "", &PROTOBUF, &wire::input(&["a"]).encode_to_vec(), "1"),
        send("POST", "", &[SESSION], b"", "2"),
        send("GET", "?count=0", &[], b"", "3"),
        send("GET", "?count=0", &PROTOBUF, b"", "4"),
        send("GET", "?wait=0", &[SSE], b"", "5"),
        send("GET", "?wait=0", &[SESSION], b"", "6"),
    ]
}

fn creating(defaults: Value) -> Server {
    Server::with_basin(
        json!({ "create_stream_on_append": true, "create_stream_on_read": true, "default_stream_config": defaults }),
    )
}

fn streams(server: &Server) -> Vec<String> {
    server.get("/streams").names("streams", "name")
}

fn retention(server: &Server, stream: &str) -> Value {
    server.get(&format!("/streams/{stream}")).expect(200)["retention_policy"].clone()
}

#[test]
fn every_append_and_read_creates_with_the_header_and_does_not_say_so() {
    let server = creating(json!({}));
    for (way, answer) in ways(&server, "s#", HOUR).iter().enumerate() {
        assert_eq!((answer.status(), answer.header("s2-provision-result")), (200, None), "way {way}");
        assert_eq!(retention(&server, &format!("s{way}")), json!({ "age": 3600 }));
    }
}

#[test]
fn each_leaf_comes_from_the_header_else_the_basin_else_the_built_in_default() {
    let defaults = json!({ "timestamping": { "uncapped": true }, "delete_on_empty": { "min_age_secs": 60 } });
    let inherited = json!({
        "storage_class": "express",
        "retention_policy": { "age": 604_800 },
        "timestamping": { "mode": "client-prefer", "uncapped": true },
        "delete_on_empty": { "min_age_secs": 60 },
    });
    let nulls =
        r#"{"storage_class":null,"retention_policy":null,"timestamping":null,"delete_on_empty":null}"#;
    for (header, changed) in [
        ("{}", json!({})),
        (nulls, json!({})),
        (r#" { "timestamping": {}, "stream_cipher": "aegis-256", "other": [1] } "#, json!({})),
        (
            r#"{"timestamping":{"mode":"arrival"}}"#,
            json!({ "timestamping": { "mode": "arrival", "uncapped": true } }),
        ),
        (r#"{"delete_on_empty":{}}"#, json!({ "delete_on_empty": { "min_age_secs": 0 } })),
        (r#"{"retention_policy":{"infinite":{}}}"#, json!({ "retention_policy": { "infinite": {} } })),
        (
            r#"{"retention_policy":{"age":18446744073709551615}}"#,
            json!({ "retention_policy": { "age": u64::MAX } }),
        ),
        (r#"{"storage_class":"standard"}"#, json!({ "storage_class": "standard" })),
    ] {
        let (server, mut expected) = (creating(defaults.clone()), inherited.clone());
        expected.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        server.send("POST /streams/s/records", &[("s2-stream-config", header)], RECORD).expect(200);
        assert_eq!(server.get("/streams/s").expect(200), expected, "{header}");
        assert_eq!(server.seq_nums("seq_num=0"), [0]);
    }
}

#[test]
fn a_bad_value_is_refused_before_any_lookup_and_creates_nothing() {
    let (server, no_basin) = (creating(json!({})), Server::with_settings(&[]));
    server.call("PUT /streams/old", json!({})).expect(201);
    for (header, reason) in [
        (r#"{"retention_policy":{"age":0}}"#, "age must be greater than 0 seconds"),
        (r#"{"storage_class":"é"}"#, "not UTF-8"),
        ("", "invalid JSON: EOF"),
        ("null", "invalid JSON: invalid type: null"),
        ("[]", "invalid JSON: invalid type: array"),
        ("e30=", "invalid JSON: expected value"),
        ("{} {}", "invalid JSON: trailing characters"),
        (r#"{"retention_policy":{"age":-1}}"#, "invalid JSON: invalid value"),
        (r#"{"retention_policy":"1h"}"#, "invalid JSON: unknown variant"),
        (r#"{"timestamping":{"mode":"now"}}"#, "invalid JSON: unknown variant"),
        (r#"{"delete_on_empty":{"min_age_secs":null}}"#, "invalid JSON: invalid type: null"),
        (r#"{"storage_class":"a","storage_class":"a"}"#, "invalid JSON: duplicate field"),
        (r#"{"delete_on_empty":[300]}"#, "invalid JSON: invalid type: sequence"),
        (r#"{"timestamping":["arrival",true]}"#, "invalid JSON: invalid type: sequence"),
    ] {
        for answer in [(&server, "new"), (&server, "old"), (&no_basin, "new")]
            .into_iter()
            .flat_map(|(server, stream)| ways(server, stream, header))
        {
            let start =
                format!(r#"{{"code":"bad_header","message":"Invalid header `s2-stream-config`: {reason}"#);
            assert!(answer.text(400).starts_with(&start), "{header}: {}", answer.text(400));
        }
    }
    assert_eq!(streams(&server), ["old"]);
    assert_eq!(server.get("/streams/old/records/tail").expect(200)["tail"]["seq_num"], 0);
}

#[test]
fn an_existing_stream_ignores_the_header() {
    let server = creating(json!({}));
    server.call("PUT /streams/s", json!({ "retention_policy": { "age": 5 } })).expect(201);
    assert_eq!(ways(&server, "s", HOUR).map(|answer| answer.status()), [200; 7]);
    assert_eq!(retention(&server, "s"), json!({ "age": 5 }));
}

#[test]
fn the_header_grants_nothing_and_neither_flag_implies_the_other() {
    for (on_append, on_read) in [(false, false), (true, false), (false, true)] {
        let flags = json!({ "create_stream_on_append": on_append, "create_stream_on_read": on_read });
        for (way, answer) in ways(&Server::with_basin(flags), "s#", HOUR).iter().enumerate() {
            let is_allowed = if way < 3 { on_append } else { on_read };
            assert_eq!(
                answer.outcome(),
                if is_allowed { "200" } else { "404 stream_not_found" },
                "way {way}"
            );
        }
    }
    for answer in ways(&Server::with_settings(&[]), "s", HOUR) {
        assert_eq!(answer.outcome(), "404 basin_not_found");
    }
}

#[test]
fn only_the_first_of_a_repeated_header_counts() {
    let server = creating(json!({}));
    let headers = [("s2-stream-config", HOUR), ("s2-stream-config", "nonsense")];
    server.send("POST /streams/s/records", &headers, RECORD).expect(200);
    assert_eq!(retention(&server, "s"), json!({ "age": 3600 }));
}

#[test]
fn tail_checks_and_the_control_plane_do_not_parse_it() {
    let server = creating(json!({ "retention_policy": { "age": 7 } }));
    for (line, stream, header) in [
        ("GET /streams/a/records/tail", "a", HOUR),
        ("GET /streams/b/records/tail", "b", "nonsense"),
        ("PUT /streams/c", "c", "nonsense"),
    ] {
        assert!(server.send(line, &[("s2-stream-config", header)], "").0.status().is_success());
        assert_eq!(retention(&server, stream), json!({ "age": 7 }));
    }
}

#[test]
fn a_failure_undoes_no_creation_but_one_that_needs_no_stream_comes_first() {
    let require = ("s2-stream-config", r#"{"timestamping":{"mode":"client-require"}}"#);
    for (method, query, body, outcome, is_created) in [
        ("POST", "", RECORD, "422 invalid", true),
        ("POST", "", r#"{"records":[{}],"match_seq_num":1}"#, "412", true),
        ("POST", "", r#"{"records":[{}],"fencing_token":"t"}"#, "412", true),
        ("GET", "", "", "416", true),
        ("POST", "", r#"{"records":[]}"#, "422 invalid", false),
        ("POST", "", "{", "400 bad_json", false),
        ("GET", "seq_num=x", "", "400 bad_query", false),
        ("GET", "seq_num=0&tail_offset=0", "", "422 invalid", false),
    ] {
        let server = creating(json!({}));
        assert_eq!(
            server.send(&format!("{method} /streams/s/records?{query}"), &[require], body).outcome(),
            outcome
        );
        assert_eq!(streams(&server).len(), usize::from(is_created), "{query}{body}");
    }
    let server = Server::with_basin(json!({ "create_stream_on_append": true, "stream_cipher": "aegis-256" }));
    assert_eq!(server.send("POST /streams/a/records", &[], RECORD).outcome(), "400 bad_header");
    assert_eq!(server.send("POST /streams/b/records", &[SESSION], "").outcome(), "400 bad_header");
    assert_eq!(server.get("/streams").names("streams", "cipher"), ["aegis-256"; 2]);
}

#[test]
fn a_marked_stream_is_refused_and_then_created_afresh() {
    let server = creating(json!({}));
    server.append(&["old"]);
    assert_eq!(
        server.call("POST /streams", json!({ "stream": "s" })).outcome(),
        "409 resource_already_exists"
    );
    server.delete("/streams/s").expect(202);
    for answer in ways(&server, "s", HOUR) {
        assert_eq!(answer.outcome(), "409 stream_deletion_pending");
    }
    server.sweep_after(0);
    let ack = server.send("POST /streams/s/records", &[("s2-stream-config", HOUR)], RECORD).expect(200);
    assert_eq!((&ack["start"]["seq_num"], retention(&server, "s")), (&json!(0), json!({ "age": 3600 })));
}
