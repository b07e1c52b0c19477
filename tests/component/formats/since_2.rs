//! The kinds of stored data that format 2 has added, for the freezer. The archive's have a file of their own.

use std::time::Duration;

use serde_json::{Value, json};

use super::recorder::Recorder;

const BASIN: &str = "cold-basin";
/// One for each way of packing a segment.
const STREAMS: [&str; 3] = ["repeats", "words", "noise"];
const MAPPINGS: &str = "/2015-03-31/event-source-mappings";

impl Recorder {
    pub async fn fill_segments(&mut self) {
        let config = json!({ "create_stream_on_append": true });
        self.s2("POST", "/v1/basins", BASIN, json!({ "basin": BASIN, "config": config })).await;
        let mut rng = fastrand::Rng::with_seed(0);
        for stream in STREAMS {
            let mut body = || match stream {
                "repeats" => "again ".repeat(40),
                "words" => format!(r#"{{"n":{},"text":"{}"}}"#, rng.u32(..), rng.u64(..)),
                _ => String::from_iter((0..200).map(|_| rng.alphanumeric())),
            };
            let records = Vec::from_iter(
                (0..if stream == "words" { 60 } else { 12 }).map(|_| json!({ "body": body() })),
            );
            self.append(BASIN, stream, json!({ "records": records })).await;
        }
        self.now_ms += handler::limits::COLD_MS;
        self.s2("POST", "/_tailrace/sweep", "", Value::Null).await;
    }

    pub async fn fill_credentials(&mut self) {
        let expires_at = "2026-10-23T15:00:00Z";
        let key = json!({ "id": "reports", "tables": { "prefix": "or" }, "access": "write", "expires_at": expires_at });
        self.s2("POST", "/_tailrace/keys", "", key).await;
        let token = json!({ "id": "brief", "scope": { "ops": ["list-basins"] }, "expires_at": expires_at });
        self.s2("POST", "/v1/access-tokens", BASIN, token).await;
    }

    /// The server must be in test mode, with shards that roll every 10 seconds.
    pub async fn fill_lineage_and_mapping(&mut self) {
        let keys = |names: &[(&str, &str)]| {
            Vec::from_iter(names.iter().map(|(name, kind)| json!({ "AttributeName": name, "KeyType": kind })))
        };
        let index = json!({
            "IndexName": "wide",
            "KeySchema": keys(&[("a", "HASH"), ("b", "HASH"), ("id", "RANGE")]),
            "Projection": { "ProjectionType": "KEYS_ONLY" },
        });
        let table = json!({
            "TableName": "parted",
            "KeySchema": keys(&[("id", "HASH")]),
            "AttributeDefinitions": (["id", "a", "b"].map(|name| json!({ "AttributeName": name, "AttributeType": "N" }))),
            "GlobalSecondaryIndexes": [index],
            "BillingMode": "PAY_PER_REQUEST",
            "SSESpecification": { "Enabled": true, "SSEType": "KMS", "KMSMasterKeyId": "alias/frozen" },
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "KEYS_ONLY" },
        });
        let arn = self.dynamodb("CreateTable", table).await["TableDescription"]["LatestStreamArn"].take();
        let recovery = json!({ "PointInTimeRecoveryEnabled": true });
        self.dynamodb(
            "UpdateContinuousBackups",
            json!({ "TableName": "parted", "PointInTimeRecoverySpecification": recovery }),
        )
        .await;
        for n in 0..12 {
            let number = |n: u32| json!({ "N": n.to_string() });
            let item = json!({ "id": number(n), "a": number(n % 2), "b": number(n % 3) });
            self.dynamodb("PutItem", json!({ "TableName": "parted", "Item": item })).await;
            match n {
                2 => self.now_ms += 20_000,
                5 => {
                    _ = self
                        .call(
                            "POST",
                            "/_tailrace/shards",
                            json!({}),
                            json!({ "table": "parted", "action": "split" }),
                        )
                        .await
                }
                9 => self.now_ms += 10_000,
                _ => {}
            }
        }
        self.dynamodb("DescribeStream", json!({ "StreamArn": arn })).await;
        self.map(arn).await;
    }

    /// Leaves a mapping whose one attempt has failed, since nothing listens at its endpoint.
    async fn map(&mut self, arn: Value) {
        let mapping = json!({
            "EventSourceArn": arn,
            "FunctionName": "f:live",
            "StartingPosition": "TRIM_HORIZON",
            "ParallelizationFactor": 2,
            "FilterCriteria": { "Filters": [{ "Pattern": r#"{"eventName":["INSERT"]}"# }] },
            "DestinationConfig": { "OnFailure": { "Destination": format!("s2://{BASIN}/words") } },
            "Tags": { "team": "shop" },
        });
        self.call("POST", MAPPINGS, json!({}), mapping).await;
        let runtime = self.servers[0].runtime.clone();
        runtime.start_jobs().unwrap();
        while !self.call("GET", MAPPINGS, json!({}), Value::Null).await.to_string().contains("PROBLEM") {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        runtime.draining().cancel();
        runtime.finished().await;
    }

    pub async fn read_what_2_added(&mut self) {
        for stream in STREAMS {
            self.s2("GET", &format!("/v1/streams/{stream}/records?seq_num=0"), BASIN, Value::Null).await;
        }
        self.s2("GET", "/_tailrace/keys", "", Value::Null).await;
        for operation in ["DescribeTable", "DescribeContinuousBackups"] {
            self.dynamodb(operation, json!({ "TableName": "parted" })).await;
        }
        let query = json!({
            "TableName": "parted",
            "IndexName": "wide",
            "KeyConditionExpression": "a = :one AND b = :one",
            "ExpressionAttributeValues": { ":one": { "N": "1" } },
        });
        self.dynamodb("Query", query).await;
        let list = self.call("GET", MAPPINGS, json!({}), Value::Null).await;
        let arn = list["EventSourceMappings"][0]["EventSourceMappingArn"].as_str().unwrap();
        self.call("GET", &format!("/2017-03-31/tags/{arn}"), json!({}), Value::Null).await;
    }
}
