//! TransactWriteItems and TransactGetItems.

use serde_json::{Value, json};

use crate::client::*;

const CANCELLED: &str = "TransactionCanceledException: Transaction cancelled, please refer cancellation reasons \
                         for specific reasons";

/// An action on the item `key`. A `Put` writes the key alone.
fn action(verb: &str, key: &str, more: Value) -> Value {
    let keyed = json!({"TableName": TABLE, if verb == "Put" { "Item" } else { "Key" }: {"pk": key}});
    json!({verb: using(&json!({":1": 1}), merged(keyed, more))})
}

fn add(key: &str) -> Value {
    action("Update", key, json!({"UpdateExpression": "ADD n :1"}))
}

fn server() -> Server {
    let server = Server::simple();
    for item in [json!({"pk": "a", "n": 1}), json!({"pk": "b", "n": "text"}), json!({"pk": "c"})] {
        server.put(item);
    }
    server
}

#[test]
fn a_transaction_spans_tables_and_records_only_real_changes() {
    let server = server();
    server.ok("CreateTable", definition("pk:S", json!({"TableName": "others"})));
    let actions = [
        add("a"),
        action("Delete", "b", json!({})),
        action("Put", "c", json!({})),
        action("ConditionCheck", "d", json!({"ConditionExpression": "attribute_not_exists(pk)"})),
        action("Put", "a", json!({"TableName": "others"})),
    ];
    assert_eq!(server.ok("TransactWriteItems", json!({"TransactItems": actions})), json!({}));
    assert_eq!(server.events(), json!(["INSERT", "INSERT", "INSERT", "MODIFY", "REMOVE"]));

    let gets = [
        action("Get", "b", json!({})),
        action("Get", "a", json!({"ProjectionExpression": "n"})),
        action("Get", "a", json!({"TableName": "others"})),
    ];
    let answer = server.ok("TransactGetItems", json!({"TransactItems": gets}));
    assert_eq!(answer, json!({"Responses": [{}, {"Item": {"n": 2}}, {"Item": {"pk": "a"}}]}));
}

#[test]
fn a_cancelled_transaction_changes_nothing_and_gives_a_reason_for_each_action() {
    let server = server();
    let (items, described) = (server.all("Scan", json!({})), server.describe());
    let check = json!({"ConditionExpression": "n = :1", "ReturnValuesOnConditionCheckFailure": "ALL_OLD"});
    let actions = [add("a"), action("ConditionCheck", "c", check), add("b"), action("Put", "new", json!({}))];
    let expected = format!("{CANCELLED} [None, ConditionalCheckFailed, ValidationError, None]");
    let error = server.refuses("TransactWriteItems", json!({"TransactItems": actions}), &expected);
    let reasons = json!([
        {"Code": "None"},
        {"Code": "ConditionalCheckFailed", "Message": "The conditional request failed", "Item": {"pk": "c"}},
        {"Code": "ValidationError", "Message": "An operand in the update expression has an incorrect data type"},
        {"Code": "None"},
    ]);
    assert_eq!(error["CancellationReasons"], reasons);
    assert_eq!(
        (server.all("Scan", json!({})), server.describe(), server.records().len()),
        (items, described, 3)
    );
}

#[test]
fn a_key_that_does_not_fit_cancels_either_kind_of_transaction_unless_it_is_empty() {
    let server = server();
    let mismatch = "The provided key element does not match the schema";
    let wrong_type =
        "One or more parameter values were invalid: Type mismatch for key pk expected: S actual: N";
    for (verb, more, message) in [
        ("Put", json!({"Item": {"pk": 5}}), wrong_type),
        ("Update", json!({"Key": {"pk": 5}, "UpdateExpression": "ADD n :1"}), mismatch),
        ("Delete", json!({"Key": {"pk": ["a"]}}), mismatch),
        ("ConditionCheck", json!({"Key": {}, "ConditionExpression": "n = :1"}), mismatch),
        ("Get", json!({"Key": {"pk": 5}}), mismatch),
    ] {
        let (operation, sound) = match verb {
            "Get" => ("TransactGetItems", action("Get", "a", json!({}))),
            _ => ("TransactWriteItems", add("a")),
        };
        let mut body = json!({"TransactItems": [sound, action(verb, "", more)]});
        let error = server.refuses(operation, body.clone(), &format!("{CANCELLED} [None, ValidationError]"));
        assert_eq!(error["CancellationReasons"][1], json!({"Code": "ValidationError", "Message": message}));
        body["TransactItems"][1][verb][if verb == "Put" { "Item" } else { "Key" }] = json!({"pk": ""});
        server.refuses(operation, body, "cannot contain an empty string value. Key: pk");
    }
    assert_eq!(server.records().len(), 3);
}

#[test]
fn a_token_makes_a_transaction_idempotent_for_ten_minutes() {
    let server = server();
    let with_token = |action: Value| json!({"TransactItems": [action], "ClientRequestToken": "token"});
    let before = server.stored();
    server.refuses("TransactWriteItems", with_token(add("b")), CANCELLED);
    for (wait_ms, expected) in [(0, 2), (0, 2), (599_999, 2), (1, 3)] {
        server.0.clock.advance(wait_ms);
        server.ok("TransactWriteItems", with_token(add("a")));
        assert_eq!(server.get(json!({"pk": "a"}))["n"], expected);
    }
    // The first use's task is due, and must leave the second use alone.
    server.sweep();
    server.refuses("TransactWriteItems", with_token(add("c")), "IdempotentParameterMismatchException");
    assert_eq!(server.records().len(), 5);
    server.pass(600_000);
    assert_eq!(server.stored()[0], before[0]);
}

#[test]
fn a_faulty_transaction_is_refused_with_its_reason() {
    let server = server();
    let large =
        |key: u32| action("Put", "", json!({"Item": {"pk": key.to_string(), "v": "x".repeat(400_000)}}));
    for (actions, expected) in [
        (json!([]), "at 'transactItems' failed to satisfy constraint"),
        ((0..101).map(|key| add(&key.to_string())).collect(), "less than or equal to 100"),
        (
            json!([add("a"), action("Delete", "a", json!({}))]),
            "cannot include multiple operations on one item",
        ),
        (json!([{}]), "can only contain one of Check, Put, Update or Delete"),
        (
            json!([add("a"), action("Update", "c", json!({}))]),
            "'transactItems.2.member.update.updateExpression'",
        ),
        (json!([action("ConditionCheck", "a", json!({}))]), "conditionCheck.conditionExpression"),
        (json!([add("a"), action("Put", "a", json!({"TableName": "unknown"}))]), "ResourceNotFoundException"),
        ((0..11).map(large).collect(), "Transaction payload size cannot exceed 4MB"),
    ] {
        server.refuses("TransactWriteItems", json!({"TransactItems": actions}), expected);
    }
    assert_eq!(server.records().len(), 3);
    let get = action("Get", "a", json!({}));
    server.refuses(
        "TransactGetItems",
        json!({"TransactItems": [get, get]}),
        "multiple operations on one item",
    );
    server.refuses(
        "TransactGetItems",
        json!({"TransactItems": [{}]}),
        "Value null at 'transactItems.1.member.get'",
    );
    server.ok(
        "TransactWriteItems",
        json!({"TransactItems": (0..100).map(|key| add(&key.to_string())).collect::<Value>()}),
    );
    assert_eq!(server.records().len(), 103);
}
