//! `INSERT`, `UPDATE` and `DELETE`, each alone.

use super::*;

const KEY: &str = "WHERE pk = 'a' AND sk = 1";

#[test]
fn a_statement_leaves_the_same_items_and_records_as_its_operation() {
    let (by_statement, by_operation, key) = (server(), server(), json!({"pk": "a", "sk": 1}));
    let values = json!({":1": 1, ":x": "x", ":l": [1], ":ab": {"SS": ["a", "b"]}, ":a": {"SS": ["a"]}});
    let update = |expression: &str| using(&values, json!({"Key": key, "UpdateExpression": expression}));
    let new =
        json!({"pk": "d", "sk": -1, "g": "it's", "l": [null, {"t": false}], "ns": {"NS": ["1.5", "2"]}});
    for (text, operation, body) in [
        (
            "INSERT INTO things VALUE {'pk': 'd', 'sk': (-1), 'g': 'it''s', 'l': (NULL, {'t': false}), 'ns': <<2, 1.50>>}".into(),
            "PutItem",
            json!({ "Item": new }),
        ),
        (format!("UPDATE things SET n = n + 1, g = 'x' REMOVE v {KEY}"), "UpdateItem", update("SET n = n + :1, g = :x REMOVE v")),
        (format!("UPDATE things SET g = 'x' {KEY}"), "UpdateItem", update("SET g = :x")),
        (format!("UPDATE things SET n = n -1 - (1 + 1) {KEY}"), "UpdateItem", update("SET n = (n - :1) - (:1 + :1)")),
        (
            format!("UPDATE things SET l = list_append(if_not_exists(l, [1]), [1]) SET ss = SET_ADD(ss, <<'a', 'b'>>) {KEY}"),
            "UpdateItem",
            update("SET l = list_append(if_not_exists(l, :l), :l) ADD ss :ab"),
        ),
        (
            format!("FROM things {KEY} SET ss = set_delete(ss, <<'a'>>), l[5] = 'x' REMOVE l[0], r"),
            "UpdateItem",
            update("DELETE ss :a SET l[5] = :x REMOVE l[0], r"),
        ),
        (format!("DELETE FROM things {KEY} AND n = 8;"), "DeleteItem", json!({ "Key": key })),
        (format!("DELETE FROM things {KEY} AND n = 8;"), "DeleteItem", json!({ "Key": key })),
    ] {
        assert_eq!(by_statement.ok("ExecuteStatement", statement(&text)), json!({"Items": []}));
        by_operation.ok(operation, body);
        let state = |server: &Server| {
            let scans = [Value::Null, json!("by-g"), json!("by_r")].map(|name| server.all("Scan", json!({ "IndexName": name })));
            (scans, server.events(), pluck(&server.records(), "dynamodb"))
        };
        assert_eq!(state(&by_statement), state(&by_operation), "{text}");
    }
    assert_eq!(by_statement.records().len(), 12 + 6);
}

#[test]
fn parameters_stand_for_whole_values_in_order_and_are_never_read_as_text() {
    let (server, hostile) = (server(), "x' OR pk = 'a' -- ?");
    let text = "INSERT INTO things VALUE {'pk': ?, 'q': '?', 'sk': ?, 'b': ?}";
    server.ok("ExecuteStatement", json!({"Statement": text, "Parameters": [hostile, 7, [{"B": "AQ=="}]]}));
    let found =
        server.pages(json!({"Statement": "SELECT * FROM things WHERE pk = ?", "Parameters": [hostile]}));
    assert_eq!(found, [[json!({"pk": hostile, "q": "?", "sk": 7, "b": [{"B": "AQ=="}]})]]);
    for (parameters, expected) in [
        (json!(["a", 1]), "Number of parameters in request and statement don't match."),
        (json!([]), "at 'parameters' failed to satisfy constraint"),
        (json!(["a", 9, {"N": "x"}]), "cannot be converted to a numeric value"),
    ] {
        server.refuses("ExecuteStatement", json!({"Statement": text, "Parameters": parameters}), expected);
    }
}

#[test]
fn returning_shows_what_was_asked_for() {
    let new = json!({"pk": "a", "sk": 1, "g": "odd", "r": "r4a", "n": 0});
    for (text, expected) in [
        (format!("UPDATE things SET n = 0 REMOVE v {KEY} RETURNING ALL OLD *"), vec![item("a", 1)]),
        (format!("UPDATE things SET n = 0 REMOVE v {KEY} returning all new *"), vec![new]),
        (
            format!("UPDATE things SET n = 0 REMOVE v {KEY} RETURNING MODIFIED OLD *"),
            vec![json!({"n": 10, "v": "x"})],
        ),
        (format!("UPDATE things SET n = 0 REMOVE v {KEY} RETURNING MODIFIED NEW *"), vec![json!({"n": 0})]),
        (format!("UPDATE things REMOVE v {KEY} RETURNING MODIFIED NEW *"), vec![]),
        (format!("DELETE FROM things {KEY} RETURNING ALL OLD *"), vec![item("a", 1)]),
        ("DELETE FROM things WHERE pk = 'a' AND sk = 9 RETURNING ALL OLD *".into(), vec![]),
    ] {
        assert_eq!(server().run(&text), expected, "{text}");
    }
}

#[test]
fn a_write_that_is_refused_changes_nothing() {
    let server = server();
    let no_key = "Where clause does not contain a mandatory equality on all key attributes";
    for (text, expected) in [
        (
            "INSERT INTO things VALUE {'pk': 'a', 'sk': 1}",
            "DuplicateItemException: Duplicate primary key exists in table",
        ),
        ("INSERT INTO things VALUE {'pk': 'z'}", "Missing the key sk in the item"),
        ("INSERT INTO things VALUE {'pk': 'z', 'sk': 1, 'g': 1}", "Type mismatch for Index Key g"),
        ("UPDATE things SET n = 0 WHERE pk = 'a' AND sk = 9", FAILED),
        ("UPDATE things SET n = 0 WHERE pk = 'a' AND sk = 9 AND pk IS MISSING", FAILED),
        ("UPDATE things SET n = 0 WHERE pk = 'a' AND sk = 1 AND (n = 1 OR n = 2)", FAILED),
        ("DELETE FROM things WHERE n = 1 AND sk = 1 AND pk = 'a'", FAILED),
        ("DELETE FROM things", no_key),
        ("DELETE FROM things WHERE pk = 'a'", no_key),
        ("DELETE FROM things WHERE pk = 'a' AND sk = 1 OR n = 10", no_key),
        ("UPDATE things SET n = 0 WHERE pk = 'a' AND sk > 3", no_key),
        ("DELETE FROM things WHERE pk = 'a' AND sk = 1 AND sk = 2", "Multiple conditions on same key sk"),
        (
            "DELETE FROM things WHERE pk = 'a' AND sk = '1'",
            "should match its data type in table's schema: Key sk",
        ),
        ("UPDATE things SET sk = 9 WHERE pk = 'a' AND sk = 1", "Cannot update attribute sk"),
        ("UPDATE things SET n = v + 1 WHERE pk = 'a' AND sk = 1", "has an incorrect data type"),
        (
            "EXISTS(SELECT * FROM things WHERE pk = 'a' AND sk = 1 AND n = 10)",
            "can only be used in ExecuteTransaction",
        ),
    ] {
        server.refuses("ExecuteStatement", statement(text), expected);
    }
    let failing = json!({"Statement": format!("DELETE FROM things {KEY} AND n = 0"), "ReturnValuesOnConditionCheckFailure": "ALL_OLD"});
    assert_eq!(server.refuses("ExecuteStatement", failing, FAILED)["Item"], item("a", 1));
    assert_eq!(server.records().len(), 12);
}
