//! Rules of the service that span operations, and the exact words of its commonest refusals.

use serde_json::{Value, json};

use crate::client::*;

fn indexed() -> Server {
    let indexes = json!({
        "AttributeDefinitions": attributes("pk:S sk:S g:S r:S"),
        "GlobalSecondaryIndexes": [index("global", "g", "KEYS_ONLY")],
        "LocalSecondaryIndexes": [index("local", "pk r", "ALL")],
    });
    Server::with_table("pk:S sk:S", indexes)
}

#[test]
fn a_name_must_be_shorter_than_64_kib_wherever_it_stands() {
    type Build = fn(&str) -> (&'static str, Value);
    let requests: [Build; 8] = [
        |name| ("PutItem", json!({"Item": {"pk": "a", name: 1}})),
        |name| ("PutItem", json!({"Item": {"pk": "a", "l": [{name: 1}]}})),
        |name| {
            (
                "BatchWriteItem",
                json!({"RequestItems": {TABLE: [{"PutRequest": {"Item": {"pk": "a", name: 1}}}]}}),
            )
        },
        |name| {
            ("UpdateItem", json!({"UpdateExpression": "REMOVE #n", "ExpressionAttributeNames": {"#n": name}}))
        },
        |name| ("UpdateItem", using(&json!({":v": {name: 1}}), json!({"UpdateExpression": "SET v = :v"}))),
        |name| ("UpdateItem", json!({"AttributeUpdates": {name: {"Value": 1}}})),
        |name| ("GetItem", json!({"AttributesToGet": [name]})),
        |name| {
            (
                "ExecuteStatement",
                json!({"Statement": "SELECT * FROM things WHERE v = ?", "Parameters": [{name: 1}]}),
            )
        },
    ];
    let server = Server::simple();
    for build in requests {
        let [(operation, longest), (_, too_long)] = [65_535, 65_536].map(|len| build(&"n".repeat(len)));
        let keyed = |body| merged(json!({"Key": {"pk": "a"}}), body);
        server.ok(operation, keyed(longest));
        server.refuses(
            operation,
            keyed(too_long),
            "Attribute name is too large, must be less than 65536 bytes",
        );
    }
}

#[test]
fn an_item_shares_its_size_limit_with_its_entries_in_local_indexes() {
    let server = indexed();
    // The names and the keys take 9 bytes.
    let item = |size_bytes: usize| json!({"pk": "a", "sk": "b", "r": "c", "v": "x".repeat(size_bytes - 9)});
    server.put(item(204_800));
    server.refuses(
        "PutItem",
        json!({"Item": item(204_801)}),
        "Item size has exceeded the maximum allowed size",
    );
    let update = |expression: &str| json!({"Key": {"pk": "a", "sk": "b"}, "UpdateExpression": expression});
    server.refuses("UpdateItem", update("SET w = r"), "Item size to update has exceeded");
    server.ok("UpdateItem", update("SET w = r, x = pk, y = sk REMOVE r"));
}

#[test]
fn what_the_service_refuses_of_expressions_is_refused() {
    let (server, key) = (indexed(), json!({"pk": "a", "sk": "b"}));
    let values = json!({":a": "a", ":huge": "x".repeat(2 << 20)});
    let test = json!({"v": {"ComparisonOperator": "NULL"}});
    for (operation, body, expected) in [
        ("Scan", json!({"FilterExpression": "attribute_type(v, w)"}), "operator or function: attribute_type"),
        ("Scan", json!({"FilterExpression": "v = :huge"}), "Combined size of ExpressionAttributeNames and"),
        ("Scan", json!({"FilterExpression": "sk[0] = :a"}), "Key attributes must be scalars"),
        ("Scan", json!({"ScanFilter": test, "ConditionalOperator": "OR"}), "has two or more elements"),
        (
            "Query",
            json!({"IndexName": "global", "KeyConditionExpression": "g = :a", "FilterExpression": "v = :a"}),
            "Secondary index global does not project one or more filter attributes: [v]",
        ),
        (
            "BatchGetItem",
            json!({"RequestItems": {
                TABLE: {"Keys": [key], "ProjectionExpression": "v"},
                "others": {"Keys": [key], "AttributesToGet": ["v"]},
            }}),
            "Can not use both expression and non-expression parameters",
        ),
    ] {
        server.refuses(operation, using(&values, body), expected);
    }
}

#[test]
fn common_refusals_are_in_the_services_words() {
    let server = Server::simple();
    let broken = |value: &str, member: &str, rule: &str| {
        format!(
            "1 validation error detected: Value {value}at '{member}' failed to satisfy constraint: {rule}"
        )
    };
    let (too_short, too_low) = (
        "Member must have length greater than or equal to 1",
        "Member must have value greater than or equal to 1",
    );
    let shown = |count| vec!["{}..."; count].join(", ");
    for (operation, body, expected) in [
        ("PutItem", json!({"TableName": "", "ReturnValues": "?"}), broken("'' ", "tableName", too_short)),
        ("GetItem", json!({"TableName": null}), broken("null ", "tableName", "Member must not be null")),
        ("Query", json!({"Limit": 0}), broken("", "Limit", too_low)),
        ("Scan", json!({"Limit": 0}), broken("'0' ", "limit", too_low)),
        ("ExecuteStatement", json!({"Statement": "?", "Limit": 0}), broken("'0' ", "limit", too_low)),
        (
            "BatchGetItem",
            json!({"RequestItems": {}}),
            "The requestItems parameter is required for BatchGetItem".into(),
        ),
        ("BatchWriteItem", json!({}), "The requestItems parameter is required for BatchWriteItem".into()),
        (
            "BatchGetItem",
            json!({"RequestItems": {TABLE: {"Keys": []}}}),
            broken("", "RequestItems.things.member.Keys", too_short),
        ),
        (
            "BatchWriteItem",
            json!({"RequestItems": {TABLE: vec![json!({}); 26]}}),
            broken(
                &format!("'{{things=[{}]}}' ", shown(26)),
                "requestItems",
                &format!(
                    "Map value must satisfy constraint: [Member must have length less than or equal to 25, {too_short}]"
                ),
            ),
        ),
        (
            "BatchWriteItem",
            json!({"RequestItems": {TABLE: [{"PutRequest": {"Item": {"pk": 1}}}]}}),
            "The provided key element does not match the schema".into(),
        ),
        ("TransactWriteItems", json!({"TransactItems": []}), broken("'[]' ", "transactItems", too_short)),
        (
            "TransactGetItems",
            json!({"TransactItems": vec![json!({}); 101]}),
            broken(
                &format!("'[{}]' ", shown(101)),
                "transactItems",
                "Member must have length less than or equal to 100",
            ),
        ),
    ] {
        assert_eq!(server.refuses(operation, body, "")["message"], expected);
    }
}
