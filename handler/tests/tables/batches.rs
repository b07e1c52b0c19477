//! BatchWriteItem and BatchGetItem.

use serde_json::{Value, json};

use crate::client::*;

fn put(item: Value) -> Value {
    json!({"PutRequest": {"Item": item}})
}

fn delete(key: &str) -> Value {
    json!({"DeleteRequest": {"Key": {"pk": key}}})
}

fn keys(count: u32) -> Vec<Value> {
    (0..count).map(|key| json!({"pk": key.to_string()})).collect()
}

#[test]
fn a_batch_spans_tables_and_records_only_real_changes() {
    let server = Server::simple();
    server.ok("CreateTable", definition("id:N", json!({"TableName": "others"})));
    keys(3).into_iter().for_each(|item| server.put(item));
    let writes = [put(json!({"pk": "0"})), put(json!({"pk": "1", "v": 1})), delete("2"), delete("3")];
    let answer = server.ok(
        "BatchWriteItem",
        json!({"RequestItems": {TABLE: writes, "others": [put(json!({"id": 7, "v": 7}))]}}),
    );
    assert_eq!(answer, json!({"UnprocessedItems": {}}));
    assert_eq!(server.events(), json!(["INSERT", "INSERT", "INSERT", "MODIFY", "REMOVE"]));

    let reads =
        json!({TABLE: {"Keys": keys(4)}, "others": {"Keys": [{"id": 7}], "ProjectionExpression": "v"}});
    let found = json!({TABLE: [{"pk": "0"}, {"pk": "1", "v": 1}], "others": [{"v": 7}]});
    assert_eq!(
        server.ok("BatchGetItem", json!({"RequestItems": reads})),
        json!({"Responses": found, "UnprocessedKeys": {}})
    );
}

#[test]
fn a_batch_with_any_fault_is_refused_whole() {
    let (server, good) = (Server::simple(), put(json!({"pk": "a"})));
    let puts = |count| keys(count).into_iter().map(put).collect::<Value>();
    for (tables, expected) in [
        (json!({TABLE: [good, delete("a")]}), "Provided list of item keys contains duplicates"),
        (json!({TABLE: [good, put(json!({"pk": 1}))]}), "The provided key element does not match the schema"),
        (json!({TABLE: [good, {}]}), "exactly one of PutRequest and DeleteRequest"),
        (json!({TABLE: [good], "unknown": [good]}), "ResourceNotFoundException"),
        (json!({TABLE: puts(26)}), "less than or equal to 25"),
        (json!({TABLE: puts(25), "unknown": [good]}), "Too many items requested for the BatchWriteItem call"),
        (json!({TABLE: []}), "greater than or equal to 1"),
        (json!({}), "The requestItems parameter is required"),
    ] {
        server.refuses("BatchWriteItem", json!({"RequestItems": tables}), expected);
    }
    assert_eq!(server.events(), json!([]));
    for (tables, expected) in [
        (
            json!({TABLE: {"Keys": [{"pk": "a"}, {"pk": "a"}]}}),
            "Provided list of item keys contains duplicates",
        ),
        (json!({TABLE: {"Keys": [{"id": "a"}]}}), "The provided key element does not match the schema"),
        (json!({TABLE: {"Keys": keys(101)}}), "less than or equal to 100"),
        (json!({TABLE: {"Keys": keys(100)}, "unknown": {"Keys": keys(1)}}), "Too many items requested"),
        (json!({"unknown": {"Keys": keys(1)}}), "ResourceNotFoundException"),
    ] {
        server.refuses("BatchGetItem", json!({"RequestItems": tables}), expected);
    }
}

/// Sends a batch, and then what is unprocessed until nothing is. Returns the answers.
fn until_processed(server: &Server, operation: &str, unprocessed: &str, asked: Value) -> Vec<Value> {
    let (mut answers, mut tables) = (Vec::new(), json!({TABLE: asked}));
    while tables != json!({}) {
        let mut answer = server.ok(operation, json!({"RequestItems": tables}));
        tables = answer[unprocessed].take();
        answers.push(answer);
    }
    answers
}

#[test]
fn writes_that_come_to_too_much_are_handed_back() {
    let copies: Vec<Value> = (0..20).map(|number| index(&format!("copy{number}"), "pk", "ALL")).collect();
    let server = Server::with_table("pk:S", json!({"GlobalSecondaryIndexes": copies}));
    let writes = keys(6).into_iter().map(|key| put(merged(key, json!({"v": "x".repeat(400_000)}))));
    assert_eq!(until_processed(&server, "BatchWriteItem", "UnprocessedItems", writes.collect()).len(), 2);
    assert_eq!(sorted(server.all("Scan", json!({"ProjectionExpression": "pk"}))), keys(6));
}

#[test]
fn keys_past_16_mb_of_items_are_handed_back_with_their_projection() {
    let server = Server::with_table("pk:S", json!({"StreamSpecification": null}));
    keys(45).into_iter().for_each(|key| server.put(merged(key, json!({"v": "x".repeat(400_000)}))));
    let asked = json!({"Keys": keys(45), "ProjectionExpression": "v"});
    let answers = until_processed(&server, "BatchGetItem", "UnprocessedKeys", asked);
    let pages = answers.iter().map(|answer| answer["Responses"][TABLE].as_array().unwrap());
    assert_eq!(pages.clone().map(Vec::len).collect::<Vec<_>>(), [41, 4]);
    assert!(pages.flatten().all(|item| item.get("pk").is_none()));
}
