//! The `tables` of an init file.

use handler::store::{Range, Store};
use serde_json::{Value, json};

use crate::client::*;

/// The counts of what was created, updated and unchanged, or the message of a refusal.
fn apply_text(server: &Server, text: &str) -> Result<[u64; 3], String> {
    let response = server.0.call(http::Request::post("/_tailrace/apply").body(text).unwrap());
    let answer: Value = serde_json::from_slice(response.body()).unwrap();
    if response.status().is_client_error() {
        return Err(answer["message"].as_str().unwrap().into());
    }
    Ok(["created", "updated", "unchanged"].map(|count| answer[count].as_u64().unwrap()))
}

fn apply(server: &Server, table: &Value) -> Result<[u64; 3], String> {
    apply_text(server, &json!({"tables": [table]}).to_string())
}

fn table(more: Value) -> Value {
    definition("pk:S", merged(json!({"TableName": TABLE}), more))
}

fn indexed(indexes: Value) -> Value {
    json!({"AttributeDefinitions": attributes("pk:S g:S"), "GlobalSecondaryIndexes": indexes})
}

fn items(count: usize) -> Value {
    json!({"Items": (0..count).map(|n| json!({"pk": {"S": n.to_string()}, "g": {"S": "x"}})).collect::<Value>()})
}

fn everything(server: &Server) -> Vec<(Vec<u8>, Vec<u8>)> {
    let entries = server.0.store.scan(&Range::new([0], [u8::MAX]).first(u32::MAX)).unwrap();
    entries.into_iter().map(|entry| (entry.key, entry.value)).collect()
}

#[test]
fn a_table_is_created_with_its_items_and_a_second_time_changes_nothing() {
    let server = Server::empty();
    let settings = json!({
        "Tags": [{"Key": "team", "Value": "é"}], "SSESpecification": {"Enabled": true}, "TableClass": "STANDARD",
        "OnDemandThroughput": {"MaxReadRequestUnits": 5}, "DeletionProtectionEnabled": true,
        "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "exp"},
    });
    let more = [items(300), indexed(json!([index("global", "g", "ALL")]))].into_iter().fold(settings, merged);
    let file = format!("{:#}", json!({"tables": [table(more)]}));
    assert_eq!(apply_text(&server, &file), Ok([1, 0, 0]));
    assert_eq!(server.all("Scan", json!({"IndexName": "global"})).len(), 300);
    assert_eq!(server.events(), json!(vec!["INSERT"; 300]));
    assert_eq!(server.ok("DescribeTimeToLive", json!({}))["TimeToLiveDescription"]["AttributeName"], "exp");

    let before = everything(&server);
    server.0.clock.advance(1000);
    for text in [format!("\u{feff}{}\r\n\r\n", file.replace('\n', "\r\n")), file] {
        assert_eq!(apply_text(&server, &text), Ok([0, 0, 1]));
        assert_eq!(everything(&server), before);
    }
}

#[test]
fn a_missing_item_is_put_and_one_that_a_client_changed_is_kept() {
    let server = Server::empty();
    apply(&server, &table(items(2))).unwrap();
    server.put(json!({"pk": "0", "g": "changed"}));
    server.ok("DeleteItem", json!({"Key": {"pk": "1"}}));
    assert_eq!(apply(&server, &table(items(3))), Ok([0, 1, 0]));
    assert_eq!(pluck(&sorted(server.all("Scan", json!({}))), "g"), json!(["changed", "x", "x"]));
}

#[test]
fn a_table_that_exists_takes_what_the_file_says_and_keeps_what_it_leaves_out() {
    let server = Server::simple();
    server.put(json!({"pk": "old", "g": "x"}));
    let units = json!({"ProvisionedThroughput": {"ReadCapacityUnits": 3, "WriteCapacityUnits": 3}});
    let stream = json!({"StreamEnabled": true, "StreamViewType": "KEYS_ONLY"});
    let settings = json!({
        "BillingMode": "PROVISIONED", "StreamSpecification": stream, "DeletionProtectionEnabled": true,
        "Tags": [{"Key": "team", "Value": "a"}],
    });
    let indexes = indexed(json!([merged(index("global", "g", "ALL"), units.clone())]));
    let changed = table([units.clone(), indexes].into_iter().fold(settings, merged));
    assert_eq!(apply(&server, &changed), Ok([0, 1, 0]));
    server.sweep();
    assert_eq!(server.all("Scan", json!({"IndexName": "global"})).len(), 1);
    let described = server.describe();
    assert_eq!(described["StreamSpecification"], stream);
    assert_eq!(described["ProvisionedThroughput"]["ReadCapacityUnits"], 3);
    assert_eq!(described["DeletionProtectionEnabled"], true);

    let bare = table(merged(units, json!({"BillingMode": null, "StreamSpecification": null})));
    for same in [&changed, &bare] {
        assert_eq!(apply(&server, same), Ok([0, 0, 1]));
        assert_eq!(server.describe(), described);
    }
    assert_eq!(server.ok("ListTagsOfResource", json!({"ResourceArn": ARN}))["Tags"], changed["Tags"]);
}

#[test]
fn a_fault_names_its_table_item_and_line_and_nothing_is_applied() {
    let server = Server::with_table("pk:S", indexed(json!([index("global", "g", "ALL")])));
    let before = everything(&server);
    let second = |item: Value| table(json!({"Items": [{"pk": {"S": "1"}}, item]}));
    let of_items = [
        (second(json!({"id": {"S": "2"}})), "Missing the key pk in the item"),
        (second(json!({"pk": {"N": "2"}})), "Type mismatch for key pk"),
        (second(json!({"pk": {"S": "2"}, "g": {"N": "2"}})), "Type mismatch for Index Key g"),
        (second(json!({"pk": {"S": "2"}, "n": {"N": "two"}})), "two"),
        (second(json!({"pk": {"S": "2"}, "s": {"S": "x".repeat(410_000)}})), "Item size has exceeded"),
        (second(json!({"pk": {"S": "1"}})), "item 1 has the same key"),
        (second(json!({"pk": "2"})), "invalid type: string \"2\""),
        (second(json!(7)), "invalid type: integer"),
    ];
    let of_tables = [
        (table(json!({"items": []})), "unknown member `items`; did you mean `Items`?"),
        (table(json!({"Rows": []})), "unknown member `Rows`, expected one of TableName, "),
        (table(json!({"Items": {}})), "expected a sequence"),
        (table(json!({"KeySchema": "pk"})), "expected a sequence"),
        (table(json!({"BillingMode": "FREE"})), "Value 'FREE' at 'billingMode'"),
        (table(json!({"TimeToLiveSpecification": {"Enabled": true}})), "attributeName"),
        (table(json!({"AttributeDefinitions": attributes("pk:N")})), "exists and has another key;"),
        (table(indexed(json!([index("global", "g pk", "ALL")]))), "another key for the index `global`"),
        (table(indexed(json!([index("global", "g", "x")]))), "another projection for the index `global`"),
    ];
    let first = table(merged(items(1), json!({"TableName": "first"})));
    let of_others = [
        (first.clone(), "table `first` at line 3: ", "table 1 has the same name"),
        (table(json!({"TableName": null})), "table 2 at line 3: ", "'TableName' is required"),
        (json!([]), "table 2 at line 3: ", "expected a map"),
    ];
    let faults = (of_items.map(|(json, why)| (json, "table `things`, item 2 at line 3: ", why)).into_iter())
        .chain(of_tables.map(|(json, why)| (json, "table `things` at line 3: ", why)))
        .chain(of_others);
    for (faulty, place, why) in faults {
        let message = apply_text(&server, &format!("{{\"tables\": [\n{first},\n{faulty}\n]}}")).unwrap_err();
        assert!(message.starts_with(place) && message.contains(why), "{message}\nexpected {place}{why}");
        assert_eq!(message.matches("at line").count(), 1, "{message}");
        assert_eq!(everything(&server), before);
    }
}
