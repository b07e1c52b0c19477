//! The operations that `X-Amz-Target` can name.

use super::streams;

/// All that DynamoDB has, so that one that is not served can be refused by name.
#[rustfmt::skip]
const TABLE_OPERATIONS: &[&str] = &[
    "BatchExecuteStatement", "BatchGetItem", "BatchWriteItem", "CancelBulkOperation", "CreateBackup",
    "CreateGlobalTable", "CreateTable", "DeleteBackup", "DeleteItem", "DeleteResourcePolicy",
    "DeleteTable", "DescribeBackup", "DescribeBulkOperation", "DescribeContinuousBackups",
    "DescribeContributorInsights", "DescribeEndpoints", "DescribeExport", "DescribeGlobalTable",
    "DescribeGlobalTableSettings", "DescribeImport", "DescribeKinesisStreamingDestination",
    "DescribeLimits", "DescribeTable", "DescribeTableReplicaAutoScaling", "DescribeTimeToLive",
    "DisableKinesisStreamingDestination", "EnableKinesisStreamingDestination", "ExecuteStatement",
    "ExecuteTransaction", "ExportTableToPointInTime", "GetItem", "GetResourcePolicy", "ImportTable",
    "ListBackups", "ListBulkOperations", "ListContributorInsights", "ListExports", "ListGlobalTables",
    "ListImports", "ListTables", "ListTagsOfResource", "PutItem", "PutResourcePolicy", "Query",
    "RestoreTableFromBackup", "RestoreTableToPointInTime", "Scan", "SearchVectors", "StartBulkPutItems",
    "TagResource", "TransactGetItems", "TransactWriteItems", "UntagResource", "UpdateContinuousBackups",
    "UpdateContributorInsights", "UpdateGlobalTable", "UpdateGlobalTableSettings", "UpdateItem",
    "UpdateKinesisStreamingDestination", "UpdateTable", "UpdateTableReplicaAutoScaling", "UpdateTimeToLive",
];

#[derive(Clone, Copy)]
pub enum Target {
    Tables(&'static str),
    Streams(&'static str, streams::Operation),
}

impl Target {
    pub fn parse(header: &str) -> Option<Self> {
        match header.split_once('.')? {
            ("DynamoDB_20120810", name) => {
                TABLE_OPERATIONS.iter().find(|known| **known == name).map(|name| Self::Tables(name))
            }
            ("DynamoDBStreams_20120810", name) => {
                let (name, operation) = streams::OPERATIONS.into_iter().find(|(known, _)| *known == name)?;
                Some(Self::Streams(name, operation))
            }
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tables(name) | Self::Streams(name, _) => name,
        }
    }
}
