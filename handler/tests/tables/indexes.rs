//! Secondary indexes: what they hold, how they are read, and adding and dropping one.

use handler::limits::USAGE_SETTLE_MS;
use serde_json::{Value, json};

use crate::client::*;

/// Three global indexes on `g` and `n`, one for each kind of projection, and a local one on `n`.
fn server() -> Server {
    let global = [index("all", "g n", "ALL"), index("keys", "g n", "KEYS_ONLY"), index("some", "g n", "x")];
    let more = json!({
        "AttributeDefinitions": attributes("pk:S sk:N g:S n:N"),
        "GlobalSecondaryIndexes": global,
        "LocalSecondaryIndexes": [index("local", "pk n", "KEYS_ONLY")],
    });
    Server::with_table("pk:S sk:N", more)
}

fn query(index: &str, more: Value) -> Value {
    let condition = if index == "local" { "pk = :a" } else { "g = :a" };
    using(
        &json!({":a": "a", ":1": 1}),
        merged(json!({"IndexName": index, "KeyConditionExpression": condition}), more),
    )
}

fn create_index() -> Value {
    json!({"AttributeDefinitions": attributes("g:S"), "GlobalSecondaryIndexUpdates": [{"Create": index("late", "g", "ALL")}]})
}

#[test]
fn an_index_shows_what_it_projects_and_a_local_one_can_fetch_the_rest() {
    let (server, keys) = (server(), json!({"pk": "a", "sk": 0, "g": "a", "n": 5}));
    let item = merged(keys.clone(), json!({"x": 1, "y": 1}));
    server.put(item.clone());
    for (index, more, expected) in [
        ("all", json!({}), item.clone()),
        ("keys", json!({"Select": "ALL_PROJECTED_ATTRIBUTES"}), keys.clone()),
        ("some", json!({}), merged(keys, json!({"x": 1}))),
        ("some", json!({"ProjectionExpression": "x"}), json!({"x": 1})),
        ("local", json!({"FilterExpression": "y = :1"}), json!({"pk": "a", "sk": 0, "n": 5})),
        ("local", json!({"ProjectionExpression": "y", "ConsistentRead": true}), json!({"y": 1})),
        ("local", json!({"Select": "ALL_ATTRIBUTES"}), item),
    ] {
        assert_eq!(server.all("Query", query(index, more)), [expected], "{index}");
    }
    for (more, expected) in [
        (json!({"ConsistentRead": true}), "Consistent reads are not supported on global secondary indexes"),
        (json!({"Select": "ALL_ATTRIBUTES"}), "because its projection type is not ALL"),
        (json!({"ProjectionExpression": "x, y"}), "Global secondary index some does not project [y]"),
        (json!({"ExclusiveStartKey": {"g": "a", "n": 5}}), "The provided starting key is invalid"),
    ] {
        server.refuses("Query", query("some", more), expected);
    }
}

#[test]
fn items_with_equal_index_keys_are_each_paged_once() {
    let server = server();
    (0..6).for_each(|sk| server.put(json!({"pk": "a", "sk": sk, "g": "a", "n": -(sk / 3)})));
    for index in ["keys", "local"] {
        for (forward, expected) in [(true, [3, 4, 5, 0, 1, 2]), (false, [2, 1, 0, 5, 4, 3])] {
            let items = server.all("Query", query(index, json!({"Limit": 2, "ScanIndexForward": forward})));
            assert_eq!(pluck(&items, "sk"), json!(expected));
        }
    }
}

#[test]
fn an_item_enters_moves_in_and_leaves_an_index_with_its_key() {
    let server = server();
    for (expression, expected) in [
        ("SET g = :a", json!([])),
        ("SET n = :1", json!([1])),
        ("ADD n :1", json!([2])),
        ("SET x = :1", json!([2])),
        ("REMOVE g", json!([])),
    ] {
        let update = json!({"Key": {"pk": "a", "sk": 0}, "UpdateExpression": expression});
        server.ok("UpdateItem", using(&json!({":a": "a", ":1": 1}), update));
        assert_eq!(pluck(&server.all("Scan", json!({"IndexName": "some"})), "n"), expected, "{expression}");
    }
}

#[test]
fn a_write_must_fit_the_keys_of_the_indexes() {
    let server = server();
    for (value, expected) in [
        (json!(1), "Type mismatch for Index Key g Expected: S Actual: N IndexName: all"),
        (Value::Null, "Type mismatch for Index Key g Expected: S Actual: NULL"),
        (json!(""), "cannot contain an empty string value"),
        (json!("x".repeat(2049)), "Size limit exceeded for Index Key g"),
    ] {
        server.refuses("PutItem", json!({"Item": {"pk": "a", "sk": 0, "g": value}}), expected);
        let update = json!({"Key": {"pk": "a", "sk": 0}, "UpdateExpression": "SET g = :g"});
        server.refuses("UpdateItem", using(&json!({":g": value}), update), expected);
    }
}

#[test]
fn a_new_index_is_backfilled_while_writes_go_on() {
    let server = Server::simple();
    (0..300).for_each(|key| server.put(json!({"pk": key.to_string(), "g": "old"})));
    server.put(json!({"pk": "misfit", "g": 1}));
    server.ok("UpdateTable", create_index());
    server.sweep_once();
    let index = &server.describe()["GlobalSecondaryIndexes"][0];
    assert_eq!((&index["IndexStatus"], &index["Backfilling"]), (&json!("CREATING"), &json!(true)));
    server.refuses(
        "Scan",
        json!({"IndexName": "late"}),
        "Cannot read from backfilling global secondary index",
    );

    for key in 0..50 {
        server.put(json!({"pk": key.to_string(), "g": "new"}));
        server.ok("DeleteItem", json!({"Key": {"pk": (key + 50).to_string()}}));
    }
    server.ok("UpdateItem", json!({"Key": {"pk": "misfit"}, "UpdateExpression": "SET x = g"}));
    server.sweep();

    let index = &server.describe()["GlobalSecondaryIndexes"][0];
    assert_eq!((&index["IndexStatus"], &index["ItemCount"]), (&json!("ACTIVE"), &json!(250)));
    let fitting = server.all("Scan", json!({"FilterExpression": "attribute_not_exists(x)"}));
    assert_eq!(sorted(server.all("Scan", json!({"IndexName": "late"}))), sorted(fitting));
    assert_eq!(server.records().len(), 402, "a backfill leaves no records");
}

#[test]
fn a_dropped_index_leaves_nothing_behind_even_in_mid_backfill() {
    let server = Server::with_table("pk:S", json!({"StreamSpecification": null}));
    (0..300).for_each(|key| server.put(json!({"pk": key.to_string(), "g": "a"})));
    let before = server.stored();
    for slices in [1, 5] {
        server.ok("UpdateTable", create_index());
        (0..slices).for_each(|_| server.sweep_once());
        server.ok("UpdateTable", json!({"GlobalSecondaryIndexUpdates": [{"Delete": {"IndexName": "late"}}]}));
        server.refuses("Scan", json!({"IndexName": "late"}), "does not have the specified index");
        server.pass(USAGE_SETTLE_MS);
        assert_eq!(server.stored(), before);
        assert_eq!(server.describe()["AttributeDefinitions"], attributes("pk:S"));
    }
}

#[test]
fn a_write_to_a_table_with_a_local_index_can_report_its_collection() {
    let put = json!({"Item": {"pk": "a", "sk": 0}, "ReturnItemCollectionMetrics": "SIZE"});
    let expected = json!({"ItemCollectionKey": {"pk": "a"}, "SizeEstimateRangeGB": [0.0, 1.0]});
    assert_eq!(server().ok("PutItem", put.clone())["ItemCollectionMetrics"], expected);
    assert_eq!(Server::simple().ok("PutItem", put), json!({}));
}
