//! Random bits are flipped in a database with every kind of data. No answer is wrong, and the sweep goes on.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::client::{Answer, BASIN, DAY_MS, Entries, NOW_SECS, Server, item, send};

const SEALED: &str = "sealed-basin";
const STREAMS: [&str; 4] = ["cold", "holes", "trimmed", "brief"];
const LATER_MS: u64 = 3_600_000;

struct Sample {
    entries: Entries,
    now_ms: u64,
    calls: Vec<(String, Value)>,
    /// The answers to those calls now, and after `LATER_MS`.
    answers: [Vec<Answer>; 2],
}

fn fill() -> Server {
    let mut server = Server::new();
    let settings = std::mem::replace(
        &mut server.0.settings,
        handler::Settings::parse([("root_token", "root")]).unwrap(),
    );
    let request = http::Request::post("/v1/access-tokens").header("authorization", "Bearer root");
    let token = json!({ "id": "reader", "scope": { "ops": ["read"] } });
    assert_eq!(send(&server.0.env(), request.header("content-type", "application/json"), &token).0, 201);
    server.0.settings = settings;

    let config = json!({ "create_stream_on_append": true, "stream_cipher": "aes-256-gcm" });
    server.ok("POST /v1/basins", json!({ "basin": SEALED, "config": config }));
    server.ok(
        &format!("POST /v1/streams/s/records {SEALED}"),
        json!({ "records": [{ "body": "s".repeat(1600) }] }),
    );
    server.create_with_chunks("cold", 4);
    for retention in [json!({ "infinite": {} }), json!({ "age": 1 })].iter().cycle().take(5) {
        server.create("holes", retention.clone());
        server.append("holes", &["h".repeat(1600)]);
    }
    server.create_table("things");
    (0..6).for_each(|n| server.put_item("things", &n.to_string(), "t", NOW_SECS + 600 + n * 1000));
    server.cool();

    (0..3).for_each(|_| server.append("cold", &["c".repeat(1600)]));
    server.create_with_chunks("trimmed", 4);
    server.trim("trimmed", 2);
    let config = json!({ "retention_policy": { "age": 600 }, "delete_on_empty": { "min_age_secs": 9000 } });
    server.ok("PUT /v1/streams/brief", config);
    server.append("brief", &["b".repeat(1600)]);
    let put = json!({ "Put": { "TableName": "things", "Item": item("once", "u", NOW_SECS + 900_000) } });
    server.ok("TransactWriteItems", json!({ "TransactItems": [put], "ClientRequestToken": "once" }));
    server.create_table("closed");
    server.ok("DeleteTable", json!({ "TableName": "closed" }));
    server.pass(0);
    server
}

fn reads(server: &Server) -> Vec<(String, Value)> {
    let mut paths = vec![
        "basins".to_owned(),
        format!("basins/{BASIN}"),
        "streams".into(),
        "access-tokens".into(),
        format!("streams/s/records?seq_num=0 {SEALED}"),
        "streams/things/records?seq_num=0&count=6 dynamodb-streams".into(),
    ];
    for stream in STREAMS {
        let ends =
            ["", "/records/tail", "/records?seq_num=0", "/records?seq_num=3", "/records?tail_offset=1"];
        paths.extend(ends.map(|end| format!("streams/{stream}{end}")));
        let records = server.records(stream);
        paths.extend(
            records
                .iter()
                .map(|at| format!("streams/{stream}/records?count=1&timestamp={}", at["timestamp"])),
        );
    }
    let mut calls: Vec<_> = paths.iter().map(|path| (format!("GET /v1/{path}"), Value::Null)).collect();
    let table = server.ok("DescribeTable", json!({ "TableName": "things" }))["Table"].take();
    let stream = json!({ "StreamArn": table["LatestStreamArn"] });
    let shard =
        server.ok("DescribeStream", stream.clone())["StreamDescription"]["Shards"][0]["ShardId"].take();
    let start =
        json!({ "StreamArn": stream["StreamArn"], "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON" });
    let operations = [
        ("GetRecords", server.ok("GetShardIterator", start)),
        ("DescribeStream", stream),
        ("ListStreams", json!({})),
        ("ListTables", json!({})),
        ("DescribeTimeToLive", json!({ "TableName": "things" })),
        ("ListTagsOfResource", json!({ "ResourceArn": table["TableArn"] })),
        ("GetItem", json!({ "TableName": "things", "Key": { "id": { "S": "once" } } })),
        ("Scan", json!({ "TableName": "things" })),
        ("Scan", json!({ "TableName": "things", "IndexName": "by-tag" })),
    ];
    calls.extend(operations.map(|(operation, body)| (operation.to_owned(), body)));
    calls
}

fn answers(server: &Server, calls: &[(String, Value)]) -> Vec<Answer> {
    calls.iter().map(|(line, body)| server.call(line, body.clone())).collect()
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let server = fill();
    let (calls, now_ms) = (reads(&server), server.now_ms());
    let mut entries = server.entries(b"");
    entries.retain(|key, _| !key[0].eq_ignore_ascii_case(&b'u'));
    assert_eq!(server.problems(), [""; 0]);
    let now = answers(&server, &calls);
    server.pass(LATER_MS);
    let later = answers(&server, &calls);
    Sample { entries, now_ms, calls, answers: [now, later] }
});

/// Whether a list has only left out some of what it should have.
fn is_part_of(answer: &Value, right: &Value, lists: &[&str]) -> bool {
    lists.iter().any(|list| match (answer[list].as_array(), right[list].as_array()) {
        (Some(some), Some(all)) => some.iter().all(|one| all.contains(one)),
        _ => false,
    })
}

/// `is_hidden`: an entry that is found by its name has moved, so that it seems not to exist.
fn is_acceptable((status, body): &Answer, right: &Answer, is_hidden: bool) -> bool {
    let seems_absent =
        matches!(status, 400 | 404) || *body == json!({}) || is_part_of(body, &right.1, &["Items", "Tags"]);
    (status, body) == (&right.0, &right.1)
        || *status == 500
        || is_part_of(body, &right.1, &["basins", "streams", "access_tokens", "TableNames", "Streams"])
        || (is_hidden && seems_absent)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases / 2, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn no_flip_gives_a_wrong_answer_or_stops_the_sweep(flips in prop::collection::vec(any::<(Index, Index, bool)>(), 1..3)) {
        let Sample { entries, now_ms, calls, answers: right } = &*SAMPLE;
        let (mut entries, mut has_moved, mut is_hidden, mut flipped) = (entries.clone(), false, false, Vec::new());
        for (entry, bit, is_in_key) in flips {
            let mut key = entry.get(&SAMPLE.entries.keys().collect::<Vec<_>>()).to_vec();
            prop_assume!(!flipped.contains(&key));
            flipped.push(key.clone());
            let mut value = entries.remove(&key).unwrap();
            has_moved |= is_in_key;
            is_hidden |= is_in_key && b"SDC".contains(&key[0]);
            let bytes = if is_in_key { &mut key } else { &mut value };
            let bit = bit.index(bytes.len() * 8);
            bytes[bit / 8] ^= 1 << (bit % 8);
            prop_assume!(!is_in_key || !SAMPLE.entries.contains_key(&key));
            entries.insert(key, value);
        }
        let flipped: Vec<_> = flipped.iter().map(|key| key.escape_ascii().to_string()).collect();
        let server = Server::holding(&entries, *now_ms);
        prop_assert!(!server.problems().is_empty(), "verify missed {flipped:?}");
        for (round, right) in right.iter().enumerate() {
            for (((line, _), answer), right) in calls.iter().zip(answers(&server, calls)).zip(right) {
                // An item whose expiry is held up stays, as it may.
                let may_differ = round == 1 && (line == "Scan" || line == "GetRecords");
                prop_assert!(may_differ || is_acceptable(&answer, right, is_hidden), "{flipped:?}: {line} gave {answer:?}");
            }
            server.pass(LATER_MS);
        }

        // What is deleted goes, and if no key has changed, nothing is left of it.
        server.ok("POST /v1/basins", json!({ "basin": "new-basin" }));
        for basin in [BASIN, SEALED, "new-basin"] {
            let (status, _) = server.call(&format!("DELETE /v1/basins/{basin}"), Value::Null);
            prop_assert!(status == 202 || is_hidden, "{flipped:?}");
        }
        prop_assert!(server.call("DeleteTable", json!({ "TableName": "things" })).0 == 200 || is_hidden, "{flipped:?}");
        (0..3).for_each(|_| server.pass(DAY_MS));
        prop_assert_eq!(server.call("GET /v1/basins/new-basin", Value::Null).0, 404);
        for kind in [&b"h"[..], b"c", b"i", b"D", b"Ss", b"Sb", b"Cs"] {
            prop_assert!(has_moved || server.entries(kind).is_empty(), "{flipped:?} left {:?}", server.entries(kind).keys());
        }
    }
}
