//! DynamoDB expressions: a letter for the kind, and then the text. A refused one must change nothing.

#![no_main]

use serde_json::{Map, Value, json};
use tailrace_fuzz::Server;

/// The placeholders that the text mentions, since an unused one is refused.
fn mentioned(text: &str, placeholders: Value) -> Option<Map<String, Value>> {
    let Value::Object(mut placeholders) = placeholders else { return None };
    placeholders.retain(|name, _| text.contains(name));
    (!placeholders.is_empty()).then_some(placeholders)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (operation, member, text) = match input.split_at_checked(1) {
        Some(("c", text)) => ("DeleteItem", "ConditionExpression", text),
        Some(("f", text)) => ("Scan", "FilterExpression", text),
        Some(("k", text)) => ("Query", "KeyConditionExpression", text),
        Some(("p", text)) => ("GetItem", "ProjectionExpression", text),
        Some(("u", text)) => ("UpdateItem", "UpdateExpression", text),
        _ => return,
    };
    let values = json!({
        ":a": { "S": "a" }, ":b": { "B": "AA==" }, ":e": { "S": "" }, ":h": { "N": "9.9999999999999999999999999999999999999E+125" },
        ":l": { "L": [{ "N": "1" }] }, ":m": { "M": { "m": { "NULL": true } } }, ":n": { "N": "1" }, ":t": { "N": "-1E-130" },
        ":x": { "SS": ["a", "b"] }, ":y": { "NS": ["2", "3"] }, ":z": { "S": "SS" },
    });
    let key = json!({ "pk": { "S": "a" }, "sk": { "N": "1" } });
    let body = json!({
        "TableName": "items",
        "Key": (!matches!(operation, "Scan" | "Query")).then_some(&key),
        member: text,
        "ExpressionAttributeNames": mentioned(text, json!({ "#k": "pk", "#m": "m", "#d": "a.b" })),
        "ExpressionAttributeValues": mentioned(text, values),
    });

    let server = Server::start();
    let get = || server.dynamodb("GetItem", json!({ "TableName": "items", "Key": key }).to_string()).unwrap();
    match server.dynamodb(operation, body.to_string()) {
        // Whatever an update makes must be an item that could have been put.
        Ok(_) if operation == "UpdateItem" => {
            server
                .dynamodb("PutItem", json!({ "TableName": "items", "Item": get()["Item"] }).to_string())
                .unwrap();
        }
        Err(_) if operation.ends_with("Item") => {
            static UNTOUCHED: std::sync::OnceLock<Value> = std::sync::OnceLock::new();
            let get_untouched = || {
                Server::start().dynamodb("GetItem", json!({ "TableName": "items", "Key": key }).to_string())
            };
            assert_eq!(&get(), UNTOUCHED.get_or_init(|| get_untouched().unwrap()));
        }
        _ => {}
    }
});
