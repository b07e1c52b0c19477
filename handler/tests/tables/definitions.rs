//! Tables themselves: creating, describing, updating, listing and deleting them.

use handler::limits::USAGE_SETTLE_MS;
use serde_json::{Value, json};

use crate::client::*;

pub fn throughput(units: i64) -> Value {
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
    let warm = json!({"ReadUnitsPerSecond": 12000, "WriteUnitsPerSecond": 4000, "Status": "ACTIVE"});
    let described = server.describe();
    let added = json!({
        "TableName": TABLE, "TableArn": ARN, "TableId": described["TableId"], "TableStatus": "ACTIVE",
        "CreationDateTime": NOW_SECS as f64, "ItemCount": 2, "TableSizeBytes": 21, "ProvisionedThroughput": unset,
        "BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST", "LastUpdateToPayPerRequestDateTime": NOW_SECS as f64},
        "TableClassSummary": {"TableClass": "STANDARD_INFREQUENT_ACCESS"}, "WarmThroughput": warm,
        "LatestStreamLabel": "2026-10-23T14:00:00.000",
        "LatestStreamArn": format!("{ARN}/stream/2026-10-23T14:00:00.000"),
        "GlobalSecondaryIndexes": [merged(global, json!({
            "IndexArn": format!("{ARN}/index/global"), "IndexStatus": "ACTIVE", "ItemCount": 1, "IndexSizeBytes": 9,
            "ProvisionedThroughput": unset, "WarmThroughput": warm,
        }))],
    });
    assert_eq!(described, merged(echoed, added));
}

#[test]
fn a_faulty_definition_is_refused_with_its_reason() {
    let server = Server::simple();
    let global = |indexes: Value| json!({"GlobalSecondaryIndexes": indexes});
    let including = |names: Value| {
        let projection = json!({"ProjectionType": "INCLUDE", "NonKeyAttributes": names});
        merged(index("global", "pk", "ALL"), json!({"Projection": projection}))
    };
    let stream = |specification: Value| json!({"StreamSpecification": specification});
    for (more, expected) in [
        (json!({}), "ResourceInUseException: Table already exists: things"),
        (json!({"TableName": null, "KeySchema": []}), "The parameter 'TableName' is required but was not"),
        (
            json!({"TableName": "ab", "KeySchema": []}),
            "1 validation error detected: Value 'ab' at 'tableName'",
        ),
        (json!({"TableName": "😀😀"}), "1 validation error detected"),
        (json!({"TableName": "😀".repeat(128)}), "less than or equal to 255; Value '😀"),
        (
            merged(
                global(json!([index("z", "pk", "ALL")])),
                json!({"LocalSecondaryIndexes": [index("a", "pk", "ALL")]}),
            ),
            "2 validation errors detected: Value 'z' at 'globalSecondaryIndexes.1.member.indexName'",
        ),
        (json!({"TableName": "a b"}), "regular expression pattern: [a-zA-Z0-9_.-]+"),
        (json!({"TableName": "s2.basin.stream"}), "reserved for S2 streams"),
        (json!({"KeySchema": key_schema("other")}), "not defined in AttributeDefinitions. Keys: [other]"),
        (json!({"KeySchema": key_schema("pk pk")}), "Some index key attribute have no definition"),
        (
            json!({"KeySchema": key_schema("pk pk"), "AttributeDefinitions": attributes("pk:S sk:S")}),
            "have the same name",
        ),
        (
            json!({"KeySchema": key_schema("a b c")}),
            "Value '[KeySchemaElement(attributeName=a, keyType=HASH), KeySchemaElement(attributeName=b, \
             keyType=RANGE), KeySchemaElement(attributeName=c, keyType=RANGE)]' at 'keySchema' failed to satisfy \
             constraint: Member must have length less than or equal to 2",
        ),
        (json!({"KeySchema": []}), "Value '[]' at 'keySchema' failed"),
        (json!({"AttributeDefinitions": attributes("pk:S pk:N")}), "Attribute Name is duplicated: pk"),
        (json!({"TableClass": "COLD"}), "Invalid table-class parameter provided"),
        (global(json!([including(json!(["a", "b", "a"]))])), "Duplicate element in NonKeyAttributes: a"),
        (global(json!([including(json!([]))])), "length greater than or equal to 1"),
        (
            merged(
                global(json!([including(Value::Null)])),
                json!({"AttributeDefinitions": attributes("pk:S z:S")}),
            ),
            "Some AttributeDefinitions are not used. AttributeDefinitions: [pk, z], keys used: [pk]",
        ),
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

/// A key such as `"a b / c"`: the roles change at each slash, starting with `HASH`.
fn listed(key: &str) -> Value {
    let groups = key.split('/').zip(["HASH", "RANGE"].into_iter().cycle());
    let element = |name, role| json!({"AttributeName": name, "KeyType": role});
    groups.flat_map(|(names, role)| names.split_whitespace().map(move |name| element(name, role))).collect()
}

#[test]
fn a_faulty_key_of_an_index_is_refused_in_the_service_s_words() {
    let server = Server::with_table("pk:S sk:S", json!({}));
    let defined = attributes("pk:S sk:S a:S b:S c:S d:S e:S f:S g:S");
    for (kind, key, expected) in [
        ("Global", "/ a", "The first KeySchemaElement is not a HASH key type"),
        ("Global", "a / b / c", "All HASH key attributes must precede RANGE key attributes"),
        ("Global", "a b c d e", "exceeds the maximum allowed number of HASH key attributes"),
        ("Global", "a / b c d e f", "exceeds the maximum allowed number of RANGE key attributes"),
        ("Global", "a b / a", "The KeySchema contains multiple key attributes with the same name"),
        ("Global", "a b c d / e f g pk sk", "keyType=RANGE)]' at 'keySchema' failed"),
        ("Global", "", ".keySchema' failed to satisfy constraint: Member must have length greater"),
        ("Local", "pk a", "The second KeySchemaElement is not a RANGE key type"),
        ("Local", "pk / a b", "at 'keySchema' failed to satisfy constraint: Member must have length less"),
    ] {
        let index = merged(index("faulty", "a", "ALL"), json!({"KeySchema": listed(key)}));
        let more = json!({"AttributeDefinitions": defined, format!("{kind}SecondaryIndexes"): [index]});
        server.refuses("CreateTable", definition("pk:S sk:S", more), expected);
        if kind == "Global" {
            let update =
                json!({"AttributeDefinitions": defined, "GlobalSecondaryIndexUpdates": [{"Create": index}]});
            server.refuses("UpdateTable", update, expected);
        }
    }
    for (key, expected) in [("pk", "does not have a range key for index"), ("sk pk", "same leading hash key")]
    {
        let more = json!({"LocalSecondaryIndexes": [index("local", key, "ALL")]});
        server.refuses("CreateTable", definition("pk:S sk:S", more), expected);
    }
}

#[test]
fn a_faulty_update_of_a_table_is_refused_with_its_reason() {
    let local = json!({"LocalSecondaryIndexes": [index("local", "pk sk", "ALL")]});
    let server = Server::with_table("pk:S sk:S", local);
    let before = server.describe();
    let stream =
        |on: bool, view: Value| json!({"StreamSpecification": {"StreamEnabled": on, "StreamViewType": view}});
    let indexes = |updates: Value| json!({"GlobalSecondaryIndexUpdates": updates, "AttributeDefinitions": attributes("pk:S")});
    let create = |name: &str, key: &str| json!({"Create": index(name, key, "ALL")});
    let delete = |name: &str| json!({"Delete": {"IndexName": name}});
    let defining = |attributes: Value| {
        merged(indexes(json!([create("late", "pk")])), json!({"AttributeDefinitions": attributes}))
    };
    for (body, expected) in [
        (json!({}), "At least one of ProvisionedThroughput"),
        (indexes(json!([])), "At least one of ProvisionedThroughput"),
        (json!({"TableName": null}), "The parameter 'TableName' is required"),
        (stream(true, Value::Null), "If stream is being enabled then UpdateViewType is required"),
        (stream(false, "KEYS_ONLY".into()), "If stream is being disabled, then UpdateViewType must not be"),
        (stream(true, "KEYS_ONLY".into()), "Table already has an enabled stream: TableName: things"),
        (
            json!({"TableName": "absent", "TableClass": "STANDARD"}),
            "Exception: Requested resource not found: Table: absent not found",
        ),
        (
            merged(indexes(json!([])), stream(false, Value::Null)),
            "List of GlobalSecondaryIndexUpdates is empty",
        ),
        (indexes(json!([{}])), "GlobalSecondaryIndexUpdate.Delete must not be null"),
        (
            indexes(json!([merged(create("one", "pk"), delete("two"))])),
            "Only one global secondary index action",
        ),
        (
            indexes(json!([delete("one"), create("one", "pk")])),
            "per index is allowed simultaneously. Index: one",
        ),
        (indexes(json!([create("one", "pk"), create("two", "pk")])), "LimitExceededException"),
        (indexes(json!([create("local", "pk")])), "Attempting to create an index which already exists"),
        (indexes(json!([create("late", "sk")])), "not defined in AttributeDefinitions. Keys: [sk]"),
        (indexes(json!([delete("absent")])), "ResourceNotFoundException"),
        (
            indexes(json!([delete("local")])),
            "Cannot delete an index that is not a GlobalSecondaryIndex: local",
        ),
        (defining(Value::Null), "AttributeDefinitions is not specified for index: late"),
        (defining(attributes("pk:N")), "Cannot change the type"),
    ] {
        server.refuses("UpdateTable", body, expected);
    }
    assert_eq!(server.describe(), before);
}

#[test]
fn an_update_may_combine_only_what_the_service_lets_it() {
    let server = Server::simple();
    let part = |name: &str| match name {
        "sse" => json!({"SSESpecification": {"Enabled": true}}),
        "class" => json!({"TableClass": "STANDARD"}),
        "protection" => json!({"DeletionProtectionEnabled": true}),
        "warm" => json!({"WarmThroughput": {"ReadUnitsPerSecond": 13000}}),
        "maximum" => json!({"OnDemandThroughput": {"MaxReadRequestUnits": 9}}),
        "stream" => json!({"StreamSpecification": {"StreamEnabled": false}}),
        "units" => json!({"ProvisionedThroughput": throughput(1)}),
        "billing" => json!({"BillingMode": "PAY_PER_REQUEST"}),
        _ => json!({
            "AttributeDefinitions": attributes("g:S"),
            "GlobalSecondaryIndexUpdates": [{"Create": index("late", "g", "ALL")}],
        }),
    };
    let request = |names: &str| names.split(' ').map(part).fold(json!({}), merged);
    for (names, expected) in [
        ("sse class protection", "Server-Side Encryption modification must be the only operation"),
        ("class protection", "TableClass modification must be the only operation"),
        ("protection warm", "DeletionProtection modification must be the only operation"),
        ("warm billing", "WarmThroughput must be the only operation"),
        ("warm index", "Create global secondary index cannot be specified when updating WarmThroughput"),
        ("maximum stream", "OnDemandThroughput can only be combined with BillingMode"),
        ("stream units", "You cannot modify stream status while updating table IOPS"),
        ("stream index", "You cannot create or delete index while changing stream status"),
        ("units index", "You cannot create or delete index while updating table IOPS"),
    ] {
        server.refuses("UpdateTable", request(names), expected);
    }
    for names in ["billing maximum", "billing stream", "billing index"] {
        server.ok("UpdateTable", request(names));
    }
}

#[test]
fn the_21st_global_index_exceeds_a_limit() {
    let twenty: Value = (0..20).map(|n| index(&format!("index{n}"), "pk", "ALL")).collect();
    let server = Server::with_table("pk:S", json!({"GlobalSecondaryIndexes": twenty}));
    let more = json!({
        "AttributeDefinitions": attributes("pk:S"),
        "GlobalSecondaryIndexUpdates": [{"Create": index("late", "pk", "ALL")}],
    });
    server.refuses("UpdateTable", more, "LimitExceededException: Subscriber limit exceeded");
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
fn what_is_not_supported_is_refused_by_name() {
    let server = Server::simple();
    for operation in
        ["CreateBackup", "RestoreTableToPointInTime", "CreateGlobalTable", "PutResourcePolicy", "ImportTable"]
    {
        let expected =
            format!("UnknownOperationException: Tailrace does not support the operation {operation}");
        server.refuses(operation, json!({}), &expected);
    }
    for (operation, members) in [
        ("CreateTable", "ResourcePolicy GlobalTableSourceArn VectorIndexes"),
        ("UpdateTable", "ReplicaUpdates MultiRegionConsistency VectorIndexUpdates"),
    ] {
        for member in members.split(' ') {
            let body = definition("pk:S", json!({member: {"Enabled": true}}));
            server.refuses(operation, body, &format!("Tailrace does not support {member}"));
        }
    }
}
