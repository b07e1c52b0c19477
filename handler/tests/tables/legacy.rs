//! The parameters that came before expressions, and the calls with which the Kinesis Client Library keeps leases.

use serde_json::{Value, json};

use crate::client::*;

fn item() -> Value {
    json!({"pk": "a", "sk": 1, "n": 10, "s": "hello", "ss": {"SS": ["x", "y"]}, "l": [1], "a.b": 1})
}

fn server() -> Server {
    let server = Server::with_table("pk:S sk:N", json!({}));
    server.put(item());
    server
}

fn test(operator: &str, values: Value) -> Value {
    json!({"ComparisonOperator": operator, "AttributeValueList": values})
}

fn keyed(more: Value) -> Value {
    merged(json!({"Key": {"pk": "a", "sk": 1}}), more)
}

#[test]
fn each_comparison_operator_serves_in_expected_and_in_filters() {
    let server = server();
    for (operator, name, holding, failing) in [
        ("EQ", "a.b", json!([1]), json!(["1"])),
        ("NE", "n", json!([9]), json!([10])),
        ("LT", "n", json!([11]), json!([10])),
        ("LE", "n", json!([10]), json!([9])),
        ("GT", "n", json!([9]), json!([10])),
        ("GE", "n", json!([10]), json!([11])),
        ("IN", "n", json!([1, 10]), json!([1, 2])),
        ("BETWEEN", "n", json!([9, 10]), json!([1, 9])),
        ("BEGINS_WITH", "s", json!(["he"]), json!(["el"])),
        ("CONTAINS", "ss", json!(["x"]), json!(["z"])),
        ("NOT_CONTAINS", "s", json!(["z"]), json!(["el"])),
    ] {
        for (values, holds) in [(holding, true), (failing, false)] {
            let tests = json!({name: test(operator, values)});
            assert_eq!(server.ok("Scan", json!({"ScanFilter": tests}))["Count"], u8::from(holds), "{tests}");
            let outcome = server.call("UpdateItem", keyed(json!({"Expected": tests})));
            assert_eq!(outcome.err().as_ref().map(describe), (!holds).then(|| FAILED.into()), "{tests}");
        }
    }
}

#[test]
fn expected_tests_presence_and_joins_its_tests() {
    let server = server();
    for (tests, joined_by, holds) in [
        (json!({"n": {"Value": 10}, "absent": {"Exists": false}}), Value::Null, true),
        (json!({"n": {"Value": 10, "Exists": true}, "s": {"Exists": false}}), json!("AND"), false),
        (json!({"n": {"Value": 10}, "s": {"Exists": false}}), json!("OR"), true),
        (
            json!({"n": {"ComparisonOperator": "NOT_NULL"}, "absent": {"ComparisonOperator": "NULL"}}),
            Value::Null,
            true,
        ),
        (json!({"absent": {"ComparisonOperator": "NE", "Value": 1}}), Value::Null, true),
        (json!({"absent": test("NOT_CONTAINS", json!(["x"]))}), Value::Null, false),
    ] {
        let body = json!({"Item": item(), "Expected": tests, "ConditionalOperator": joined_by});
        assert_eq!(
            server.call("PutItem", body).err().as_ref().map(describe),
            (!holds).then(|| FAILED.into()),
            "{tests}"
        );
    }
}

#[test]
fn attribute_updates_put_add_and_delete() {
    let updates = json!({
        "v": {"Value": "new"},
        "n": {"Action": "ADD", "Value": -3},
        "l": {"Action": "ADD", "Value": [2]},
        "ss": {"Action": "DELETE", "Value": {"SS": ["x"]}},
        "s": {"Action": "DELETE"},
        "a.b": {"Action": "PUT", "Value": 2},
    });
    let answer =
        server().ok("UpdateItem", keyed(json!({"AttributeUpdates": updates, "ReturnValues": "ALL_NEW"})));
    let expected =
        json!({"pk": "a", "sk": 1, "v": "new", "n": 7, "l": [1, 2], "ss": {"SS": ["y"]}, "a.b": 2});
    assert_eq!(answer["Attributes"], expected);
}

#[test]
fn key_conditions_go_with_legacy_filters_and_with_expressions() {
    let server = server();
    (2..5).for_each(|sk| server.put(json!({"pk": "a", "sk": sk, "n": sk})));
    let key = json!({"KeyConditions": {"pk": test("EQ", json!(["a"])), "sk": test("LE", json!([3]))}});
    for more in [
        json!({"QueryFilter": {"n": test("GT", json!([2]))}, "AttributesToGet": ["n"]}),
        json!({"FilterExpression": "n > :2", "ProjectionExpression": "n", "ExpressionAttributeValues": {":2": 2}}),
    ] {
        assert_eq!(server.all("Query", merged(key.clone(), more)), [json!({"n": 10}), json!({"n": 3})]);
    }
    let both =
        merged(key, json!({"KeyConditionExpression": "pk = :a", "ExpressionAttributeValues": {":a": "a"}}));
    server.refuses(
        "Query",
        both,
        "Non-expression parameters: {KeyConditions} Expression parameters: {KeyConditionExpression}",
    );
}

#[test]
fn a_faulty_legacy_parameter_is_refused_with_its_reason() {
    let server = server();
    let expecting = |test: Value| json!({"Expected": {"n": test}});
    let updating = |update: Value| json!({"AttributeUpdates": {"n": update}});
    for (more, expected) in [
        (expecting(json!({"Exists": true})), "Value must be provided when Exists is true for Attribute: n"),
        (expecting(json!({"Exists": false, "Value": 1})), "Value cannot be used when Exists is false"),
        (expecting(json!({"AttributeValueList": [1]})), "can only be used with a ComparisonOperator"),
        (
            expecting(test("LIKE", json!([1]))),
            "Value 'LIKE' at 'expected.n.member.comparisonOperator' failed",
        ),
        (expecting(test("EQ", json!([1, 2]))), "Invalid number of argument(s) for the EQ ComparisonOperator"),
        (expecting(test("LT", json!([true]))), "ComparisonOperator LT is not valid for BOOL"),
        (expecting(test("IN", json!([1, "1"]))), "must be of same type"),
        (expecting(test("BETWEEN", json!([2, 1]))), "lower bound is greater than the upper bound"),
        (
            updating(json!({"Action": "PUT"})),
            "Only DELETE action is allowed when no attribute value is specified",
        ),
        (updating(json!({"Action": "ADD", "Value": "x"})), "ADD action is not supported for the type S"),
        (updating(json!({"Action": "DELETE", "Value": 1})), "DELETE action with value is not supported"),
        (json!({"AttributeUpdates": {"sk": {"Value": 2}}}), "Cannot update attribute sk"),
        (
            json!({"Expected": {}, "UpdateExpression": "REMOVE n"}),
            "Can not use both expression and non-expression",
        ),
    ] {
        server.refuses("UpdateItem", keyed(more), expected);
    }
    server.refuses(
        "GetItem",
        keyed(json!({"AttributesToGet": ["n", "n"]})),
        "Duplicate value in attribute name: n",
    );
}

#[test]
fn a_lease_is_created_taken_renewed_found_by_its_owner_and_given_up() {
    let server = Server::with_table("leaseKey:S", json!({"StreamSpecification": null}));
    let lease = json!({"leaseKey": "shard", "leaseCounter": 0, "checkpoint": "TRIM_HORIZON"});
    let create = json!({"Item": lease, "Expected": {"leaseKey": {"Exists": false}}});
    server.ok("PutItem", create.clone());
    server.refuses("PutItem", create, FAILED);

    let change = |counter: u32, owner: Value| {
        json!({
            "Key": {"leaseKey": "shard"},
            "Expected": {"leaseCounter": {"Value": counter}},
            "AttributeUpdates": {"leaseCounter": {"Action": "ADD", "Value": 1}, "leaseOwner": owner},
            "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
        })
    };
    server.ok("UpdateItem", change(0, json!({"Action": "PUT", "Value": "first"})));
    let lost = server.refuses("UpdateItem", change(0, json!({"Action": "PUT", "Value": "second"})), FAILED);
    assert_eq!(lost["Item"]["leaseOwner"], "first");

    let add_index = json!({
        "AttributeDefinitions": attributes("leaseOwner:S leaseKey:S"),
        "GlobalSecondaryIndexUpdates": [{"Create": index("LeaseOwnerToLeaseKeyIndex", "leaseOwner leaseKey", "KEYS_ONLY")}],
    });
    server.ok("UpdateTable", add_index);
    server.ok("UpdateItem", change(1, json!({"Action": "PUT", "Value": "first"})));
    server.sweep();
    let owned = json!({
        "IndexName": "LeaseOwnerToLeaseKeyIndex",
        "KeyConditionExpression": "leaseOwner = :owner",
        "ExpressionAttributeValues": {":owner": "first"},
    });
    assert_eq!(server.all("Query", owned.clone()), [json!({"leaseKey": "shard", "leaseOwner": "first"})]);

    server.ok("UpdateItem", change(2, json!({"Action": "DELETE"})));
    assert_eq!(server.ok("Query", owned)["Count"], 0);
    assert_eq!(
        server.all("Scan", json!({"ConsistentRead": true})),
        [merged(lease, json!({"leaseCounter": 3}))]
    );
}
