//! The operations that `X-Amz-Target` can name, each with its kind of access, its limit and its handler.

use super::streams::{describe_stream, get_records, get_shard_iterator, list_streams};
use super::tables::control::{
    absent, account, continuous_backups, create_table, delete_table, describe_table, insights, list_tables,
    tags, ttl, update_table,
};
use super::tables::data::{batch, items, query_and_scan, transact};
use super::tables::partiql;
use super::tables::wire::value_count;
use crate::api::aws::{Class, Error, scope};
use crate::base::Env;
use crate::base::caller::Access::{self, Admin, Read, Write};
use crate::base::limits::{TABLE_DEFINITION_VALUES, TABLE_ITEMS_VALUES};

const TABLES: &str = "DynamoDB_20120810";
const STREAMS: &str = "DynamoDBStreams_20120810";

/// All that the two APIs have, so that one that is not served can be refused by name.
#[rustfmt::skip]
const OPERATIONS: &[Operation] = &[
    tables("GetItem", Read, TABLE_ITEMS_VALUES, items::get),
    tables("BatchGetItem", Read, TABLE_ITEMS_VALUES, batch::get),
    tables("TransactGetItems", Read, TABLE_ITEMS_VALUES, transact::get),
    tables("Query", Read, TABLE_ITEMS_VALUES, query_and_scan::query),
    tables("Scan", Read, TABLE_ITEMS_VALUES, query_and_scan::scan),
    tables("PutItem", Write, TABLE_ITEMS_VALUES, items::put),
    tables("UpdateItem", Write, TABLE_ITEMS_VALUES, items::update),
    tables("DeleteItem", Write, TABLE_ITEMS_VALUES, items::delete),
    tables("BatchWriteItem", Write, TABLE_ITEMS_VALUES, batch::write),
    tables("TransactWriteItems", Write, TABLE_ITEMS_VALUES, transact::write),
    // Each statement that writes asks for that access itself.
    tables("ExecuteStatement", Read, TABLE_ITEMS_VALUES, partiql::execute::call),
    tables("BatchExecuteStatement", Read, TABLE_ITEMS_VALUES, partiql::batch::call),
    tables("ExecuteTransaction", Read, TABLE_ITEMS_VALUES, partiql::transaction::call),
    tables("DescribeTable", Read, TABLE_DEFINITION_VALUES, describe_table::describe),
    tables("DescribeTimeToLive", Read, TABLE_DEFINITION_VALUES, ttl::describe),
    tables("ListTables", Read, TABLE_DEFINITION_VALUES, list_tables::list),
    tables("ListTagsOfResource", Read, TABLE_DEFINITION_VALUES, tags::list),
    tables("CreateTable", Admin, TABLE_DEFINITION_VALUES, create_table::create),
    tables("UpdateTable", Admin, TABLE_DEFINITION_VALUES, update_table::update),
    tables("DeleteTable", Admin, TABLE_DEFINITION_VALUES, delete_table::delete),
    tables("UpdateTimeToLive", Admin, TABLE_DEFINITION_VALUES, ttl::update),
    tables("TagResource", Admin, TABLE_DEFINITION_VALUES, tags::tag),
    tables("UntagResource", Admin, TABLE_DEFINITION_VALUES, tags::untag),
    tables("UpdateContinuousBackups", Admin, TABLE_DEFINITION_VALUES, continuous_backups::update),
    tables("DescribeContinuousBackups", Read, TABLE_DEFINITION_VALUES, continuous_backups::describe),
    tables("UpdateContributorInsights", Admin, TABLE_DEFINITION_VALUES, insights::update),
    tables("DescribeContributorInsights", Read, TABLE_DEFINITION_VALUES, insights::describe),
    tables("ListContributorInsights", Read, TABLE_DEFINITION_VALUES, insights::list),
    tables("DescribeLimits", Read, TABLE_DEFINITION_VALUES, account::limits),
    tables("DescribeEndpoints", Read, TABLE_DEFINITION_VALUES, account::endpoints),

    tables("ListBackups", Read, TABLE_DEFINITION_VALUES, absent::list_backups),
    tables("ListBulkOperations", Read, TABLE_DEFINITION_VALUES, absent::list_bulk_operations),
    tables("ListExports", Read, TABLE_DEFINITION_VALUES, absent::list_exports),
    tables("ListGlobalTables", Read, TABLE_DEFINITION_VALUES, absent::list_global_tables),
    tables("ListImports", Read, TABLE_DEFINITION_VALUES, absent::list_imports),
    tables("DescribeBackup", Read, TABLE_DEFINITION_VALUES, absent::describe_backup),
    tables("DescribeBulkOperation", Read, TABLE_DEFINITION_VALUES, absent::describe_bulk_operation),
    tables("DescribeExport", Read, TABLE_DEFINITION_VALUES, absent::describe_export),
    tables("DescribeGlobalTable", Read, TABLE_DEFINITION_VALUES, absent::describe_global_table),
    tables("DescribeGlobalTableSettings", Read, TABLE_DEFINITION_VALUES, absent::describe_global_table),
    tables("DescribeImport", Read, TABLE_DEFINITION_VALUES, absent::describe_import),
    tables("DescribeKinesisStreamingDestination", Read, TABLE_DEFINITION_VALUES, absent::describe_kinesis),
    tables("DescribeTableReplicaAutoScaling", Read, TABLE_DEFINITION_VALUES, absent::describe_auto_scaling),
    tables("GetResourcePolicy", Read, TABLE_DEFINITION_VALUES, absent::get_resource_policy),

    streams("GetRecords", Read, get_records::call),
    streams("GetShardIterator", Read, get_shard_iterator::call),
    streams("DescribeStream", Read, describe_stream::call),
    streams("ListStreams", Read, list_streams::call),

    refused("CancelBulkOperation"), refused("CreateBackup"),
    refused("CreateGlobalTable"), refused("DeleteBackup"), refused("DeleteResourcePolicy"),
    refused("DisableKinesisStreamingDestination"), refused("EnableKinesisStreamingDestination"),
    refused("ExportTableToPointInTime"), refused("ImportTable"), refused("PutResourcePolicy"),
    refused("RestoreTableFromBackup"), refused("RestoreTableToPointInTime"), refused("SearchVectors"),
    refused("StartBulkPutItems"), refused("UpdateGlobalTable"), refused("UpdateGlobalTableSettings"),
    refused("UpdateKinesisStreamingDestination"), refused("UpdateTableReplicaAutoScaling"),
];

/// Takes a request's body to the answer's.
type Handler = fn(&Env, &[u8]) -> Result<Vec<u8>, Error>;

pub struct Operation {
    api: &'static str,
    pub name: &'static str,
    access: Access,
    /// How many JSON values the body may hold, if parsing it builds something of each.
    max_values: Option<usize>,
    handler: Option<Handler>,
}

const fn tables(name: &'static str, access: Access, max_values: usize, handler: Handler) -> Operation {
    Operation { api: TABLES, name, access, max_values: Some(max_values), handler: Some(handler) }
}

const fn streams(name: &'static str, access: Access, handler: Handler) -> Operation {
    Operation { api: STREAMS, name, access, max_values: None, handler: Some(handler) }
}

const fn refused(name: &'static str) -> Operation {
    Operation { api: TABLES, name, access: Admin, max_values: None, handler: None }
}

impl Operation {
    /// The operation that an `X-Amz-Target` header names.
    pub fn of_target(header: &str) -> Option<&'static Self> {
        let (api, name) = header.split_once('.')?;
        Self::find(api, name)
    }

    fn find(api: &str, name: &str) -> Option<&'static Self> {
        OPERATIONS.iter().find(|operation| operation.name == name && operation.api == api)
    }

    pub fn is_served(name: &str) -> bool {
        OPERATIONS.iter().any(|operation| operation.name == name && operation.handler.is_some())
    }

    /// The error that the service throttles it with.
    pub fn throttled_as(&self) -> Class {
        match self.max_values {
            _ if self.name == "GetRecords" => Class::LimitExceeded,
            Some(TABLE_ITEMS_VALUES) => Class::ProvisionedThroughputExceeded,
            _ => Class::Throttling,
        }
    }

    pub fn call(&self, env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
        let handler = self.handler.ok_or_else(|| unsupported(self.name))?;
        scope::require_access(env, self.access)?;
        if let Some(max_values) = self.max_values {
            value_count::check(body, max_values)?;
        }
        handler(env, body)
    }
}

/// Runs one operation of DynamoDB's. One that is not served is refused by name.
pub fn call_on_tables(env: &Env, operation: &str, body: &[u8]) -> Result<Vec<u8>, Error> {
    Operation::find(TABLES, operation).ok_or_else(|| unsupported(operation))?.call(env, body)
}

fn unsupported(operation: &str) -> Error {
    Error::new(Class::UnknownOperation, format!("Tailrace does not support the operation {operation}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::base::store::{Range, Store};
    use crate::testing::Native;

    fn call(server: &Native, name: &str, body: &Value) -> Value {
        let operation = OPERATIONS.iter().find(|operation| operation.name == name).unwrap();
        let answer = operation.call(&server.env(), body.to_string().as_bytes());
        serde_json::from_slice(&answer.unwrap_or_else(|error| panic!("{name}: {error}"))).unwrap()
    }

    /// A server with one table, and a body with which each operation does all that it can there.
    fn server_and_body(name: &str) -> (Native, Value) {
        let server = Native::default();
        let (key, new_key) = (json!({"k": {"S": "old"}}), json!({"k": {"S": "new"}}));
        let mut body = json!({
            "TableName": "things",
            "KeySchema": [{"AttributeName": "k", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "k", "AttributeType": "S"}],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "KEYS_ONLY"},
            "Tags": [{"Key": "old", "Value": ""}],
            "Item": key,
            "ShardIteratorType": "TRIM_HORIZON",
        });
        let table = call(&server, "CreateTable", &body)["TableDescription"].take();
        call(&server, "PutItem", &body);
        body["StreamArn"] = table["LatestStreamArn"].clone();
        body["ShardId"] =
            call(&server, "DescribeStream", &body)["StreamDescription"]["Shards"][0]["ShardId"].take();
        body["ShardIterator"] = call(&server, "GetShardIterator", &body)["ShardIterator"].take();
        body["ResourceArn"] = table["TableArn"].clone();
        body["Key"] = key.clone();
        body["Statement"] = "SELECT * FROM things WHERE k = 'old'".into();
        let (member, value) = match name {
            "BatchGetItem" => ("RequestItems", json!({"things": {"Keys": [key]}})),
            "BatchWriteItem" => ("RequestItems", json!({"things": [{"DeleteRequest": {"Key": key}}]})),
            "TransactGetItems" => ("TransactItems", json!([{"Get": body}])),
            "TransactWriteItems" => ("TransactItems", json!([{"Delete": body}])),
            "BatchExecuteStatement" => ("Statements", json!([body])),
            "ExecuteTransaction" => ("TransactStatements", json!([body])),
            "Query" => ("KeyConditions", json!({"k": {"ComparisonOperator": "EQ", "Value": key["k"]}})),
            "UpdateItem" => ("AttributeUpdates", json!({"a": {"Value": {"N": "1"}}})),
            "CreateTable" => ("TableName", json!("others")),
            "UpdateTable" => {
                return (server, json!({"TableName": "things", "DeletionProtectionEnabled": true}));
            }
            "UpdateTimeToLive" => ("TimeToLiveSpecification", json!({"Enabled": true, "AttributeName": "a"})),
            "TagResource" => ("Tags", json!([{"Key": "new", "Value": ""}])),
            "UpdateContinuousBackups" => {
                ("PointInTimeRecoverySpecification", json!({"PointInTimeRecoveryEnabled": true}))
            }
            "UpdateContributorInsights" => ("ContributorInsightsAction", json!("ENABLE")),
            "DescribeGlobalTable" | "DescribeGlobalTableSettings" => ("GlobalTableName", json!("things")),
            "DescribeBackup" => ("BackupArn", table["TableArn"].clone()),
            "DescribeBulkOperation" => ("BulkOperationArn", table["TableArn"].clone()),
            "DescribeExport" => ("ExportArn", table["TableArn"].clone()),
            "DescribeImport" => ("ImportArn", table["TableArn"].clone()),
            "UntagResource" => ("TagKeys", json!(["old"])),
            _ => ("Item", new_key),
        };
        body[member] = value;
        (server, body)
    }

    #[test]
    fn an_operation_changes_what_its_access_says_and_no_more() {
        // These are about what cannot exist here, so they never succeed.
        let find_nothing = "DescribeBackup DescribeBulkOperation DescribeExport DescribeGlobalTable \
            DescribeGlobalTableSettings DescribeImport DescribeTableReplicaAutoScaling GetResourcePolicy";
        for operation @ Operation { name, access, .. } in
            OPERATIONS.iter().filter(|operation| operation.handler.is_some())
        {
            let (server, body) = server_and_body(name);
            // The whole store, and then the tables, their tags and their streams.
            let stored = || {
                let entries = server.store.scan(&Range::new([0], [u8::MAX]).first(u32::MAX)).unwrap();
                let all: Vec<_> = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
                let defines =
                    |key: &[u8]| [&b"Dt"[..], b"Dg", b"C"].iter().any(|start| key.starts_with(start));
                (all.clone(), all.into_iter().filter(|(key, _)| defines(key)).collect::<Vec<_>>())
            };
            let before = stored();
            // While this lives, the request's counts for the metrics have not reached the store.
            let env = server.env();
            match operation.call(&env, body.to_string().as_bytes()) {
                Err(error) if find_nothing.split(' ').any(|other| other == *name) => {
                    assert!(error.class().code().ends_with("NotFoundException"), "{name}: {error}");
                }
                outcome => assert_eq!(outcome.err(), None, "{name}"),
            }
            let needed = match stored() {
                after if after == before => Read,
                after if after.1 == before.1 => Write,
                _ => Admin,
            };
            assert_eq!(*access, needed, "{name}");
        }
    }

    #[test]
    fn an_operation_is_listed_once_and_found_only_in_its_own_api() {
        for operation in OPERATIONS {
            let found =
                [TABLES, STREAMS].map(|api| Operation::of_target(&format!("{api}.{}", operation.name)));
            let found: Vec<_> = found.into_iter().flatten().map(|found| found.api).collect();
            assert_eq!(found, [operation.api]);
            assert_eq!(OPERATIONS.iter().filter(|other| other.name == operation.name).count(), 1);
        }
    }
}
