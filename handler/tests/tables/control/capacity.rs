//! Billing modes, and provisioned, maximum and warm throughput.

use serde_json::{Value, json};

use crate::client::*;
use crate::definitions::throughput;

fn provisioned(units: i64) -> Value {
    json!({"BillingMode": "PROVISIONED", "ProvisionedThroughput": throughput(units)})
}

fn maximum(read: i64) -> Value {
    json!({"OnDemandThroughput": {"MaxReadRequestUnits": read}})
}

fn warm(write: i64) -> Value {
    json!({"WarmThroughput": {"WriteUnitsPerSecond": write}})
}

fn with_index(capacity: Value) -> Value {
    json!({"GlobalSecondaryIndexes": [merged(index("global", "pk", "ALL"), capacity)]})
}

fn of_index(capacity: Value) -> Value {
    json!({"GlobalSecondaryIndexUpdates": [{"Update": merged(json!({"IndexName": "global"}), capacity)}]})
}

#[test]
fn billing_switches_both_ways_for_a_table_and_its_index() {
    let server = Server::with_table("pk:S", merged(maximum(9), with_index(maximum(9))));
    server.refuses(
        "UpdateTable",
        provisioned(5),
        "ProvisionedThroughput must be specified for index: global",
    );
    for (body, expected) in [
        (merged(provisioned(5), of_index(provisioned(7))), json!(["PROVISIONED", 5, 7])),
        (json!({"ProvisionedThroughput": throughput(6)}), json!(["PROVISIONED", 6, 7])),
        (json!({"BillingMode": "PAY_PER_REQUEST"}), json!(["PAY_PER_REQUEST", 0, 0])),
        (json!({"BillingMode": "PAY_PER_REQUEST"}), json!(["PAY_PER_REQUEST", 0, 0])),
    ] {
        let table = server.ok("UpdateTable", body)["TableDescription"].take();
        let units = |of: &Value| of["ProvisionedThroughput"]["ReadCapacityUnits"].clone();
        let mode = &table["BillingModeSummary"]["BillingMode"];
        assert_eq!(json!([mode, units(&table), units(&table["GlobalSecondaryIndexes"][0])]), expected);
        assert!(!table.to_string().contains("OnDemandThroughput"), "{table}");
    }
}

#[test]
fn each_maximum_is_set_and_lifted_by_itself() {
    let server = Server::with_table("pk:S", maximum(9));
    for (given, expected) in [
        (json!({"MaxWriteRequestUnits": 4}), json!({"MaxReadRequestUnits": 9, "MaxWriteRequestUnits": 4})),
        (json!({"MaxReadRequestUnits": -1}), json!({"MaxWriteRequestUnits": 4})),
        (json!({"MaxWriteRequestUnits": -1}), Value::Null),
    ] {
        server.ok("UpdateTable", json!({"OnDemandThroughput": given}));
        assert_eq!(server.describe()["OnDemandThroughput"], expected);
    }
}

#[test]
fn warm_throughput_is_the_most_that_was_ever_provisioned_or_asked_for() {
    let server = Server::with_table("pk:S", merged(provisioned(5), with_index(provisioned(2))));
    for (body, expected) in [
        (provisioned(8), [[8, 8], [2, 2]]),
        (merged(provisioned(3), of_index(provisioned(4))), [[8, 8], [4, 4]]),
        (warm(5000), [[8, 5000], [4, 4]]),
        (of_index(warm(6)), [[8, 5000], [4, 6]]),
        (json!({"BillingMode": "PAY_PER_REQUEST"}), [[12_000, 5000], [12_000, 4000]]),
        (merged(provisioned(1), of_index(provisioned(1))), [[12_000, 5000], [12_000, 4000]]),
    ] {
        server.ok("UpdateTable", body);
        let table = server.describe();
        let expected = expected
            .map(|[read, write]| json!({"ReadUnitsPerSecond": read, "WriteUnitsPerSecond": write, "Status": "ACTIVE"}));
        assert_eq!(
            [&table, &table["GlobalSecondaryIndexes"][0]].map(|of| of["WarmThroughput"].clone()),
            expected
        );
    }
}

#[test]
fn a_new_table_s_capacity_must_suit_its_billing_mode() {
    let server = Server::empty();
    for (more, expected) in [
        (
            maximum(0),
            "Requested MaxReadRequestUnits for OnDemandThroughput for table is outside of valid range",
        ),
        (with_index(maximum(-1)), "for OnDemandThroughput for index global is outside of valid range"),
        (warm(3999), "WriteUnitsPerSecond for WarmThroughput for table is lower than initial throughput"),
        (with_index(warm(0)), "for WarmThroughput for index global is lower than initial throughput"),
        (with_index(provisioned(1)), "ProvisionedThroughput should not be specified for index: global"),
        (
            merged(provisioned(5), with_index(json!({}))),
            "ProvisionedThroughput is not specified for index: global",
        ),
        (merged(provisioned(5), warm(4)), "is lower than WriteCapacityUnits of ProvisionedThroughput"),
        (merged(provisioned(5), maximum(9)), "cannot be specified when the table BillingMode is PROVISIONED"),
        (provisioned(1_000_000_000_001), "Given value 1000000000001 for ReadCapacityUnits is out of bounds"),
    ] {
        server.refuses("CreateTable", definition("pk:S", more), expected);
    }
}

#[test]
fn an_update_must_change_the_capacity_and_suit_the_billing_mode() {
    let by_units = Server::with_table("pk:S", merged(provisioned(5), with_index(provisioned(7))));
    let by_request = Server::with_table("pk:S", with_index(json!({})));
    let units = |units| json!({"ProvisionedThroughput": throughput(units)});
    for (server, body, expected) in [
        (
            &by_units,
            units(5),
            "The provisioned throughput for the table will not change. The requested value equals the current \
             value. Current ReadCapacityUnits provisioned for the table: 5. Requested ReadCapacityUnits: 5.",
        ),
        (&by_units, provisioned(5), "for the table will not change"),
        (&by_units, merged(units(6), of_index(units(7))), "for the index global will not change"),
        (
            &by_units,
            json!({"BillingMode": "PROVISIONED"}),
            "must be specified when BillingMode is PROVISIONED",
        ),
        (&by_units, maximum(9), "cannot be specified when the table BillingMode is PROVISIONED"),
        (&by_units, warm(4), "decreasing WarmThroughput is not supported"),
        (&by_request, of_index(warm(3999)), "for index global is lower than current WarmThroughput"),
        (&by_request, maximum(-2), "outside of valid range"),
        (&by_request, units(5), "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when"),
        (&by_request, of_index(units(5)), "The only Updates for index: global"),
        (&by_request, of_index(json!({})), "The only Updates for index: global"),
        (&by_request, json!({"WarmThroughput": {}}), "At least one of"),
    ] {
        let before = server.describe();
        server.refuses("UpdateTable", body, expected);
        assert_eq!(server.describe(), before);
    }
}
