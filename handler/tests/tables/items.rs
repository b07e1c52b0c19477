//! Single items: their types, keys, sizes and return values.

use serde_json::{Value, json};

use crate::client::*;

#[test]
fn every_type_comes_back_in_canonical_form() {
    let server = Server::simple();
    let same = json!({"pk": "é", "s": "", "b": {"B": "AP8="}, "t": true, "z": null, "l": [1, ["x"], {}], "m": {"a": {"b": []}}});
    let given = json!({"n": {"N": "-01.2500E1"}, "ss": {"SS": ["b", "a"]}, "ns": {"NS": ["10", "9.0"]}, "bs": {"BS": ["/w==", "AA=="]}});
    let shown = json!({"n": {"N": "-12.5"}, "ss": {"SS": ["a", "b"]}, "ns": {"NS": ["9", "10"]}, "bs": {"BS": ["AA==", "/w=="]}});
    server.put(merged(same.clone(), given));
    assert_eq!(server.get(json!({"pk": "é"})), merged(same, shown));
    assert_eq!(server.ok("GetItem", json!({"Key": {"pk": "other"}})), json!({}));
}

#[test]
fn two_spellings_of_a_number_are_one_key() {
    let server = Server::with_table("pk:N sk:N", json!({}));
    server.put(json!({"pk": {"N": "1.0"}, "sk": {"N": "-0"}, "v": "first"}));
    server.put(json!({"pk": {"N": "10e-1"}, "sk": {"N": "0.00"}, "v": "second"}));
    assert_eq!(server.all("Scan", json!({})), [json!({"pk": 1, "sk": 0, "v": "second"})]);
}

#[test]
fn a_table_answers_to_its_arn() {
    let server = Server::simple();
    server.ok("PutItem", json!({"TableName": ARN, "Item": {"pk": "a"}}));
    assert_eq!(server.get(json!({"pk": "a"})), json!({"pk": "a"}));
    let elsewhere = json!({"TableName": ARN.replace("us-east-1", "eu-west-1"), "Key": {"pk": "a"}});
    server.refuses("GetItem", elsewhere, "ResourceNotFoundException");
}

#[test]
fn return_values_show_what_was_asked_for() {
    let old = json!({"pk": "a", "kept": 0, "gone": 1, "m": {"x": 1, "y": 2}});
    let new = json!({"pk": "a", "kept": 0, "added": 9, "m": {"x": 9, "y": 2}});
    let update = json!({"UpdateExpression": "SET m.x = :v, added = :v REMOVE gone", "ExpressionAttributeValues": {":v": 9}});
    for (operation, asked, expected) in [
        ("PutItem", "NONE", Value::Null),
        ("PutItem", "ALL_OLD", old.clone()),
        ("DeleteItem", "ALL_OLD", old.clone()),
        ("UpdateItem", "NONE", Value::Null),
        ("UpdateItem", "ALL_OLD", old.clone()),
        ("UpdateItem", "ALL_NEW", new),
        ("UpdateItem", "UPDATED_OLD", json!({"gone": 1, "m": {"x": 1}})),
        ("UpdateItem", "UPDATED_NEW", json!({"added": 9, "m": {"x": 9}})),
    ] {
        let server = Server::simple();
        assert_eq!(server.ok("PutItem", json!({"Item": old, "ReturnValues": "ALL_OLD"})), json!({}));
        let body = json!({"Key": {"pk": "a"}, "Item": {"pk": "a"}, "ReturnValues": asked});
        let body = if operation == "UpdateItem" { merged(body, update.clone()) } else { body };
        assert_eq!(server.ok(operation, body)["Attributes"], expected, "{operation} {asked}");
    }
}

#[test]
fn updated_new_reads_each_path_as_written_from_the_new_item() {
    for (expression, expected) in [
        ("SET l[1] = :v", json!({"l": [9]})),
        ("REMOVE l[0]", json!({"l": ["b"]})),
        ("REMOVE l[3]", Value::Null),
        ("REMOVE l[0] SET l[1] = :v", json!({"l": [9, "c"]})),
        ("SET l[4] = :v", json!({"l": [9]})),
        ("SET l[10] = :v", Value::Null),
        ("REMOVE l[3].m[0]", json!({"l": [{"m": [2]}]})),
    ] {
        let server = Server::simple();
        server.put(json!({"pk": "a", "l": ["a", "b", "c", {"m": [1, 2, 3]}]}));
        let update = using(&json!({":v": 9}), json!({"UpdateExpression": expression}));
        let body = merged(json!({"Key": {"pk": "a"}, "ReturnValues": "UPDATED_NEW"}), update);
        assert_eq!(server.ok("UpdateItem", body)["Attributes"], expected, "{expression}");
    }
}

#[test]
fn a_failed_condition_changes_nothing_and_can_show_the_item() {
    let (server, item) = (Server::simple(), json!({"pk": "a", "v": 1}));
    server.put(item.clone());
    for operation in ["PutItem", "UpdateItem", "DeleteItem"] {
        for (asked, shown) in [("NONE", &Value::Null), ("ALL_OLD", &item)] {
            let body = json!({
                "Key": {"pk": "a"},
                "Item": {"pk": "a"},
                "ConditionExpression": "attribute_not_exists(pk)",
                "ReturnValuesOnConditionCheckFailure": asked,
            });
            assert_eq!(&server.refuses(operation, body, FAILED)["Item"], shown);
        }
    }
    assert_eq!((server.get(json!({"pk": "a"})), server.events()), (item, json!(["INSERT"])));
}

#[test]
fn a_projection_picks_parts_and_closes_up_lists() {
    let server = Server::simple();
    server.put(json!({"pk": "a", "a.b": 1, "l": [0, {"x": 1, "y": 2}, 2], "m": {"x": 1, "y": {"z": 2}}}));
    for (expression, expected) in [
        ("pk, absent", json!({"pk": "a"})),
        ("l[2], l[0], l[7]", json!({"l": [0, 2]})),
        ("l[1].y, m.y.z", json!({"l": [{"y": 2}], "m": {"y": {"z": 2}}})),
        ("m.absent, l.x, pk[0]", json!({})),
    ] {
        let answer = server.ok("GetItem", json!({"Key": {"pk": "a"}, "ProjectionExpression": expression}));
        assert_eq!(answer["Item"], expected, "{expression}");
    }
    let dotted =
        json!({"Key": {"pk": "a"}, "ProjectionExpression": "#n", "ExpressionAttributeNames": {"#n": "a.b"}});
    assert_eq!(server.ok("GetItem", dotted)["Item"], json!({"a.b": 1}));
}

#[test]
fn an_item_may_have_exactly_400_kb() {
    let server = Server::simple();
    let item = |size_bytes: usize| json!({"pk": "a", "v": "x".repeat(size_bytes - "pkav".len())});
    server.put(item(409_600));
    server.refuses(
        "PutItem",
        json!({"Item": item(409_601)}),
        "Item size has exceeded the maximum allowed size",
    );
    let grow = json!({"Key": {"pk": "a"}, "UpdateExpression": "SET w = pk"});
    server.refuses("UpdateItem", grow, "Item size to update has exceeded the maximum allowed size");
}

#[test]
fn the_most_wordy_items_fit_in_one_change_record() {
    let server = Server::simple();
    for version in [1, 2] {
        server.put(json!({"pk": "a", "v": version, "l": vec![""; 409_590]}));
    }
    assert_eq!(server.events(), json!(["INSERT", "MODIFY"]));

    let numbers = json!(vec![json!({"N": "1e125"}); 30_000]);
    let update = json!({"Key": {"pk": "b"}, "UpdateExpression": "SET l = :l", "ExpressionAttributeValues": {":l": numbers}});
    server.refuses("UpdateItem", update, "Tailrace does not support an item of more than 4000000 bytes");
    server.refuses("PutItem", json!({"Item": {"pk": "b", "l": numbers}}), "more than 4000000 bytes of JSON");
}

#[test]
fn the_longest_keys_work_in_a_table_and_its_index() {
    let more = json!({
        "AttributeDefinitions": attributes("pk:S sk:S gp:S gs:S"),
        "GlobalSecondaryIndexes": [index("global", "gp gs", "ALL")],
    });
    let server = Server::with_table("pk:S sk:S", more);
    let (partition, sort) = ("\0".repeat(2048), "\0".repeat(1024));
    let item = json!({"pk": partition, "sk": sort, "gp": partition, "gs": sort});
    server.put(item.clone());
    assert_eq!(server.all("Scan", json!({"IndexName": "global", "Limit": 1})), [item]);
}

#[test]
fn a_bad_request_is_refused_with_its_reason() {
    let server = Server::with_table("pk:S sk:B", json!({}));
    let key = json!({"pk": "a", "sk": {"B": "AA=="}});
    let with = |more: Value| json!({"Item": merged(key.clone(), more)});
    let deep = (0..32).fold(json!(1), |inner, _| json!([inner]));
    for (operation, body, expected) in [
        ("PutItem", json!({"Item": {"pk": "a"}}), "were invalid: Missing the key sk in the item"),
        ("PutItem", with(json!({"pk": 1})), "were invalid: Type mismatch for key pk expected: S actual: N"),
        ("PutItem", with(json!({"pk": ""})), "cannot contain an empty string value. Key: pk"),
        ("PutItem", with(json!({"sk": {"B": ""}})), "cannot contain an empty binary value. Key: sk"),
        ("PutItem", with(json!({"pk": "x".repeat(2049)})), "Size of hashkey has exceeded"),
        ("PutItem", with(json!({"sk": {"B": "A".repeat(1368)}})), "size of all range keys has exceeded"),
        ("PutItem", with(json!({"": 1})), "Empty attribute name"),
        ("PutItem", with(json!({"v": deep})), "Nesting Levels have exceeded supported limits"),
        ("PutItem", with(json!({"v": {"N": "1".repeat(39)}})), "more than 38 significant digits"),
        ("PutItem", with(json!({"v": {"N": "1e126"}})), "Number overflow"),
        ("PutItem", with(json!({"v": {"N": "1e-131"}})), "Number underflow"),
        ("PutItem", with(json!({"v": {"NS": []}})), "may not be empty"),
        ("PutItem", with(json!({"v": {"B": "?"}})), "SerializationException"),
        ("PutItem", with(json!({"v": {"N": 1}})), "SerializationException"),
        ("PutItem", json!({"Item": key, "ReturnValues": "ALL_NEW"}), "can only be ALL_OLD or NONE"),
        ("PutItem", json!({"Item": key, "ReturnValues": "all"}), "Value 'all' at 'returnValues' failed"),
        ("PutItem", json!({"TableName": null}), "1 validation error detected: Value null at 'tableName'"),
        ("PutItem", json!({"ReturnValues": "all"}), "2 validation errors detected: Value 'all' at"),
        ("GetItem", json!({"Key": {"pk": "a"}}), "The provided key element does not match the schema"),
        ("GetItem", json!({"Key": {"pk": "a", "sk": "b"}}), "does not match the schema"),
        ("DeleteItem", json!({"Key": with(json!({"v": 1}))["Item"]}), "does not match the schema"),
        (
            "UpdateItem",
            json!({"Key": key, "UpdateExpression": "REMOVE sk"}),
            "Cannot update attribute sk. This",
        ),
        (
            "GetItem",
            json!({"TableName": "absent", "Key": key}),
            "NotFoundException: Requested resource not found",
        ),
        (
            "GetItem",
            json!({"TableName": "ab", "Key": key}),
            "1 validation error detected: Value 'ab' at 'tableName' failed to satisfy constraint: Member must \
             have length greater than or equal to 3",
        ),
    ] {
        server.refuses(operation, body, expected);
    }
    for body in ["", "[]", "{", r#"{"TableName": 5}"#] {
        assert!(describe(&send(&server.0.env(), "PutItem", body).unwrap_err()).starts_with("Serialization"));
    }
    assert_eq!(server.events(), json!([]));
}

#[test]
fn consumed_capacity_follows_the_size_of_the_item() {
    let more = json!({
        "AttributeDefinitions": attributes("pk:S g:S"),
        "GlobalSecondaryIndexes": [index("global", "g", "KEYS_ONLY")],
    });
    let server = Server::with_table("pk:S", more);
    let put =
        json!({"Item": {"pk": "a", "g": "g", "v": "x".repeat(5000)}, "ReturnConsumedCapacity": "INDEXES"});
    let expected = json!({
        "TableName": TABLE,
        "CapacityUnits": 6.0,
        "Table": {"CapacityUnits": 5.0},
        "GlobalSecondaryIndexes": {"global": {"CapacityUnits": 1.0}},
    });
    assert_eq!(server.ok("PutItem", put)["ConsumedCapacity"], expected);
    for (consistent, units) in [(false, 1.0), (true, 2.0)] {
        let get =
            json!({"Key": {"pk": "a"}, "ConsistentRead": consistent, "ReturnConsumedCapacity": "TOTAL"});
        assert_eq!(
            server.ok("GetItem", get)["ConsumedCapacity"],
            json!({"TableName": TABLE, "CapacityUnits": units})
        );
    }
}
