//! Update expressions: what they make of an item, and what is refused.

use serde_json::{Value, json};

use crate::client::*;

fn item() -> Value {
    json!({"pk": "a", "n": 10, "s": "x", "l": [0, 1, 2], "m": {"n": 1}, "ss": {"SS": ["a", "b"]}})
}

fn update(expression: &str) -> Value {
    let values = json!({
        ":1": 1, ":s": "s", ":l": [9], ":tenth": {"N": "0.1"}, ":nines": {"N": "9".repeat(38)},
        ":ab": {"SS": ["a", "b"]}, ":bc": {"SS": ["b", "c"]}, ":ns": {"NS": ["1"]},
        ":deep": (0..31).fold(json!(1), |inner, _| json!([inner])),
    });
    using(&values, json!({"Key": {"pk": "a"}, "UpdateExpression": expression, "ReturnValues": "ALL_NEW"}))
}

#[test]
fn each_action_changes_what_it_names() {
    // Null stands for an attribute that is gone.
    for (expression, changes) in [
        ("SET v = :s, m.v = :1", json!({"v": "s", "m": {"n": 1, "v": 1}})),
        ("set n = s, s = n", json!({"n": "x", "s": 10})),
        ("SET n = n + :tenth, v = :1 - n", json!({"n": {"N": "10.1"}, "v": -9})),
        ("SET n = :nines + :1", json!({"n": {"N": format!("1{}", "0".repeat(38))}})),
        ("SET n = if_not_exists(n, :1), v = if_not_exists(v, :1) + m.n", json!({"v": 2})),
        (
            "SET l = list_append(:l, l), v = list_append(if_not_exists(v, :l), :l)",
            json!({"l": [9, 0, 1, 2], "v": [9, 9]}),
        ),
        ("SET l[1] = :s, l[9] = :1, l[5] = :s", json!({"l": [0, "s", 2, "s", 1]})),
        ("REMOVE s, m.n, absent, m.absent, l[7]", json!({"s": null, "m": {}})),
        ("REMOVE l[0], l[2]", json!({"l": [1]})),
        ("REMOVE l[0] SET l[1] = :s", json!({"l": ["s", 2]})),
        ("ADD n :1, v :tenth, m.n :1", json!({"n": 11, "v": {"N": "0.1"}, "m": {"n": 2}})),
        ("ADD ss :bc, v :ns", json!({"ss": {"SS": ["a", "b", "c"]}, "v": {"NS": ["1"]}})),
        ("DELETE ss :bc, absent :bc", json!({"ss": {"SS": ["a"]}})),
        ("DELETE ss :ab ADD n :1 REMOVE s SET v = s", json!({"ss": null, "n": 11, "s": null, "v": "x"})),
    ] {
        let server = Server::simple();
        server.put(item());
        let mut expected = merged(item(), changes);
        expected.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(server.ok("UpdateItem", update(expression))["Attributes"], expected, "{expression}");
        assert_eq!(server.get(json!({"pk": "a"})), expected, "{expression}");
    }
}

#[test]
fn a_missing_item_is_created_unless_the_update_only_takes_away() {
    for (body, expected) in [
        (json!({"Key": {"pk": "a"}}), json!({"pk": "a"})),
        (update("ADD n :1 REMOVE s"), json!({"pk": "a", "n": 1})),
        (update("REMOVE s"), Value::Null),
        (update("REMOVE address.zip, l[2]"), Value::Null),
        (update("DELETE ss :ab"), Value::Null),
        (update("DELETE m.ss :ab"), Value::Null),
    ] {
        let server = Server::simple();
        server.ok("UpdateItem", body);
        assert_eq!(server.events(), if expected.is_null() { json!([]) } else { json!(["INSERT"]) });
        assert_eq!(server.get(json!({"pk": "a"})), expected);
    }
}

#[test]
fn a_faulty_update_is_refused_and_changes_nothing() {
    let server = Server::simple();
    server.put(item());
    for (expression, expected) in [
        ("n = :1", r#"Invalid UpdateExpression: Syntax error; token: "n""#),
        ("SET n = n + :1 + :1", r#"Syntax error; token: "+""#),
        ("ADD n m.n", "Syntax error"),
        ("SET n = :1 SET s = :s", r#"The "SET" section can only be used once"#),
        (
            "SET m = :1 REMOVE m.n",
            "paths overlap with each other; must remove or rewrite one of these paths; path one: [m], path two: [m, n]",
        ),
        ("REMOVE m[0], m.n", "Two document paths conflict"),
        ("REMOVE m.a.b, s, m[3], m.z, l, m[1].c", "path one: [m, a, b], path two: [m, [3]]"),
        ("SET n = size(s)", "The function is not allowed in an update expression; function: size"),
        ("SET n = if_not_exists(:1, n)", "requires a document path"),
        ("SET n = n + :s", "operator or function: +, operand type: S"),
        ("SET l = list_append(l, :1)", "operator or function: list_append, operand type: N"),
        ("ADD l :l", "operator: ADD, operand type: LIST"),
        ("DELETE n :1", "operator: DELETE, operand type: NUMBER"),
        ("SET pk = :s", "Cannot update attribute pk. This attribute is part of the key"),
        ("SET v = :1, n = absent", "refers to an attribute that does not exist in the item"),
        ("SET n = s + :1", "An operand in the update expression has an incorrect data type"),
        ("ADD ss :ns", "has an incorrect data type"),
        ("DELETE s :ab", "has an incorrect data type"),
        ("SET absent.x = :1", "The document path provided in the update expression is invalid for update"),
        ("REMOVE s[0]", "invalid for update"),
        ("ADD n :nines", "more than 38 significant digits"),
        ("SET m.v = :deep", "Nesting Levels have exceeded supported limits"),
    ] {
        server.refuses("UpdateItem", update(expression), expected);
    }
    assert_eq!(server.get(json!({"pk": "a"})), item());
}
