//! Writes the files of a new format version: some of every kind of stored data, and calls that read it all.

use serde_json::{Value, json};
use tailrace::store::Store;
use tailrace::store::sqlite::backup;
use tailrace_tests::START_MS;

use super::recorder::Recorder;
use super::{ROOT_TOKEN, VERSIONS, builder, file, open};

const BASINS: [(&str, Option<&str>); 3] =
    [("plain-basin", None), ("aegis-basin", Some("aegis-256")), ("aes-gcm-basin", Some("aes-256-gcm"))];
const STREAMS: [&str; 3] = ["events", "brief%2Fcaf%C3%A9", "trimmed"];
const HOUR_MS: u64 = 3_600_000;

impl Recorder {
    /// Returns an access token.
    async fn fill_s2(&mut self) -> String {
        for (basin, cipher) in BASINS {
            let defaults = json!({ "retention_policy": { "infinite": {} } });
            let config = json!({ "create_stream_on_append": true, "stream_cipher": cipher, "default_stream_config": defaults });
            self.s2("POST", "/v1/basins", basin, json!({ "basin": basin, "config": config })).await;
            for n in 0..if cipher.is_none() { 12 } else { 2 } {
                let record = json!({ "headers": [["n", n.to_string()]], "body": "é".repeat(100) });
                self.append(basin, STREAMS[0], json!({ "records": [record] })).await;
            }
        }
        let basin = BASINS[0].0;
        let config =
            json!({ "retention_policy": { "age": 3600 }, "delete_on_empty": { "min_age_secs": 60 } });
        self.s2("POST", "/v1/streams", basin, json!({ "stream": "brief/café", "config": config })).await;
        self.append(basin, STREAMS[1], json!({ "records": [{ "body": "brief", "timestamp": 5 }] })).await;
        let command = |name: &str, body: &str| json!({ "headers": [["", name]], "body": body });
        let records =
            json!([{}, { "body": "kept" }, command("trim", "\0\0\0\0\0\0\0\u{1}"), command("fence", "f")]);
        self.append(basin, STREAMS[2], json!({ "records": records })).await;
        self.append(basin, "doomed", json!({ "records": [{}] })).await;
        self.s2("DELETE", "/v1/streams/doomed", basin, Value::Null).await;
        let scope = json!({ "basins": { "exact": basin }, "streams": { "prefix": "ev" }, "ops": ["read"] });
        let issued =
            self.s2("POST", "/v1/access-tokens", basin, json!({ "id": "reader", "scope": scope })).await;
        issued["access_token"].as_str().unwrap().into()
    }

    async fn fill_tables(&mut self) {
        let key = |name: &str, kind: &str| json!({ "AttributeName": name, "KeyType": kind });
        let attribute = |name: &str, kind: &str| json!({ "AttributeName": name, "AttributeType": kind });
        let index = |name: &str, keys: Value| json!([{ "IndexName": name, "KeySchema": keys, "Projection": { "ProjectionType": "ALL" } }]);
        let stream = |view: &str| json!({ "StreamEnabled": true, "StreamViewType": view });
        let table = json!({
            "TableName": "orders",
            "KeySchema": [key("id", "HASH"), key("n", "RANGE")],
            "AttributeDefinitions": [attribute("id", "S"), attribute("n", "N"), attribute("tag", "B")],
            "GlobalSecondaryIndexes": index("global", json!([key("tag", "HASH")])),
            "LocalSecondaryIndexes": index("local", json!([key("id", "HASH"), key("tag", "RANGE")])),
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": stream("KEYS_ONLY"),
            "Tags": [{ "Key": "team", "Value": "shop" }],
        });
        self.dynamodb("CreateTable", table).await;
        let ttl = json!({ "Enabled": true, "AttributeName": "expires" });
        self.dynamodb("UpdateTimeToLive", json!({ "TableName": "orders", "TimeToLiveSpecification": ttl }))
            .await;
        for (id, n) in [("a", "-1.5"), ("b", "0"), ("a", "1e30"), ("c", "7")] {
            let item = json!({
                "id": { "S": id }, "n": { "N": n }, "tag": { "B": "AP8=" },
                "expires": { "N": (START_MS / 1000 + if id == "c" { 600 } else { 600_000 }).to_string() },
                "all": { "L": [{ "M": { "s": { "SS": ["x"] } } }, { "NS": ["1"] }, { "BS": ["AA=="] }, { "BOOL": true }, { "NULL": true }] },
            });
            self.dynamodb("PutItem", json!({ "TableName": "orders", "Item": item })).await;
            if id == "b" {
                for specification in [json!({ "StreamEnabled": false }), stream("NEW_AND_OLD_IMAGES")] {
                    self.dynamodb(
                        "UpdateTable",
                        json!({ "TableName": "orders", "StreamSpecification": specification }),
                    )
                    .await;
                }
            }
        }
        self.add_one().await;
    }

    /// A transaction with a request token, which must take effect only once.
    async fn add_one(&mut self) {
        let update = json!({
            "TableName": "orders", "Key": { "id": { "S": "b" }, "n": { "N": "0" } },
            "UpdateExpression": "ADD visits :one", "ExpressionAttributeValues": { ":one": { "N": "1" } },
        });
        self.dynamodb(
            "TransactWriteItems",
            json!({ "TransactItems": [{ "Update": update }], "ClientRequestToken": "once" }),
        )
        .await;
    }

    async fn read_s2(&mut self) {
        let basin = BASINS[0].0;
        let mut paths = vec!["/v1/basins".to_owned(), "/v1/streams".into(), "/v1/access-tokens".into()];
        paths.extend(
            STREAMS
                .iter()
                .flat_map(|name| ["", "/records?seq_num=0"].map(|end| format!("/v1/streams/{name}{end}"))),
        );
        paths.push(format!("/v1/streams/events/records?timestamp={}&count=1", START_MS + 30));
        paths.push(format!(
            "/v1/metrics/{basin}?set=append-ops&start={}&end={}&interval=minute",
            START_MS / 1000,
            START_MS / 1000 + 60
        ));
        for path in paths {
            self.s2("GET", &path, basin, Value::Null).await;
        }
        for (basin, _) in &BASINS[1..] {
            self.s2("GET", &format!("/v1/basins/{basin}"), basin, Value::Null).await;
            self.s2("GET", "/v1/streams/events/records?seq_num=0", basin, Value::Null).await;
        }
    }

    async fn read_tables(&mut self) {
        let table = self.dynamodb("DescribeTable", json!({ "TableName": "orders" })).await;
        self.dynamodb("ListTagsOfResource", json!({ "ResourceArn": table["Table"]["TableArn"] })).await;
        self.dynamodb("DescribeTimeToLive", json!({ "TableName": "orders" })).await;
        for index in [None, Some("global"), Some("local")] {
            self.dynamodb("Scan", json!({ "TableName": "orders", "IndexName": index })).await;
        }
        let streams = self.dynamodb("ListStreams", json!({})).await;
        for arn in streams["Streams"].as_array().unwrap().iter().map(|stream| &stream["StreamArn"]) {
            let described = self.dynamodb("DescribeStream", json!({ "StreamArn": arn })).await;
            for shard in described["StreamDescription"]["Shards"].as_array().unwrap() {
                let start = json!({ "StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "AT_TIMESTAMP", "Timestamp": 1 });
                let iterator = self.dynamodb("GetShardIterator", start).await;
                self.dynamodb("GetRecords", iterator).await;
            }
        }
    }
}

#[tokio::test]
#[ignore = "run once, after adding a version to VERSIONS"]
async fn freeze_the_newest_format() {
    let version = VERSIONS[VERSIONS.len() - 1];
    let server = builder(true).start();
    let servers = [server.clone(), server.clone()];
    let mut recorder =
        Recorder { servers, now_ms: START_MS - HOUR_MS, token: ROOT_TOKEN.into(), lines: String::new() };
    recorder.fill_segments().await;
    recorder.now_ms = START_MS;
    recorder.fill_credentials().await;
    let token = recorder.fill_s2().await;
    server.store.close().await;
    let server = builder(false).copy_of(&server.database()).start();
    recorder.servers[0] = server.clone();
    recorder.fill_tables().await;
    server.store.close().await;
    let server = builder(false)
        .setting("test_mode", "true")
        .setting("shard_roll_secs", "10")
        .copy_of(&server.database())
        .start();
    recorder.servers[0] = server.clone();
    recorder.fill_lineage_and_mapping().await;
    assert!(!recorder.lines.contains(r#""status":4"#), "{}", recorder.lines);
    server.store.close().await;
    // This refuses to overwrite.
    backup(&server.database(), &file(version, "db")).unwrap();

    recorder.servers = open(version);
    recorder.lines.clear();
    // Past the minutes whose metrics are read, since new counts show only after a while.
    recorder.now_ms += 180_000;
    recorder.add_one().await;
    recorder.append(BASINS[0].0, STREAMS[2], json!({ "records": [{}], "fencing_token": "other" })).await;
    recorder.append(BASINS[0].0, STREAMS[0], json!({ "records": [{ "body": "more" }] })).await;
    // Once as it was stored, and once after the work that it had scheduled.
    for _ in 0..2 {
        recorder.read_s2().await;
        recorder.read_tables().await;
        recorder.read_what_2_added().await;
        recorder.now_ms += 2 * HOUR_MS;
        recorder.call("POST", "/_tailrace/sweep", json!({}), Value::Null).await;
        recorder.s2("POST", "/_tailrace/sweep", "", Value::Null).await;
    }
    recorder.token = token;
    for stream in [STREAMS[0], STREAMS[2]] {
        recorder
            .s2("GET", &format!("/v1/streams/{stream}/records?tail_offset=1"), BASINS[0].0, Value::Null)
            .await;
    }
    std::fs::write(file(version, "jsonl"), recorder.lines).unwrap();
}
