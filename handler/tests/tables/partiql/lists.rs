//! BatchExecuteStatement and ExecuteTransaction.

use super::*;

fn listed(member: &str, texts: &[&str]) -> Value {
    json!({member: texts.iter().copied().map(statement).collect::<Value>()})
}

/// Each response's error code, or null.
fn codes(answer: &Value) -> Value {
    answer["Responses"].as_array().unwrap().iter().map(|response| response["Error"]["Code"].clone()).collect()
}

const READ: &str = "SELECT n FROM things WHERE pk = 'a' AND sk = 1";
const READ_MISSING: &str = "SELECT * FROM things WHERE pk = 'a' AND sk = 9";
const ADD: &str = "UPDATE things SET n = n + 1 WHERE pk = 'a' AND sk = 1";

#[test]
fn each_statement_of_a_batch_has_its_own_outcome() {
    let server = server();
    let mut body = listed(
        "Statements",
        &[
            &format!("{ADD} RETURNING MODIFIED NEW *"),
            "INSERT INTO things VALUE {'pk': 'a', 'sk': 2}",
            "DELETE FROM things WHERE pk = 'a' AND sk = 3 AND n = 0",
            "DELETE FROM others WHERE pk = 'a'",
            "DELET",
            "DELETE FROM things WHERE pk = 'a' AND sk = 4",
        ],
    );
    body["Statements"][2]["ReturnValuesOnConditionCheckFailure"] = "ALL_OLD".into();
    let answer = server.ok("BatchExecuteStatement", body);
    let expected =
        json!([null, "DuplicateItem", "ConditionalCheckFailed", "ResourceNotFound", "ValidationError", null]);
    assert_eq!(codes(&answer), expected);
    assert_eq!(answer["Responses"][0], json!({"Item": {"n": 11}, "TableName": TABLE}));
    assert_eq!(answer["Responses"][2]["Error"]["Item"], item("a", 3));
    assert_eq!(server.records().len(), 12 + 2);

    let partial = [
        "things WHERE pk = 'b'",
        "things WHERE pk = 'b' AND sk = 1 AND n = 10",
        "things.by_r WHERE pk = 'b' AND sk = 1",
    ];
    let [one, two, three] = partial.map(|rest| format!("SELECT * FROM {rest}"));
    let answer =
        server.ok("BatchExecuteStatement", listed("Statements", &[READ, READ_MISSING, &one, &two, &three]));
    assert_eq!(codes(&answer), json!([null, null, "ValidationError", "ValidationError", "ValidationError"]));
    assert_eq!([0, 1].map(|at| &answer["Responses"][at]["Item"]), [&json!({"n": 11}), &Value::Null]);
}

#[test]
fn a_batch_hands_back_the_statements_that_its_answer_has_no_room_for() {
    let server = Server::simple();
    // Small as the service measures it, and a megabyte as JSON.
    let wordy = vec![json!({"N": "1e125"}); 8000];
    (0..25).for_each(|key| server.put(json!({"pk": key.to_string(), "v": wordy})));
    let texts: Value = (0..25)
        .map(|key| statement(&format!("DELETE FROM things WHERE pk = '{key}' RETURNING ALL OLD *")))
        .collect();
    let codes = codes(&server.ok("BatchExecuteStatement", json!({ "Statements": texts })));
    assert_eq!(
        (&codes[15], &codes[16], &codes[24]),
        (&Value::Null, &json!("ThrottlingError"), &json!("ThrottlingError"))
    );
    assert_eq!(server.all("Scan", json!({"ProjectionExpression": "pk"})).len(), 9);
}

#[test]
fn a_transaction_reads_or_writes_all_or_nothing() {
    let server = server();
    let exists = |n| format!("EXISTS(SELECT * FROM things WHERE pk = 'b' AND sk = 1 AND n = {n})");
    let insert = |sk| format!("INSERT INTO things VALUE {{'pk': 'c', 'sk': {sk}}}");
    for (texts, expected) in [
        ([ADD, &exists(0), &insert(1)], "[None, ConditionalCheckFailed, DuplicateItem]"),
        ([ADD, "DELETE FROM others WHERE pk = 'a'", &insert(9)], "[None, ResourceNotFound, None]"),
        (
            [ADD, "DELETE FROM things", "DELETE FROM things WHERE pk = 1 AND sk = 1"],
            "[None, ValidationError, ValidationError]",
        ),
        (
            [READ, READ_MISSING, "SELECT * FROM things WHERE pk = 1 AND sk = 1"],
            "[None, None, ValidationError]",
        ),
    ] {
        let error = server.refuses(
            "ExecuteTransaction",
            listed("TransactStatements", &texts),
            "TransactionCanceledException",
        );
        assert!(describe(&error).ends_with(expected), "{error}");
    }
    assert_eq!(server.records().len(), 12);

    let with_token =
        |texts: &[&str]| merged(listed("TransactStatements", texts), json!({"ClientRequestToken": "once"}));
    for _ in 0..2 {
        assert_eq!(
            server.ok("ExecuteTransaction", with_token(&[ADD, &exists(10), &insert(9)])),
            json!({"Responses": []})
        );
    }
    server.refuses("ExecuteTransaction", with_token(&[ADD]), "IdempotentParameterMismatchException");
    assert_eq!(server.records().len(), 12 + 2);
    let answer = server.ok("ExecuteTransaction", listed("TransactStatements", &[READ_MISSING, READ]));
    assert_eq!(answer, json!({"Responses": [{}, {"Item": {"n": 11}}]}));
}

#[test]
fn a_faulty_list_is_refused_whole() {
    let server = server();
    let (batch, transaction) =
        (("BatchExecuteStatement", "Statements"), ("ExecuteTransaction", "TransactStatements"));
    for ((operation, member), texts, expected) in [
        (batch, &[][..], "Value '[]' at 'statements' failed"),
        (batch, &[ADD; 26], "less than or equal to 25"),
        (batch, &[ADD, ""], "at 'statements.2.member.statement' failed"),
        (batch, &[ADD, READ_MISSING], "Read and write requests together in the same batch is not supported."),
        (batch, &[ADD, ADD], "Provided list of item keys contains duplicates"),
        (transaction, &[], "Value '[]' at 'transactStatements' failed"),
        (transaction, &[ADD; 101], "less than or equal to 100"),
        (transaction, &[ADD, READ_MISSING], "does not support both read and write operations"),
        (transaction, &[ADD, ADD], "cannot include multiple operations on one item"),
        (
            transaction,
            &[ADD, "DELET"],
            "Validation failed in TransactStatements[1]: Statement wasn't well formed",
        ),
        (transaction, &[&format!("{ADD} RETURNING ALL NEW *")], "[0]: RETURNING clause is not supported"),
        (
            transaction,
            &[READ, "SELECT * FROM things WHERE pk = 'b'"],
            "[1]: Select statements within ExecuteTransaction must",
        ),
        (transaction, &["SELECT * FROM things.by_r"], "Reads on indices are not supported"),
        (
            transaction,
            &[ADD, &format!("EXISTS({READ_MISSING})")],
            "[1]: EXISTS() must contain a single item read with",
        ),
    ] {
        server.refuses(operation, listed(member, texts), expected);
    }
    assert_eq!(server.records().len(), 12);
}
