//! The rules of an append: its limits, timestamps, conditions and command records.

use serde_json::{Value, json};

use crate::client::{NOW, Server, fence, trim};

const APPEND: &str = "POST /streams/s/records";
const MIB: usize = 1 << 20;

fn sized(metered_bytes: usize) -> Value {
    json!({ "headers": [["k", "v"]], "body": "x".repeat(metered_bytes - 12) })
}

#[test]
fn an_ack_spans_its_batch() {
    let server = Server::with_stream(json!({}));
    let at = |seq_num: u64, timestamp: u64| json!({ "seq_num": seq_num, "timestamp": timestamp });
    assert_eq!(server.get("/streams/s/records/tail").expect(200), json!({ "tail": at(0, 0) }));
    let ack = server.call(APPEND, json!({ "records": [{ "timestamp": 5 }, { "timestamp": 7 }] })).expect(200);
    assert_eq!(ack, json!({ "start": at(0, 5), "end": at(2, 7), "tail": at(2, 7) }));
    assert_eq!(server.append(&[""]), json!({ "start": at(2, NOW), "end": at(3, NOW), "tail": at(3, NOW) }));
}

#[test]
fn a_batch_may_reach_each_limit() {
    let server = Server::with_stream(json!({}));
    for records in
        [vec![json!({}); 1000], vec![sized(MIB)], vec![sized(MIB / 2); 2], vec![fence(&"t".repeat(36))]]
    {
        server.call(APPEND, json!({ "records": records })).expect(200);
    }
    assert_eq!(server.tail(), 1004);
}

#[test]
fn a_batch_that_breaks_a_rule_is_refused_whole() {
    let server = Server::with_stream(json!({}));
    let after_one = |record: Value| vec![json!({}), record];
    for (records, message) in [
        (vec![], "record batch must not be empty"),
        (vec![json!({}); 1001], "record batch must not exceed 1000 records"),
        (vec![sized(MIB / 2), sized(MIB / 2 + 1)], "record batch must not exceed a metered size of 1 MiB"),
        (vec![sized(MIB + 1)], "record must have metered size less than 1 MiB"),
        (after_one(json!({ "headers": [["", "fence"], ["k", "v"]] })), "invalid header: empty name"),
        (after_one(json!({ "headers": [["", "other"]] })), "unknown command"),
        (after_one(json!({ "headers": [["", "trim"]], "body": "1" })), "invalid `trim` command: "),
        (after_one(fence(&"t".repeat(37))), "invalid `fence` command: "),
    ] {
        let problem = server.call(APPEND, json!({ "records": records })).expect(422);
        assert!(problem["message"].as_str().unwrap().starts_with(message), "{problem}");
    }
    for batch in [
        json!({}),
        json!({ "records": [{ "body": 1 }] }),
        json!({ "records": [{ "headers": [["k"]] }] }),
        json!({ "records": [{ "timestamp": -1 }] }),
        json!({ "records": [{}], "fencing_token": "t".repeat(37) }),
    ] {
        assert_eq!(server.call(APPEND, batch.clone()).outcome(), "400 bad_json", "{batch}");
    }
    assert_eq!(server.tail(), 0);
}

#[test]
fn a_timestamp_is_picked_then_capped_then_kept_from_going_back() {
    const MAX: u64 = u64::MAX;
    for (mode, uncapped, given, expected) in [
        ("client-prefer", false, [Some(0), Some(9), Some(3), None], Some([0, 9, 9, NOW])),
        ("client-prefer", false, [Some(1), Some(MAX), Some(NOW + 1), Some(2)], Some([1, NOW, NOW, NOW])),
        ("client-prefer", true, [None, Some(NOW + 1), None, Some(MAX)], Some([NOW, NOW + 1, NOW + 1, MAX])),
        ("client-require", false, [Some(0), Some(1), Some(2), Some(MAX)], Some([0, 1, 2, NOW])),
        ("client-require", false, [Some(0), Some(1), Some(2), None], None),
        ("arrival", true, [Some(0), None, Some(MAX), None], Some([NOW; 4])),
    ] {
        let server = Server::with_stream(json!({ "timestamping": { "mode": mode, "uncapped": uncapped } }));
        let answer =
            server.call(APPEND, json!({ "records": given.map(|given| json!({ "timestamp": given })) }));
        match expected {
            Some(expected) => {
                assert_eq!(server.numbers("seq_num=0", "timestamp"), expected, "{mode} {given:?}")
            }
            None => assert_eq!((answer.outcome(), server.tail()), ("422 invalid".into(), 0)),
        }
    }
}

#[test]
fn a_timestamp_once_uncapped_is_not_undercut_when_the_cap_returns() {
    let server = Server::with_stream(json!({ "timestamping": { "uncapped": true } }));
    server.call(APPEND, json!({ "records": [{ "timestamp": NOW + 5 }] })).expect(200);
    server.call("PATCH /streams/s", json!({ "timestamping": null })).expect(200);
    server.call(APPEND, json!({ "records": [{ "timestamp": NOW + 9 }] })).expect(200);
    assert_eq!(server.numbers("seq_num=0", "timestamp"), [NOW + 5; 2]);
}

#[test]
fn the_fence_is_checked_first_and_a_412_tells_the_state_of_the_stream() {
    let server = Server::with_stream(json!({}));
    let (fenced, overtaken) =
        (|token: &str| json!({ "fencing_token_mismatch": token }), |n: u64| json!({ "seq_num_mismatch": n }));
    for (records, token, seq_num, refusal) in [
        (json!([{}]), Some("a"), None, Some(fenced(""))),
        (json!([{}]), None, Some(u64::MAX), Some(overtaken(0))),
        (json!([fence("a"), fence("b")]), Some(""), Some(0), None),
        (json!([{}]), Some("a"), Some(0), Some(fenced("b"))),
        (json!([{}]), Some(""), None, Some(fenced("b"))),
        (json!([fence("c")]), Some("b"), Some(0), Some(overtaken(2))),
        (json!([{}]), None, None, None),
        (json!([fence("")]), Some("b"), Some(3), None),
        (json!([{}]), Some(""), None, None),
    ] {
        let batch = json!({ "records": records, "fencing_token": token, "match_seq_num": seq_num });
        let body = server.call(APPEND, batch.clone()).expect(if refusal.is_some() { 412 } else { 200 });
        assert!(refusal.is_none_or(|refusal| refusal == body), "{batch}: {body}");
    }
    assert_eq!(server.tail(), 5);
}

#[test]
fn a_trim_point_only_rises_and_never_passes_its_own_record() {
    let server = Server::with_stream(json!({}));
    for (records, left) in [
        (json!([fence("t"), {}, {}, trim(2)]), &[2, 3][..]),
        (json!([trim(1)]), &[2, 3, 4]),
        (json!([trim(100), {}]), &[6]),
        (json!([trim(100)]), &[]),
    ] {
        server.call(APPEND, json!({ "records": records })).expect(200);
        assert_eq!(server.seq_nums("seq_num=0"), left, "{records}");
        server.sweep_after(0);
        assert_eq!(server.seq_nums("seq_num=0"), left, "{records}");
    }
    server.call(APPEND, json!({ "records": [{}], "fencing_token": "t", "match_seq_num": 8 })).expect(200);
}
