//! A stream to test against, of either kind, whose records each carry a label.

use serde_json::{Value, json};
use tailrace_tests::{Answer, Server};

pub const MINUTE_MS: u64 = 60_000;
pub const HOUR_MS: u64 = 60 * MINUTE_MS;
pub const DAY_MS: u64 = 24 * HOUR_MS;
pub const BASIN: &str = "my-basin";
pub const NOTHING: [&str; 0] = [];
pub const TRIMMED: &str = "TrimmedDataAccessException: The data you are trying to access has been trimmed";
pub const NO_STREAM: &str = "ResourceNotFoundException: Requested resource not found: Stream does not exist";
pub const NO_SHARD: &str = "ResourceNotFoundException: Requested resource not found: Shard does not exist";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    S2,
    Table,
}

#[derive(Clone)]
pub struct Source {
    pub server: Server,
    pub kind: Kind,
    pub name: String,
    pub arn: String,
    pub shard_id: String,
}

pub struct Page {
    pub records: Vec<Value>,
    pub next: Option<String>,
}

impl Source {
    /// An S2 stream and a table's stream, each on a server of its own. Both keep records for a day.
    pub async fn both() -> [Self; 2] {
        [Self::new(Kind::S2).await, Self::new(Kind::Table).await]
    }

    pub async fn new(kind: Kind) -> Self {
        Self::create(&Server::start(), kind, "orders").await
    }

    pub async fn create(server: &Server, kind: Kind, name: &str) -> Self {
        if kind == Kind::S2 {
            assert!(server.s2("PUT", &format!("/basins/{BASIN}"), BASIN, Value::Null).await.status < 300);
            let stream =
                json!({ "stream": name, "config": { "retention_policy": { "age": DAY_MS / 1000 } } });
            server.s2("POST", "/streams", BASIN, stream).await.expect(201);
        } else {
            let table = json!({
                "TableName": name,
                "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }],
                "AttributeDefinitions": [{ "AttributeName": "id", "AttributeType": "S" }],
                "BillingMode": "PAY_PER_REQUEST",
                "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_IMAGE" },
            });
            server.dynamodb("CreateTable", table).await.expect(200);
        }
        Self::find(server, kind, name).await
    }

    /// The newest stream of that name, and its first shard.
    pub async fn find(server: &Server, kind: Kind, name: &str) -> Self {
        let table =
            if kind == Kind::S2 { format!("s2.{BASIN}.{}", name.replace('/', ".")) } else { name.into() };
        let streams = server.dynamodb("ListStreams", json!({ "TableName": table })).await.expect(200);
        let arn = text(&streams["Streams"][0]["StreamArn"]);
        let source = Self { server: server.clone(), kind, name: name.into(), arn, shard_id: String::new() };
        Self { shard_id: text(&source.describe().await["Shards"][0]["ShardId"]), ..source }
    }

    pub async fn describe(&self) -> Value {
        let answer = self.server.dynamodb("DescribeStream", json!({ "StreamArn": self.arn })).await;
        answer.expect(200)["StreamDescription"].take()
    }

    /// Turns a table's stream on or off.
    pub async fn switch(&self, enabled: bool) {
        let stream = json!({ "StreamEnabled": enabled, "StreamViewType": enabled.then_some("NEW_IMAGE") });
        let update = json!({ "TableName": self.name, "StreamSpecification": stream });
        self.server.dynamodb("UpdateTable", update).await.expect(200);
    }

    pub async fn write(&self, label: &str) {
        self.write_padded(label, 0).await;
    }

    pub async fn write_at(&self, time_ms: u64, label: &str) {
        self.server.set_clock(time_ms);
        self.write(label).await;
    }

    /// With some kilobytes of padding, a record leaves the log's head and is found through the index.
    pub async fn write_padded(&self, label: &str, padding_bytes: usize) {
        let padding = "x".repeat(padding_bytes);
        if self.kind == Kind::S2 {
            self.append(json!([{ "body": label, "headers": [["padding", padding]] }])).await;
        } else {
            let item = json!({ "id": { "S": label }, "body": { "S": label }, "padding": { "S": padding } });
            self.server
                .dynamodb("PutItem", json!({ "TableName": self.name, "Item": item }))
                .await
                .expect(200);
        }
    }

    /// Appends to an S2 stream.
    pub async fn append(&self, records: Value) {
        let path = format!("/streams/{}/records", self.name.replace('/', "%2F"));
        self.server.s2("POST", &path, BASIN, json!({ "records": records })).await.expect(200);
    }

    /// Trims an S2 stream, to a number below 128.
    pub async fn trim(&self, seq_num: u8) {
        let body = format!("\0\0\0\0\0\0\0{}", char::from(seq_num));
        self.append(json!([{ "headers": [["", "trim"]], "body": body }])).await;
    }

    /// GetShardIterator. `members` is JSON text, so that numbers go as they are written.
    pub async fn ask(&self, kind: &str, members: &str) -> Answer {
        let (arn, shard_id, comma) = (&self.arn, &self.shard_id, if members.is_empty() { "" } else { "," });
        let body = format!(
            r#"{{"StreamArn":"{arn}","ShardId":"{shard_id}","ShardIteratorType":"{kind}"{comma}{members}}}"#
        );
        self.server.dynamodb("GetShardIterator", body).await
    }

    pub async fn iterator(&self, kind: &str, members: &str) -> String {
        text(&self.ask(kind, members).await.expect(200)["ShardIterator"])
    }

    pub async fn iterator_at(&self, time_ms: u64) -> String {
        self.iterator("AT_TIMESTAMP", &timestamp(time_ms)).await
    }

    pub async fn get_records(&self, iterator: &str, limit: Option<i64>) -> Answer {
        self.server.dynamodb("GetRecords", json!({ "ShardIterator": iterator, "Limit": limit })).await
    }

    pub async fn page(&self, iterator: &str, limit: Option<i64>) -> Page {
        let page = self.get_records(iterator, limit).await.expect(200);
        Page {
            records: page["Records"].as_array().unwrap().clone(),
            next: page.get("NextShardIterator").map(text),
        }
    }

    /// The labels on the page that an iterator gives.
    pub async fn read(&self, iterator: &str) -> Vec<String> {
        self.page(iterator, None).await.labels()
    }

    pub async fn read_from(&self, kind: &str, members: &str) -> Vec<String> {
        self.read(&self.iterator(kind, members).await).await
    }

    pub async fn read_since(&self, time_ms: u64) -> Vec<String> {
        self.read(&self.iterator_at(time_ms).await).await
    }

    /// The retained records.
    pub async fn all(&self) -> Page {
        self.page(&self.iterator("TRIM_HORIZON", "").await, None).await
    }
}

impl Page {
    pub fn labels(&self) -> Vec<String> {
        self.records.iter().map(|record| text(&record["dynamodb"]["NewImage"]["body"]["S"])).collect()
    }

    pub fn numbers(&self) -> Vec<u128> {
        self.records.iter().map(|record| number(&record["dynamodb"]["SequenceNumber"])).collect()
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).into()
}

#[track_caller]
pub fn number(value: &Value) -> u128 {
    text(value).parse().unwrap()
}

pub fn timestamp(time_ms: u64) -> String {
    format!(r#""Timestamp":{}.{:03}"#, time_ms / 1000, time_ms % 1000)
}

pub fn sequence_number(number: u128) -> String {
    format!(r#""SequenceNumber":"{number:021}""#)
}

/// A refusal as `<class>: <message>`, or as the class alone if it has no message.
#[track_caller]
pub fn refusal(answer: &Answer) -> String {
    let body = answer.expect(400);
    let class = text(&body["__type"]).split_once('#').unwrap().1.to_owned();
    body.get("message").map_or(class.clone(), |message| format!("{class}: {}", text(message)))
}

pub fn invalid(message: &str) -> String {
    format!("ValidationException: {message}")
}

pub fn bad_parameter(message: &str) -> String {
    invalid(&format!("One or more parameter values were invalid: {message}"))
}

pub fn clause(member: &str, rule: &str) -> String {
    format!("Value at '{member}' failed to satisfy constraint: Member must {rule}")
}

pub fn broken(member: &str, rule: &str) -> String {
    invalid(&format!("1 validation error detected: {}", clause(member, rule)))
}
