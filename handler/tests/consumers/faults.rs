//! Faults on demand.

use handler::Clock;
use serde_json::{Value, json};

use crate::client::{MAPPINGS, Server, TABLE, class, merged, numbers};

const FAULTS: &str = "/_tailrace/faults";

fn page_request(server: &Server) -> Value {
    server.iterator(&server.shards()[0], "TRIM_HORIZON", json!({}))
}

#[test]
fn a_fault_hits_so_many_calls_with_the_class_of_the_service_and_changes_nothing() {
    let server = Server::new();
    let put = json!({"TableName": TABLE, "Item": {"k": {"S": "a"}}});
    let start = json!({"StreamArn": server.arn, "ShardId": server.shards()[0]["ShardId"], "ShardIteratorType": "LATEST"});
    for (operation, body, fault, expected) in [
        ("GetRecords", page_request(&server), "throttle", "LimitExceededException"),
        ("GetRecords", page_request(&server), "expired_iterator", "ExpiredIteratorException"),
        ("GetRecords", page_request(&server), "trimmed", "TrimmedDataAccessException"),
        ("GetShardIterator", start.clone(), "trimmed", "TrimmedDataAccessException"),
        ("DescribeStream", start, "throttle", "ThrottlingException"),
        ("DescribeTable", put.clone(), "throttle", "ThrottlingException"),
        ("Scan", json!({"TableName": TABLE}), "internal_error", "InternalServerError"),
        ("PutItem", put, "throttle", "ProvisionedThroughputExceededException"),
    ] {
        server.post(FAULTS, json!({"operation": operation, "fault": fault, "times": 2, "table": TABLE}));
        for _ in 0..2 {
            assert_eq!(class(&server.call(operation, body.clone())), expected, "{operation} {fault}");
        }
        assert_eq!(server.ok("GetRecords", page_request(&server))["Records"], json!([]));
        server.ok(operation, body);
    }
    server.post(FAULTS, json!({"operation": "ListEventSourceMappings", "fault": "throttle"}));
    assert_eq!([0, 1].map(|_| server.http("GET", MAPPINGS, Value::Null).0), [429, 200]);
}

#[test]
fn a_fault_for_one_table_spares_the_others_and_finds_it_in_any_request() {
    let server = Server::new();
    server.create("others");
    let key = json!({"k": {"S": "a"}});
    let requests = |table: &str| {
        [
            (
                "GetItem",
                json!({"TableName": format!("arn:aws:dynamodb:us-east-1:000000000000:table/{table}"), "Key": key}),
            ),
            ("BatchGetItem", json!({"RequestItems": {table: {"Keys": [key]}}})),
            ("TransactWriteItems", json!({"TransactItems": [{"Delete": {"TableName": table, "Key": key}}]})),
        ]
    };
    for ((operation, spared), (_, hit)) in requests("others").into_iter().zip(requests(TABLE)) {
        server.post(FAULTS, json!({"operation": operation, "fault": "internal_error", "table": TABLE}));
        server.ok(operation, spared);
        assert_eq!(class(&server.call(operation, hit)), "InternalServerError", "{operation}");
    }
}

#[test]
fn an_empty_page_skips_nothing_and_does_not_end_a_closed_shard() {
    let server = Server::new();
    server.write(0..2);
    server.cut("roll");
    server.post(FAULTS, json!({"operation": "GetRecords", "fault": "empty_page"}));
    let empty = server.ok("GetRecords", page_request(&server));
    assert_eq!(empty["Records"], json!([]));
    assert_eq!(
        numbers(&server.ok("GetRecords", json!({"ShardIterator": empty["NextShardIterator"]}))["Records"]),
        [0, 1]
    );
}

#[test]
fn a_delayed_call_succeeds_late() {
    let server = Server::new();
    server.post(FAULTS, json!({"operation": "ListTables", "fault": "delay", "delay_ms": 50}));
    let started_ms = server.native.clock.monotonic_ms();
    assert_eq!(server.ok("ListTables", json!({}))["TableNames"], json!([TABLE]));
    assert!(server.native.clock.monotonic_ms() >= started_ms + 50);
}

#[test]
fn faults_are_listed_and_cleared_and_a_senseless_one_is_refused() {
    let server = Server::new();
    let fault = json!({"operation": "ListTables", "fault": "throttle", "times": 3});
    for (change, status) in [
        (json!({"operation": "ListTable"}), 422),
        (json!({"fault": "empty_page"}), 422),
        (json!({"fault": "delay"}), 422),
        (json!({"fault": "delay", "delay_ms": 60_001}), 422),
        (json!({"delay_ms": 1}), 422),
        (json!({"times": 0}), 422),
        (json!({"table": ""}), 422),
        (json!({"fault": "fire"}), 400),
        (json!({"count": 1}), 400),
        (json!({}), 200),
    ] {
        assert_eq!(server.http("POST", FAULTS, merged(fault.clone(), change.clone())).0, status, "{change}");
    }
    server.call("ListTables", json!({}));
    assert_eq!(
        server.http("GET", FAULTS, Value::Null).1,
        json!({"faults": [merged(fault.clone(), json!({"times": 2}))]})
    );
    (1..handler::limits::PENDING_FAULTS).for_each(|_| _ = server.post(FAULTS, fault.clone()));
    assert_eq!(server.http("POST", FAULTS, fault).0, 409);
    assert_eq!(server.http("DELETE", FAULTS, Value::Null).1, json!({"faults": []}));
    server.ok("ListTables", json!({}));
}
