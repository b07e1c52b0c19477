//! Global indexes with several partition or sort attributes.

use serde_json::{Value, json};

use crate::client::*;

/// Chosen so that joining values, with or without a mark between them, would mix them up or misorder them.
const PARTITIONS: [[&str; 2]; 3] = [["a", "bc"], ["ab", "c"], ["a", "c"]];
const TEXTS: [&str; 5] = ["a", "a\0", "a#b", "abcdefgh", "abcdefghi"];
const NUMBERS: [i32; 4] = [-5, 2, 10, 100];

fn wide_index() -> Value {
    let roles = [("h1", "HASH"), ("h2", "HASH"), ("r1", "RANGE"), ("r2", "RANGE"), ("r3", "RANGE")];
    let key = roles.map(|(name, role)| json!({"AttributeName": name, "KeyType": role}));
    json!({"IndexName": "wide", "KeySchema": key, "Projection": {"ProjectionType": "KEYS_ONLY"}})
}

fn defined() -> Value {
    json!({"AttributeDefinitions": attributes("pk:N h1:S h2:S r1:S r2:N r3:S")})
}

fn empty_server() -> Server {
    Server::with_table("pk:N", merged(defined(), json!({"GlobalSecondaryIndexes": [wide_index()]})))
}

/// In the order of the index, within each partition.
fn items() -> Vec<Value> {
    let sorts =
        TEXTS.iter().flat_map(|r1| NUMBERS.iter().flat_map(move |r2| ["x", "xy"].map(|r3| (r1, r2, r3))));
    let keys = PARTITIONS.iter().flat_map(|partition| sorts.clone().map(move |sort| (partition, sort)));
    let item = |(([h1, h2], (r1, r2, r3)), pk): ((&[&str; 2], _), u32)| json!({"pk": pk, "h1": h1, "h2": h2, "r1": r1, "r2": r2, "r3": r3});
    keys.zip(0..).map(item).collect()
}

fn query(condition: &str, more: Value) -> Value {
    let values = json!({":a": "a", ":bc": "bc", ":x": "x", ":2": 2, ":10": 10, ":abc": "abc"});
    using(&values, merged(json!({"IndexName": "wide", "KeyConditionExpression": condition}), more))
}

#[test]
fn a_query_selects_by_each_leading_part_of_the_sort_key_and_pages_both_ways() {
    let (born, backfilled) = (empty_server(), Server::with_table("pk:N", json!({})));
    for server in [&born, &backfilled] {
        items().into_iter().rev().for_each(|item| server.put(item));
        server.put(json!({"pk": -1, "h1": "a", "h2": "bc", "r1": "a", "r2": 2}));
    }
    let update = json!({"GlobalSecondaryIndexUpdates": [{"Create": wide_index()}]});
    backfilled.ok("UpdateTable", merged(defined(), update));
    backfilled.sweep();

    type Passes = fn(&str, i64, &str) -> bool;
    let cases: [(&str, Passes); 9] = [
        ("", |_, _, _| true),
        ("AND r1 = :a", |r1, _, _| r1 == "a"),
        ("AND r1 > :a", |r1, _, _| r1 > "a"),
        ("AND r1 <= :a", |r1, _, _| r1 <= "a"),
        ("AND begins_with(r1, :abc)", |r1, _, _| r1.starts_with("abc")),
        ("AND r2 < :10 AND r1 = :a", |r1, r2, _| r1 == "a" && r2 < 10),
        ("AND r1 = :a AND r2 BETWEEN :2 AND :10", |r1, r2, _| r1 == "a" && (2..=10).contains(&r2)),
        ("AND r1 = :a AND r2 = :2 AND r3 = :x", |r1, r2, r3| (r1, r2, r3) == ("a", 2, "x")),
        ("AND r1 = :a AND r2 = :2 AND begins_with(r3, :x)", |r1, r2, _| (r1, r2) == ("a", 2)),
    ];
    for server in [born, backfilled] {
        assert_eq!(server.describe()["GlobalSecondaryIndexes"][0]["KeySchema"], wide_index()["KeySchema"]);
        assert_eq!(sorted(server.all("Scan", json!({"IndexName": "wide", "Limit": 7}))), sorted(items()));
        for (sort, passes) in cases {
            let mut expected = items();
            expected.retain(|item| {
                let text = |name: &str| item[name].as_str().unwrap();
                [text("h1"), text("h2")] == ["a", "bc"]
                    && passes(text("r1"), item["r2"].as_i64().unwrap(), text("r3"))
            });
            for forward in [true, false] {
                let paging = json!({"Limit": 3, "ScanIndexForward": forward});
                assert_eq!(
                    server.all("Query", query(&format!("h2 = :bc AND h1 = :a {sort}"), paging)),
                    expected,
                    "{sort}"
                );
                expected.reverse();
            }
        }
    }
}

#[test]
fn a_key_condition_names_the_whole_partition_and_skips_no_sort_attribute() {
    let server = empty_server();
    for (condition, expected) in [
        ("h1 = :a", "HASH key attributes h2 must have equality conditions specified in the query"),
        ("h1 > :a AND r1 = :a", "HASH key attributes h1, h2 must have equality"),
        ("h1 = :a AND h2 = :a AND r3 = :x", "RANGE key attributes r1, r2 must have equality conditions"),
        ("h1 = :a AND h2 = :a AND r1 > :a AND r2 = :2", "because a condition is present on key attribute r2"),
        ("h1 = :a AND h2 = :a AND pk = :2", "Query key condition not supported"),
        ("h1 = :a AND h2 = :2", "Condition parameter type does not match schema type"),
        (
            "h1 = :a AND h2 = :a AND r1 = :2 AND r2 = :2",
            "Condition parameter type does not match schema type",
        ),
    ] {
        server.refuses("Query", query(condition, json!({})), expected);
    }
    for (more, expected) in [
        (json!({"FilterExpression": "r3 = :x"}), "Primary key attribute: r3"),
        (json!({"ExclusiveStartKey": {"pk": 1, "h1": "a", "h2": "a", "r1": "a"}}), "starting key is invalid"),
    ] {
        server.refuses("Query", query("h1 = :a AND h2 = :a", more), expected);
    }
}

#[test]
fn the_attributes_of_a_part_share_its_size_limit() {
    let server = empty_server();
    let item = |[h2, r3]: [usize; 2]| json!({"pk": 1, "h1": "h".repeat(1024), "h2": "h".repeat(h2), "r1": "r", "r2": 0, "r3": "r".repeat(r3)});
    server.put(item([1024, 1022]));
    server.refuses("PutItem", json!({"Item": item([1025, 1])}), "Index Key h1, h2 Actual Size: 2049 bytes");
    server.refuses(
        "PutItem",
        json!({"Item": item([1, 1023])}),
        "Index Key r1, r2, r3 Actual Size: 1025 bytes",
    );
    server.refuses("PutItem", json!({"Item": {"pk": 1, "r2": "two"}}), "Type mismatch for Index Key r2");
    assert_eq!(server.all("Scan", json!({"IndexName": "wide"})), [item([1024, 1022])]);
}
