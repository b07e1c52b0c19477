//! The read-only calls about the account, and about what cannot exist here.

use serde_json::json;

use crate::client::*;

#[test]
fn what_cannot_exist_is_listed_as_empty() {
    let server = Server::simple();
    for (operation, expected) in [
        ("ListBackups", json!({"BackupSummaries": []})),
        ("ListBulkOperations", json!({"BulkOperationsSummaryList": []})),
        ("ListExports", json!({"ExportSummaries": []})),
        ("ListGlobalTables", json!({"GlobalTables": []})),
        ("ListImports", json!({"ImportSummaryList": []})),
        (
            "DescribeKinesisStreamingDestination",
            json!({"TableName": TABLE, "KinesisDataStreamDestinations": []}),
        ),
    ] {
        assert_eq!(server.ok(operation, json!({})), expected);
    }
}

#[test]
fn what_cannot_exist_is_not_found_and_a_faulty_request_is_still_refused() {
    let server = Server::simple();
    let stream = server.describe()["LatestStreamArn"].take();
    for (operation, body, expected) in [
        ("DescribeBackup", json!({"BackupArn": format!("{ARN}/backup/1")}), "BackupNotFoundException"),
        ("DescribeExport", json!({"ExportArn": format!("{ARN}/export/1")}), "ExportNotFoundException"),
        ("DescribeImport", json!({"ImportArn": format!("{ARN}/import/1")}), "ImportNotFoundException"),
        ("DescribeBulkOperation", json!({"BulkOperationArn": ARN}), "ResourceNotFoundException"),
        ("DescribeGlobalTable", json!({"GlobalTableName": TABLE}), "GlobalTableNotFoundException"),
        ("DescribeGlobalTableSettings", json!({"GlobalTableName": TABLE}), "GlobalTableNotFoundException"),
        ("DescribeTableReplicaAutoScaling", json!({}), "ResourceNotFoundException: Global table with name"),
        ("DescribeKinesisStreamingDestination", json!({"TableName": "absent"}), "ResourceNotFoundException"),
        ("GetResourcePolicy", json!({"ResourceArn": ARN}), "PolicyNotFoundException"),
        ("GetResourcePolicy", json!({"ResourceArn": stream}), "PolicyNotFoundException"),
        ("DescribeBackup", json!({"BackupArn": ""}), "Invalid Backup ARN"),
        ("DescribeGlobalTable", json!({}), "Value null at 'globalTableName'"),
        ("ListBackups", json!({"Limit": 0}), "Value '0' at 'limit'"),
        ("ListBackups", json!({"BackupType": "OLD"}), "Value 'OLD' at 'backupType'"),
        (
            "ListBackups",
            json!({"TimeRangeLowerBound": 2, "TimeRangeUpperBound": 1.5}),
            "Time range lower bound",
        ),
        ("ListExports", json!({"MaxResults": 26}), "Value '26' at 'maxResults'"),
        ("ListImports", json!({"NextToken": "00"}), "Provided nextToken is invalid"),
    ] {
        server.refuses(operation, body, expected);
    }
}

#[test]
fn the_limits_are_the_service_s_defaults() {
    let expected = json!({
        "AccountMaxReadCapacityUnits": 80_000, "AccountMaxWriteCapacityUnits": 80_000,
        "TableMaxReadCapacityUnits": 40_000, "TableMaxWriteCapacityUnits": 40_000,
    });
    assert_eq!(Server::empty().ok("DescribeLimits", json!({})), expected);
}
