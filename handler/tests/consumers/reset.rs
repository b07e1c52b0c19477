//! Going back to the init file.

use serde_json::{Value, json};

use crate::client::{HOUR_MS, MAPPINGS, Server, TABLE, class, definition, merged};

#[test]
fn a_reset_leaves_the_init_file_and_nothing_else() {
    let server = Server::new();
    let items = json!([{"k": {"S": "seed"}}]);
    let file = json!({
        "basins": [{"name": "my-basin", "streams": [{"name": "kept"}]}],
        "tables": [merged(definition("seeded"), json!({"Items": items}))],
    });
    assert_eq!(server.post("/_tailrace/apply", file.clone())["created"], 3);
    assert_eq!(server.post("/_tailrace/apply", file), json!({"created": 0, "updated": 0, "unchanged": 3}));
    server.post("/_tailrace/apply", json!({"basins": [{"name": "later-basin"}]}));
    server.ok("PutItem", json!({"TableName": "seeded", "Item": {"k": {"S": "later"}}}));
    server.post("/v1/streams/kept/records", json!({"records": [{"body": "x".repeat(5000)}]}));
    server.map(json!({}));
    server.cut("split");
    let iterator = server.iterator(&server.shards()[0], "LATEST", json!({}));
    server.post("/_tailrace/faults", json!({"operation": "Scan", "fault": "throttle"}));
    let started_ms = server.post("/_tailrace/clock", json!({"advance_ms": 0}));
    server.post("/_tailrace/clock", json!({"advance_ms": HOUR_MS}));

    for _ in 0..2 {
        assert_eq!(server.post("/_tailrace/reset", Value::Null)["created"], 3);
        let get = |path| server.http("GET", path, Value::Null).1;
        assert_eq!(server.ok("ListTables", json!({}))["TableNames"], json!(["seeded"]));
        assert_eq!(server.ok("Scan", json!({"TableName": "seeded"}))["Items"], items);
        assert_eq!(get("/v1/streams/kept/records/tail")["tail"]["seq_num"], 0);
        assert_eq!(get("/v1/basins?prefix=later")["basins"], json!([]));
        assert_eq!(get(MAPPINGS)["EventSourceMappings"], json!([]));
        assert_eq!(server.post("/_tailrace/clock", json!({"advance_ms": 0})), started_ms);
        assert_eq!(server.post("/_tailrace/verify", json!({}))["problems"], json!([]));
        // A table of the same name, made in the same millisecond, is still another table.
        server.create(TABLE);
        assert_eq!(class(&server.call("GetRecords", iterator.clone())), "ResourceNotFoundException");
    }
}

#[test]
fn a_file_with_a_faulty_table_changes_nothing_and_is_not_kept() {
    let server = Server::new();
    let faulty = merged(definition("seeded"), json!({"Items": [{"other": {"S": "no key"}}]}));
    let (status, refusal) = server.http(
        "POST",
        "/_tailrace/apply",
        json!({"basins": [{"name": "my-basin"}], "tables": [faulty]}),
    );
    assert!(status == 422 && refusal["message"].as_str().unwrap().contains("seeded"), "{refusal}");
    assert_eq!(server.http("GET", "/v1/basins?prefix=my", Value::Null).1["basins"], json!([]));
    assert_eq!(server.post("/_tailrace/reset", Value::Null)["created"], 0);
    server.post("/_tailrace/apply", json!({"basins": [{"name": "my-basin"}]}));
    server.post("/_tailrace/apply?initial", json!({}));
    assert_eq!(server.post("/_tailrace/reset", Value::Null)["created"], 0);
}
