//! The settings that are only kept and echoed: encryption, point-in-time recovery and contributor insights.

use serde_json::{Value, json};

use crate::client::*;

const KMS: &str = "arn:aws:kms:us-east-1:000000000000";

fn sse(specification: Value) -> Value {
    json!({"SSESpecification": specification})
}

fn key(id: &str) -> Value {
    sse(json!({"Enabled": true, "SSEType": "KMS", "KMSMasterKeyId": id}))
}

#[test]
fn the_key_that_a_table_names_is_described_by_its_arn() {
    let described = |arn: &str| json!({"Status": "ENABLED", "SSEType": "KMS", "KMSMasterKeyArn": arn});
    let foreign = "arn:aws:kms:eu-west-2:111111111111:key/abc";
    let server = Server::with_table("pk:S", key(foreign));
    assert_eq!(server.describe()["SSEDescription"], described(foreign));
    server.refuses("UpdateTable", key(foreign), "Table is already encrypted with given KMSMasterKeyId");
    for (body, expected) in [
        (key("1234"), described(&format!("{KMS}:key/1234"))),
        (key("alias/mine"), described(&format!("{KMS}:alias/mine"))),
        (sse(json!({"Enabled": true})), described(&format!("{KMS}:alias/aws/dynamodb"))),
        (sse(json!({"SSEType": "KMS"})), described(&format!("{KMS}:alias/aws/dynamodb"))),
        (sse(json!({"Enabled": false})), Value::Null),
    ] {
        server.ok("UpdateTable", body);
        assert_eq!(server.describe()["SSEDescription"], expected);
    }
    server.refuses("UpdateTable", sse(json!({})), "Table is already encrypted by default");
}

#[test]
fn a_faulty_specification_of_encryption_is_refused() {
    let server = Server::simple();
    for (body, expected) in [
        (key(""), "Value '' at 'sSESpecification.kMSMasterKeyId' failed"),
        (sse(json!({"Enabled": true, "SSEType": "AES256"})), "SSEType AES256 is not supported"),
        (sse(json!({"Enabled": true, "KMSMasterKeyId": "k"})), "SSEType KMS is required if KMSMasterKeyId"),
        (
            sse(json!({"Enabled": false, "SSEType": "KMS"})),
            "SSEType can not be specified if Enabled is false",
        ),
        (sse(json!({"Enabled": false, "KMSMasterKeyId": "k"})), "KMSMasterKeyId can not be specified"),
    ] {
        server.refuses("UpdateTable", body.clone(), expected);
        server.refuses("CreateTable", definition("pk:S", body), expected);
    }
}

fn recovery(enabled: bool, days: Option<u32>) -> Value {
    json!({"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": enabled, "RecoveryPeriodInDays": days}})
}

#[test]
fn point_in_time_recovery_is_echoed_with_its_period() {
    let server = Server::simple();
    let answer = |recovery: Value| {
        json!({"ContinuousBackupsDescription": {
            "ContinuousBackupsStatus": "ENABLED", "PointInTimeRecoveryDescription": recovery,
        }})
    };
    let enabled = |days: u32, [earliest, latest]: [u64; 2]| {
        answer(json!({
            "PointInTimeRecoveryStatus": "ENABLED", "RecoveryPeriodInDays": days,
            "EarliestRestorableDateTime": (NOW_SECS + earliest) as f64,
            "LatestRestorableDateTime": (NOW_SECS + latest) as f64,
        }))
    };
    let disabled = answer(json!({"PointInTimeRecoveryStatus": "DISABLED"}));
    assert_eq!(server.ok("DescribeContinuousBackups", json!({})), disabled);
    assert_eq!(server.ok("UpdateContinuousBackups", recovery(true, None)), enabled(35, [0, 0]));
    server.pass(3 * DAY_MS);
    let day = DAY_MS / 1000;
    for (body, expected) in [
        (recovery(true, Some(7)), enabled(7, [0, 3 * day - 300])),
        (recovery(true, Some(1)), enabled(1, [2 * day, 3 * day - 300])),
        (recovery(false, None), disabled),
        (recovery(true, None), enabled(35, [3 * day, 3 * day])),
    ] {
        assert_eq!(server.ok("UpdateContinuousBackups", body), expected);
        assert_eq!(server.ok("DescribeContinuousBackups", json!({"TableName": ARN})), expected);
    }
    for (body, expected) in [
        (json!({}), "Value null at 'pointInTimeRecoverySpecification'"),
        (recovery(true, Some(0)), "greater than or equal to 1"),
        (recovery(true, Some(36)), "less than or equal to 35"),
        (recovery(false, Some(7)), "Cannot specify RecoveryPeriodInDays when disabling"),
        (
            merged(recovery(true, None), json!({"TableName": "absent"})),
            "TableNotFoundException: Table not found",
        ),
    ] {
        server.refuses("UpdateContinuousBackups", body, expected);
    }
}

#[test]
fn contributor_insights_are_echoed_for_a_table_and_for_each_global_index() {
    let indexes = json!({
        "GlobalSecondaryIndexes": [index("global", "sk", "ALL")],
        "LocalSecondaryIndexes": [index("local", "pk sk", "ALL")],
    });
    let server = Server::with_table("pk:S sk:S", indexes);
    let on_index = json!({"IndexName": "global"});
    let never = json!({"TableName": TABLE, "ContributorInsightsStatus": "DISABLED"});
    for (action, mode, expected) in [
        ("ENABLE", Some("THROTTLED_KEYS"), ["ENABLED", "THROTTLED_KEYS"]),
        ("ENABLE", None, ["ENABLED", "ACCESSED_AND_THROTTLED_KEYS"]),
        ("DISABLE", None, ["DISABLED", "ACCESSED_AND_THROTTLED_KEYS"]),
    ] {
        let body = json!({"ContributorInsightsAction": action, "ContributorInsightsMode": mode});
        let summary = json!({
            "TableName": TABLE, "IndexName": "global",
            "ContributorInsightsStatus": expected[0], "ContributorInsightsMode": expected[1],
        });
        assert_eq!(server.ok("UpdateContributorInsights", merged(body, on_index.clone())), summary);
        let listed = server.ok("ListContributorInsights", json!({}))["ContributorInsightsSummaries"].take();
        assert_eq!(listed, if action == "ENABLE" { json!([summary]) } else { json!([]) });
        let dated = merged(summary, json!({"LastUpdateDateTime": NOW_SECS as f64}));
        assert_eq!(server.ok("DescribeContributorInsights", on_index.clone()), dated);
        assert_eq!(server.ok("DescribeContributorInsights", json!({})), never);
    }
    let expected =
        "ResourceNotFoundException: Requested resource not found: Index: local not found for table";
    server.refuses("DescribeContributorInsights", json!({"IndexName": "local"}), expected);
    server.refuses("UpdateContributorInsights", json!({}), "Value null at 'contributorInsightsAction'");
    server.refuses("ListContributorInsights", json!({"TableName": "absent"}), "ResourceNotFoundException");
    server.refuses("ListContributorInsights", json!({"NextToken": "x"}), "Invalid NextToken");
}

#[test]
fn contributor_insights_are_listed_once_each_in_pages_of_any_size() {
    let server = Server::empty();
    let indexes = json!([index("second", "pk", "ALL"), index("first", "pk", "ALL")]);
    let mut expected = Vec::new();
    for number in 0..210 {
        let name = format!("table{number:03}");
        server.ok(
            "CreateTable",
            definition("pk:S", json!({"TableName": name, "GlobalSecondaryIndexes": indexes})),
        );
        for index in
            [None, Some("first"), Some("second")].into_iter().filter(|_| [0, 99, 209].contains(&number))
        {
            let body = json!({"TableName": name, "IndexName": index, "ContributorInsightsAction": "ENABLE"});
            expected.push(server.ok("UpdateContributorInsights", body));
        }
    }
    for limit in [1, 2, 100] {
        let (mut listed, mut token) = (Vec::new(), Value::Null);
        loop {
            let body = json!({"TableName": null, "MaxResults": limit, "NextToken": token});
            let mut page = server.ok("ListContributorInsights", body);
            let summaries = page["ContributorInsightsSummaries"].as_array_mut().unwrap();
            assert!(summaries.len() <= limit);
            listed.append(summaries);
            token = page["NextToken"].take();
            if token.is_null() {
                break;
            }
        }
        assert_eq!(listed, expected);
    }
}
