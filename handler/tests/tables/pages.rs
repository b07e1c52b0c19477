//! Query and Scan on tables: ranges, order, paging, `Select` and segments.

use std::sync::atomic::{AtomicU64, Ordering};

use handler::{Clock, Env};
use serde_json::{Value, json};

use crate::client::*;

/// The partition `a` has these sort keys, and so has a partition that no query asks for.
fn server(kind: &str, sort_keys: &[Value]) -> Server {
    let server = Server::with_table(&format!("pk:S sk:{kind}"), json!({}));
    for (at, sort_key) in sort_keys.iter().enumerate().rev() {
        ["a", "b"].into_iter().for_each(|pk| server.put(json!({"pk": pk, "sk": sort_key, "odd": at % 2})));
    }
    server
}

fn counting(count: u32) -> Server {
    server("N", &(0..count).map(Value::from).collect::<Vec<_>>())
}

fn query(condition: &str, more: Value) -> Value {
    let values = json!({":a": "a", ":1": 1, ":3": 3, ":empty": ""});
    using(&values, merged(json!({"KeyConditionExpression": condition}), more))
}

#[test]
fn sort_keys_come_in_the_order_of_their_type_at_any_page_size() {
    let numbers = ["-100", "-9.5", "-9", "-0.001", "0.001", "9", "9.5", "10", "100"];
    let numbers = numbers.map(|text| text.parse::<i64>().map_or(json!({"N": text}), Value::from));
    let strings = ["A", "a", "a\0", "aaaaaaaa", "aaaaaaaa\0", "b", "é", "\u{ffff}", "😀"].map(Value::from);
    let binaries = ["AA==", "AAA=", "fw==", "gA==", "/w==", "/wA="].map(|text| json!({"B": text}));
    for (kind, keys) in [("N", &numbers[..]), ("S", &strings), ("B", &binaries)] {
        let server = server(kind, keys);
        for limit in [1, 2, 100] {
            let read = |forward| {
                server.all("Query", query("pk = :a", json!({"Limit": limit, "ScanIndexForward": forward})))
            };
            assert_eq!(pluck(&read(true), "sk"), json!(keys));
            assert_eq!(pluck(&read(false), "sk"), keys.iter().rev().cloned().collect::<Value>());
        }
    }
}

#[test]
fn a_key_condition_selects_its_range() {
    let server = counting(5);
    for (condition, expected) in [
        ("pk = :a AND sk = :3", json!([3])),
        ("pk = :a AND sk < :3", json!([0, 1, 2])),
        ("pk = :a AND sk <= :1", json!([0, 1])),
        ("sk > :3 AND pk = :a", json!([4])),
        ("(pk = :a) AND (sk >= :3)", json!([3, 4])),
        (":a = pk AND :1 > sk", json!([0])),
        ("pk = :a AND sk BETWEEN :1 AND :3", json!([1, 2, 3])),
    ] {
        assert_eq!(
            pluck(&server.all("Query", query(condition, json!({"Limit": 2}))), "sk"),
            expected,
            "{condition}"
        );
    }
}

#[test]
fn begins_with_selects_exactly_the_keys_with_that_prefix() {
    let strings = ["a", "ab", "ab\0", "abcdefgh", "abcdefghi", "ac"].map(Value::from);
    let binaries = ["/g==", "/v8=", "/w==", "//8=", "////"].map(|text| json!({"B": text}));
    for (kind, keys, prefix, expected) in [
        ("S", &strings[..], 1, 1..5),
        ("S", &strings, 3, 3..5),
        ("B", &binaries, 1, 1..2),
        ("B", &binaries, 3, 3..5),
    ] {
        let body = json!({
            "KeyConditionExpression": "pk = :a AND begins_with(sk, :p)",
            "ExpressionAttributeValues": {":a": "a", ":p": keys[prefix]},
        });
        assert_eq!(pluck(&server(kind, keys).all("Query", body), "sk"), json!(keys[expected]));
    }
}

#[test]
fn the_limit_counts_items_before_the_filter() {
    let server = counting(4);
    let last = |sk: u32| json!({"pk": "a", "sk": sk});
    for (more, expected) in [
        (
            json!({"Limit": 3}),
            json!({"Items": [{"sk": 1}], "Count": 1, "ScannedCount": 3, "LastEvaluatedKey": last(2)}),
        ),
        (
            json!({"Limit": 1}),
            json!({"Items": [], "Count": 0, "ScannedCount": 1, "LastEvaluatedKey": last(0)}),
        ),
        (json!({"ExclusiveStartKey": last(3)}), json!({"Items": [], "Count": 0, "ScannedCount": 0})),
        (json!({"Select": "COUNT", "ProjectionExpression": null}), json!({"Count": 2, "ScannedCount": 4})),
    ] {
        let more = merged(json!({"FilterExpression": "odd = :1", "ProjectionExpression": "sk"}), more);
        assert_eq!(server.ok("Query", query("pk = :a", more)), expected);
    }
}

#[test]
fn a_page_ends_at_one_megabyte_of_items_however_long_their_json() {
    let server = counting(0);
    (0..25).for_each(|sk| server.put(json!({"pk": "a", "sk": sk, "v": "\"".repeat(100_000)})));
    let page = server.ok("Scan", json!({"Select": "COUNT"}));
    assert_eq!(page, json!({"Count": 11, "ScannedCount": 11, "LastEvaluatedKey": {"pk": "a", "sk": 10}}));
    let all = server
        .all("Query", query("pk = :a", json!({"ProjectionExpression": "sk", "ScanIndexForward": false})));
    assert_eq!(pluck(&all, "sk"), (0..25).rev().collect::<Value>());
}

#[test]
fn a_page_holds_more_small_items_than_one_scan_of_the_store() {
    let count = handler::limits::TABLE_SCAN_ITEMS + 2;
    let page = counting(count / 2).ok("Scan", json!({"Select": "COUNT"}));
    assert_eq!(page, json!({"Count": count, "ScannedCount": count}));
}

#[test]
fn a_filter_that_takes_too_long_ends_the_page_early() {
    /// A second passes each time that it is read.
    struct Slow(AtomicU64);
    impl Clock for Slow {
        fn wall_ms(&self) -> u64 {
            NOW_SECS * 1000
        }
        fn monotonic_ms(&self) -> u64 {
            self.0.fetch_add(1000, Ordering::Relaxed)
        }
        fn sleep(&self, _duration_ms: u64) {}
    }
    let (Server(native), clock) = (counting(20), Slow(0.into()));
    let body = query("pk = :a", json!({"FilterExpression": "odd = :1", "Select": "COUNT"}));
    let page = call(&Env::new(&native.store, &clock, &native.settings), "Query", body);
    assert_eq!(page, Ok(json!({"Count": 2, "ScannedCount": 5, "LastEvaluatedKey": {"pk": "a", "sk": 4}})));
}

#[test]
fn segments_share_out_the_table() {
    let server = Server::simple();
    let items: Vec<Value> = (0..60).map(|key| json!({"pk": key.to_string()})).collect();
    items.iter().for_each(|item| server.put(item.clone()));
    let parts = [0, 1, 2]
        .map(|segment| server.all("Scan", json!({"Segment": segment, "TotalSegments": 3, "Limit": 7})));
    assert!(parts.iter().all(|part| !part.is_empty()));
    assert_eq!(sorted(parts.concat()), sorted(items));
    let astray = json!({"Segment": 1, "TotalSegments": 3, "ExclusiveStartKey": parts[0][0]});
    server.refuses("Scan", astray, "Please use ExclusiveStartKey with correct Segment");
}

#[test]
fn a_faulty_query_or_scan_is_refused_with_its_reason() {
    let server = counting(1);
    for (condition, expected) in [
        ("sk = :1", "Query condition missed key schema element: pk"),
        ("pk = :a AND odd = :1", "Query condition missed key schema element: sk"),
        ("pk > :a", "Query key condition not supported"),
        ("pk = :1", "Condition parameter type does not match schema type"),
        ("pk = :empty", "cannot contain an empty string value"),
        ("pk = :a OR sk = :1", "Invalid operator used in KeyConditionExpression: OR"),
        ("pk = :a AND sk <> :1", "Invalid operator used in KeyConditionExpression: <>"),
        ("pk = :a AND sk > :1 AND sk < :3", "must only contain one condition per key"),
        ("pk = :a AND sk = :1 AND odd = :1", "query conditions (3) exceeds the number of key attributes"),
        ("pk.x = :a", "cannot have conditions on nested attributes"),
    ] {
        server.refuses("Query", query(condition, json!({})), expected);
    }
    for (more, expected) in [
        (
            json!({"FilterExpression": "sk = :1"}),
            "only contain non-primary key attributes: Primary key attribute: sk",
        ),
        (json!({"ExclusiveStartKey": {"pk": "a"}}), "The provided starting key is invalid"),
        (json!({"ExclusiveStartKey": {"pk": "b", "sk": 2}}), "outside query boundaries"),
        (json!({"ExclusiveStartKey": {"pk": "a", "sk": 0}}), "does not match the range key predicate"),
        (json!({"IndexName": "absent"}), "The table does not have the specified index: absent"),
    ] {
        server.refuses("Query", query("pk = :a AND sk > :1", more), expected);
    }
    server.refuses(
        "Query",
        json!({}),
        "Either the KeyConditions or KeyConditionExpression parameter must be",
    );
    for (body, expected) in [
        (
            json!({"Limit": 0}),
            "imit' failed to satisfy constraint: Member must have value greater than or equal to 1",
        ),
        (json!({"Segment": 0}), "The TotalSegments parameter is required"),
        (json!({"TotalSegments": 2}), "The Segment parameter is required"),
        (json!({"Segment": 2, "TotalSegments": 2}), "Segment: 2 is not less than TotalSegments: 2"),
        (
            json!({"Select": "SPECIFIC_ATTRIBUTES"}),
            "Must specify the AttributesToGet or ProjectionExpression",
        ),
        (json!({"Select": "COUNT", "ProjectionExpression": "sk"}), "when choosing to get only the Count"),
        (json!({"Select": "ALL_PROJECTED_ATTRIBUTES"}), "only when Querying using an IndexName"),
        (
            json!({"ProjectionExpression": "m, m.x"}),
            "Invalid ProjectionExpression: Two document paths overlap",
        ),
    ] {
        server.refuses("Scan", body, expected);
    }
}
