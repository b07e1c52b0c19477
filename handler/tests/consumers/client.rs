//! A server in test mode with one table, whose items are a key `k` and a number `n`.

use handler::testing::Native;
use handler::{Clock, Settings};
use serde_json::{Value, json};

pub const TABLE: &str = "things";
pub const HOUR_MS: u64 = 3_600_000;
pub const MAPPINGS: &str = "/2015-03-31/event-source-mappings";

pub struct Server {
    pub native: Native,
    /// The table's stream.
    pub arn: String,
}

pub fn definition(table: &str) -> Value {
    json!({
        "TableName": table,
        "KeySchema": [{"AttributeName": "k", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "k", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_IMAGE"},
    })
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// The `n` of each record.
pub fn numbers(records: &Value) -> Vec<u64> {
    let number = |record: &Value| record["dynamodb"]["NewImage"]["n"]["N"].as_str().unwrap().parse().unwrap();
    records.as_array().unwrap().iter().map(number).collect()
}

pub fn class(error: &Value) -> &str {
    error["__type"].as_str().unwrap_or("#none").split_once('#').unwrap().1
}

impl Server {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let mut server = Self { native: Native::default(), arn: String::new() };
        server.restart(settings);
        server.arn = server.create(TABLE);
        server
    }

    pub fn restart(&mut self, settings: &[(&str, &str)]) {
        let usual =
            [("sweep_on_request", "false"), ("test_mode", "true"), ("lambda_endpoint", "http://127.0.0.1:9")];
        let kept = usual.iter().filter(|(name, _)| settings.iter().all(|(other, _)| other != name));
        self.native.settings = Settings::parse(kept.chain(settings).copied()).unwrap();
    }

    /// Returns its stream's ARN.
    pub fn create(&self, table: &str) -> String {
        self.ok("CreateTable", definition(table))["TableDescription"]["LatestStreamArn"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn http(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = http::Request::builder().method(method).uri(path).header("s2-basin", "my-basin");
        let request = request.header("content-type", "application/json").body(body.to_string()).unwrap();
        let response = self.native.call(request);
        let mut answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if let Some(class) = response.headers().get("x-amzn-errortype") {
            answer["__type"] = format!("#{}", class.to_str().unwrap()).into();
        }
        (response.status().as_u16(), answer)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let (status, answer) = self.http("POST", path, body);
        assert!(status < 300, "{path}: {status} {answer}");
        answer
    }

    /// The answer or the error.
    pub fn call(&self, operation: &str, body: Value) -> Value {
        let is_streams =
            ["ListStreams", "DescribeStream", "GetShardIterator", "GetRecords"].contains(&operation);
        let target = format!("DynamoDB{}_20120810.{operation}", if is_streams { "Streams" } else { "" });
        let request = http::Request::post("/").header("x-amz-target", target).body(body.to_string()).unwrap();
        serde_json::from_slice(self.native.call(request).body()).unwrap()
    }

    #[track_caller]
    pub fn ok(&self, operation: &str, body: Value) -> Value {
        let answer = self.call(operation, body);
        assert_eq!(class(&answer), "none", "{operation}: {answer}");
        answer
    }

    pub fn put(&self, key: &str, n: u64) {
        self.ok("PutItem", json!({"TableName": TABLE, "Item": {"k": {"S": key}, "n": {"N": n.to_string()}}}));
    }

    /// Writes each number to one of seven keys.
    pub fn write(&self, numbers: std::ops::Range<u64>) {
        numbers.for_each(|n| self.put(&(n % 7).to_string(), n));
    }

    pub fn pass(&self, duration_ms: u64) {
        self.native.clock.advance(duration_ms);
    }

    pub fn now_secs(&self) -> f64 {
        self.native.clock.wall_ms() as f64 / 1000.0
    }

    pub fn cut(&self, action: &str) {
        self.post("/_tailrace/shards", json!({"table": TABLE, "action": action}));
    }

    pub fn describe(&self, more: Value) -> Value {
        self.ok("DescribeStream", merged(json!({"StreamArn": self.arn}), more))["StreamDescription"].take()
    }

    pub fn shards(&self) -> Vec<Value> {
        self.describe(json!({}))["Shards"].as_array().unwrap().clone()
    }

    pub fn iterator(&self, shard: &Value, kind: &str, more: Value) -> Value {
        let start = json!({"StreamArn": self.arn, "ShardId": shard["ShardId"], "ShardIteratorType": kind});
        self.call("GetShardIterator", merged(start, more))
    }

    /// The records from a place on, and whether the iterator then ended.
    pub fn read(&self, shard: &Value, kind: &str, more: Value) -> (Value, bool) {
        let (mut iterator, mut records) =
            (self.iterator(shard, kind, more)["ShardIterator"].take(), Vec::new());
        loop {
            let mut page = self.ok("GetRecords", json!({"ShardIterator": iterator, "Limit": 3}));
            let is_empty = page["Records"] == json!([]);
            records.append(page["Records"].as_array_mut().unwrap());
            iterator = page["NextShardIterator"].take();
            if is_empty || iterator.is_null() {
                return (records.into(), iterator.is_null());
            }
        }
    }

    /// Makes a mapping of the table's stream from its oldest record, and returns its UUID.
    pub fn map(&self, more: Value) -> String {
        self.post(MAPPINGS, self.mapping(more))["UUID"].as_str().unwrap().into()
    }

    pub fn mapping(&self, more: Value) -> Value {
        merged(
            json!({"EventSourceArn": self.arn, "FunctionName": "f", "StartingPosition": "TRIM_HORIZON"}),
            more,
        )
    }

    /// Makes an S2 stream in `my-basin`, and returns its ARN.
    pub fn create_s2_stream(&self, name: &str) -> Value {
        self.http("POST", "/v1/basins", json!({"basin": "my-basin"}));
        self.post("/v1/streams", json!({"stream": name}));
        self.ok("ListStreams", json!({"TableName": format!("s2.my-basin.{name}")}))["Streams"][0]["StreamArn"]
            .take()
    }
}
