//! Tables themselves: creating, describing, updating, listing, tagging and deleting them.

use handler::limits::USAGE_SETTLE_MS;
use serde_json::{Value, json};

use crate::client::*;

fn throughput(units: u32) -> Value {
    json!({"ReadCapacityUnits": units, "WriteCapacityUnits": units})
}

#[test]
fn a_description_echoes_the_definition_and_counts_the_items() {
    let echoed = json!({
        "AttributeDefinitions": attributes("pk:S sk:N g:B"),
        "KeySchema": key_schema("pk sk"),
        "OnDemandThroughput": {"MaxReadRequestUnits": 9},
        "DeletionProtectionEnabled": true,
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "KEYS_ONLY"},
    });
    let global = index("global", "g", "x");
    let more = json!({"GlobalSecondaryIndexes": [global], "TableClass": "STANDARD_INFREQUENT_ACCESS"});
    let server = Server::with_table("pk:S", merged(echoed.clone(), more));
    server.put(json!({"pk": "a", "sk": 1, "g": {"B": "AA=="}, "y": "four"}));
    server.put(json!({"pk": "a", "sk": 2}));

    let unset = merged(throughput(0), json!({"NumberOfDecreasesToday": 0}));
    let described = server.describe();
    let added = json!({
        "TableName": TABLE, "TableArn": ARN, "TableId": described["TableId"], "TableStatus": "ACTIVE",
        "CreationDateTime": NOW_SECS as f64, "ItemCount": 2, "TableSizeBytes": 21, "ProvisionedThroughput": unset,
        "BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST", "LastUpdateToPayPerRequestDateTime": NOW_SECS as f64},
        "TableClassSummary": {"TableClass": "STANDARD_INFREQUENT_ACCESS"},
        "LatestStreamLabel": "2026-10-23T14:00:00.000",
        "LatestStreamArn": format!("{ARN}/stream/2026-10-23T14:00:00.000"),
        "GlobalSecondaryIndexes": [merged(global, json!({
            "IndexArn": format!("{ARN}/index/global"), "IndexStatus": "ACTIVE", "ItemCount": 1, "IndexSizeBytes": 9,
            "ProvisionedThroughput": unset,
        }))],
    });
    assert_eq!(described, merged(echoed, added));
}

#[test]
fn an_update_of_one_maximum_keeps_the_other() {
    let server = Server::with_table("pk:S", json!({"OnDemandThroughput": {"MaxReadRequestUnits": 9}}));
    server.ok("UpdateTable", json!({"OnDemandThroughput": {"MaxWriteRequestUnits": -1}}));
    let both = json!({"MaxReadRequestUnits": 9, "MaxWriteRequestUnits": -1});
    assert_eq!(server.describe()["OnDemandThroughput"], both);
}

#[test]
fn a_faulty_definition_is_refused_with_its_reason() {
    let server = Server::simple();
    let global = |indexes: Value| json!({"GlobalSecondaryIndexes": indexes});
    let stream = |specification: Value| json!({"StreamSpecification": specification});
    for (more, expected) in [
        (json!({}), "ResourceInUseException: Table already exists: things"),
        (json!({"OnDemandThroughput": {"MaxReadRequestUnits": -50}}), "greater than or equal to 1"),
        (json!({"WarmThroughput": {"WriteUnitsPerSecond": 0}}), "greater than or equal to 1"),
        (json!({"TableName": "a b"}), "regular expression pattern: [a-zA-Z0-9_.-]+"),
        (json!({"TableName": "s2.basin.stream"}), "reserved for S2 streams"),
        (json!({"KeySchema": key_schema("other")}), "not defined in AttributeDefinitions. Keys: [other]"),
        (json!({"KeySchema": key_schema("pk pk")}), "have the same name"),
        (json!({"KeySchema": [{"AttributeName": "pk", "KeyType": "RANGE"}]}), "is not a HASH key type"),
        (json!({"AttributeDefinitions": attributes("pk:BOOL")}), "satisfy enum value set: [B, N, S]"),
        (json!({"AttributeDefinitions": attributes("pk:S spare:S")}), "does not exactly match number of"),
        (json!({"BillingMode": null}), "must both be specified when BillingMode is PROVISIONED"),
        (
            json!({"ProvisionedThroughput": throughput(1)}),
            "can be specified when BillingMode is PAY_PER_REQUEST",
        ),
        (global(json!([])), "List of GlobalSecondaryIndexes is empty"),
        (global(json!(vec![index("twin", "pk", "ALL"); 2])), "Duplicate index name: twin"),
        (
            global((0..21).map(|n| index(&format!("index{n}"), "pk", "ALL")).collect()),
            "per-table limit of 20",
        ),
        (json!({"LocalSecondaryIndexes": [index("local", "pk", "ALL")]}), "does not have a range key"),
        (stream(json!({"StreamEnabled": true})), "with a stream enabled, UpdateViewType is required"),
        (stream(json!({"StreamEnabled": false, "StreamViewType": "KEYS_ONLY"})), "should not be specified"),
        (stream(json!({})), "1 validation error detected: Value null at 'streamSpecification.streamEnabled'"),
    ] {
        server.refuses("CreateTable", definition("pk:S", more), expected);
    }
}

#[test]
fn a_faulty_update_of_a_table_is_refused_with_its_reason() {
    let server = Server::simple();
    let before = server.describe();
    let stream =
        |on: bool, view: Value| json!({"StreamSpecification": {"StreamEnabled": on, "StreamViewType": view}});
    let disabling = |more: Value| merged(stream(false, Value::Null), more);
    let indexes = |updates: Value| json!({"GlobalSecondaryIndexUpdates": updates});
    let create = json!({"Create": index("late", "pk", "ALL")});
    for (body, expected) in [
        (json!({}), "At least one of ProvisionedThroughput"),
        (stream(true, Value::Null), "If stream is being enabled then UpdateViewType is required"),
        (stream(false, "KEYS_ONLY".into()), "If stream is being disabled, then UpdateViewType must not be"),
        (stream(true, "KEYS_ONLY".into()), "Table already has an enabled stream: TableName: things"),
        (
            disabling(json!({"BillingMode": "PAY_PER_REQUEST"})),
            "modify stream status while updating table IOPS",
        ),
        (
            disabling(indexes(json!([create]))),
            "You cannot create or delete index while changing stream status",
        ),
        (disabling(json!({"DeletionProtectionEnabled": true})), "must be the only operation in the request"),
        (
            disabling(json!({"TableName": "absent"})),
            "Exception: Requested resource not found: Table: absent not found",
        ),
        (json!({"BillingMode": "PROVISIONED"}), "must both be specified"),
        (indexes(json!([create, create])), "LimitExceededException"),
        (indexes(json!([{"Create": index("late", "g", "ALL")}])), "not defined in AttributeDefinitions"),
        (indexes(json!([{"Delete": {"IndexName": "absent"}}])), "ResourceNotFoundException"),
        (
            merged(indexes(json!([create])), json!({"AttributeDefinitions": attributes("pk:N")})),
            "Cannot change the type",
        ),
    ] {
        server.refuses("UpdateTable", body, expected);
    }
    assert_eq!(server.describe(), before);
}

#[test]
fn billing_switches_both_ways_for_a_table_and_its_index() {
    let server =
        Server::with_table("pk:S", json!({"GlobalSecondaryIndexes": [index("global", "pk", "ALL")]}));
    let provisioned = json!({"BillingMode": "PROVISIONED", "ProvisionedThroughput": throughput(5)});
    server.refuses(
        "UpdateTable",
        provisioned.clone(),
        "ProvisionedThroughput must be specified for index: global",
    );
    let of_index = json!([{"Update": {"IndexName": "global", "ProvisionedThroughput": throughput(7)}}]);
    for (body, expected) in [
        (merged(provisioned, json!({"GlobalSecondaryIndexUpdates": of_index})), json!(["PROVISIONED", 5, 7])),
        (json!({"ProvisionedThroughput": throughput(6)}), json!(["PROVISIONED", 6, 7])),
        (json!({"BillingMode": "PAY_PER_REQUEST"}), json!(["PAY_PER_REQUEST", 0, 0])),
    ] {
        let table = server.ok("UpdateTable", body)["TableDescription"].take();
        let units = |of: &Value| of["ProvisionedThroughput"]["ReadCapacityUnits"].clone();
        let mode = &table["BillingModeSummary"]["BillingMode"];
        assert_eq!(json!([mode, units(&table), units(&table["GlobalSecondaryIndexes"][0])]), expected);
    }
}

#[test]
fn tables_are_listed_in_pages_by_name() {
    let server = Server::empty();
    for name in ["bbb", "aaa.1", "aaa"] {
        server.ok("CreateTable", definition("pk:S", json!({"TableName": name})));
    }
    let first = json!({"TableNames": ["aaa", "aaa.1"], "LastEvaluatedTableName": "aaa.1"});
    assert_eq!(server.ok("ListTables", json!({"Limit": 2})), first);
    let rest = server.ok("ListTables", json!({"Limit": 2, "ExclusiveStartTableName": "aaa"}));
    assert_eq!(rest, json!({"TableNames": ["aaa.1", "bbb"]}));
}

#[test]
fn a_deleted_table_frees_its_name_at_once_and_its_space_later() {
    let more = json!({"GlobalSecondaryIndexes": [index("global", "pk", "ALL")], "StreamSpecification": null});
    let server = Server::with_table("pk:S", more.clone());
    let empty = server.stored();
    server.ok(
        "UpdateTimeToLive",
        json!({"TimeToLiveSpecification": {"Enabled": true, "AttributeName": "exp"}}),
    );
    (0..300).for_each(|key| server.put(json!({"pk": key.to_string(), "exp": NOW_SECS + 60})));

    server.ok("UpdateTable", json!({"DeletionProtectionEnabled": true}));
    server.refuses("DeleteTable", json!({}), "currently protected against deletion");
    server.ok("UpdateTable", json!({"DeletionProtectionEnabled": false}));
    assert_eq!(server.ok("DeleteTable", json!({}))["TableDescription"]["TableStatus"], "DELETING");
    server.refuses("DescribeTable", json!({}), "ResourceNotFoundException");

    server.ok("CreateTable", definition("pk:S", more));
    assert_eq!(server.ok("Scan", json!({}))["Count"], 0);
    server.sweep();
    server.pass(USAGE_SETTLE_MS);
    assert_eq!(server.stored(), empty);
}

#[test]
fn tags_are_added_replaced_and_removed() {
    let tag = |key: &str, value: &str| json!({"Key": key, "Value": value});
    let server = Server::with_table("pk:S", json!({"Tags": [tag("a", "1"), tag("b", "2")]}));
    server.ok("TagResource", json!({"ResourceArn": ARN, "Tags": [tag("b", ""), tag("c", "3")]}));
    server.ok("UntagResource", json!({"ResourceArn": ARN, "TagKeys": ["a", "absent"]}));
    let many: Value = (0..49).map(|key| tag(&key.to_string(), "")).collect();
    server.refuses("TagResource", json!({"ResourceArn": ARN, "Tags": many}), "limit of 50");
    assert_eq!(
        server.ok("ListTagsOfResource", json!({"ResourceArn": ARN})),
        json!({"Tags": [tag("b", ""), tag("c", "3")]})
    );
    server.refuses("ListTagsOfResource", json!({"ResourceArn": TABLE}), "Invalid TableArn");
    server.refuses(
        "ListTagsOfResource",
        json!({"ResourceArn": format!("{ARN}2")}),
        "ResourceNotFoundException",
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let server = Server::simple();
    for operation in
        ["ExecuteStatement", "CreateBackup", "CreateGlobalTable", "UpdateContinuousBackups", "ImportTable"]
    {
        let expected =
            format!("UnknownOperationException: Tailrace does not support the operation {operation}");
        server.refuses(operation, json!({}), &expected);
    }
    for (operation, members) in [
        ("CreateTable", "SSESpecification ResourcePolicy GlobalTableSourceArn VectorIndexes"),
        ("UpdateTable", "SSESpecification ReplicaUpdates MultiRegionConsistency VectorIndexUpdates"),
    ] {
        for member in members.split(' ') {
            let body = definition("pk:S", json!({member: {"Enabled": true}}));
            server.refuses(operation, body, &format!("Tailrace does not support {member}"));
        }
    }
    let composite = definition("pk:S", json!({"GlobalSecondaryIndexes": [index("global", "a b c", "ALL")]}));
    server.refuses("CreateTable", composite, "does not support index keys with several partition or sort");
    let on_index = json!({"ResourceArn": format!("{ARN}/index/global")});
    server.refuses("ListTagsOfResource", on_index, "does not support tags on streams or indexes");
}
