//! A server in memory, and short ways to call it.
//!
//! Items are written as plain JSON: `{"n": 1}` travels as `{"n": {"N": "1"}}`, and answers are turned back.
//! What JSON cannot say stays tagged, such as `{"SS": ["a"]}` or `{"N": "0.1"}`.

use handler::store::{Range, Store};
use handler::testing::{self, Native, SetClock};
use handler::{Clock, Env, Settings};
use serde_json::{Map, Value, json};

pub const TABLE: &str = "things";
pub const ARN: &str = "arn:aws:dynamodb:us-east-1:000000000000:table/things";
pub const NOW_SECS: u64 = SetClock::START_MS / 1000;
pub const DAY_MS: u64 = 24 * 60 * 60 * 1000;
pub const FAILED: &str = "ConditionalCheckFailedException: The conditional request failed";
const TAGS: [&str; 10] = ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"];

pub struct Server(pub Native);

impl Server {
    pub fn with_shards(count: usize) -> Self {
        let settings =
            Settings::parse([("sweep_on_request", "false"), ("stream_shards", &count.to_string())]);
        Self(Native { settings: settings.unwrap(), ..Native::default() })
    }

    pub fn empty() -> Self {
        Self::with_shards(1)
    }

    /// A server with the table `TABLE`, as `definition` gives it.
    pub fn with_table(key: &str, more: Value) -> Self {
        let server = Self::empty();
        server.ok("CreateTable", definition(key, more));
        server
    }

    /// A server with the table `TABLE`, whose key is the string `pk`.
    pub fn simple() -> Self {
        Self::with_table("pk:S", json!({}))
    }

    pub fn call(&self, operation: &str, body: Value) -> Result<Value, Value> {
        call(&self.0.env(), operation, body)
    }

    #[track_caller]
    pub fn ok(&self, operation: &str, body: Value) -> Value {
        match self.call(operation, body) {
            Ok(answer) => answer,
            Err(error) => panic!("{operation} failed: {error}"),
        }
    }

    /// Asserts that the call fails, and that `Class: message` has `expected` in it. Returns the error's body.
    ///
    /// The class must be ValidationException, unless `expected` names one.
    #[track_caller]
    pub fn refuses(&self, operation: &str, body: Value, expected: &str) -> Value {
        let shown = format!("{operation} {:.400}", body.to_string());
        let Err(error) = self.call(operation, body) else { panic!("{shown} was accepted") };
        let text = describe(&error);
        let has_class = expected.contains("Exception") || text.starts_with("ValidationException");
        assert!(has_class && text.contains(expected), "{shown}\n     gave {text}\n expected {expected}");
        error
    }

    #[track_caller]
    pub fn put(&self, item: Value) {
        self.ok("PutItem", json!({"Item": item}));
    }

    /// The item, or null.
    pub fn get(&self, key: Value) -> Value {
        self.ok("GetItem", json!({"Key": key}))["Item"].take()
    }

    pub fn describe(&self) -> Value {
        self.ok("DescribeTable", json!({}))["Table"].take()
    }

    /// The items of every page of a Query or a Scan.
    pub fn all(&self, operation: &str, mut body: Value) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let mut page = self.ok(operation, body.clone());
            items.append(page["Items"].as_array_mut().unwrap());
            match page["LastEvaluatedKey"].take() {
                Value::Null => return items,
                key => body["ExclusiveStartKey"] = key,
            }
        }
    }

    /// The records of each shard of a stream.
    pub fn shards(&self, arn: &Value) -> Vec<Vec<Value>> {
        let stream = self.ok("DescribeStream", json!({"StreamArn": arn}));
        let read = |shard: &Value| {
            let start =
                json!({"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"});
            let mut iterator = self.ok("GetShardIterator", start)["ShardIterator"].take();
            let mut records = Vec::new();
            while !iterator.is_null() {
                let mut page = self.ok("GetRecords", json!({"ShardIterator": iterator}));
                if page["Records"] == json!([]) {
                    break;
                }
                records.append(page["Records"].as_array_mut().unwrap());
                iterator = page["NextShardIterator"].take();
            }
            records
        };
        stream["StreamDescription"]["Shards"].as_array().unwrap().iter().map(read).collect()
    }

    /// The records of the table's latest stream.
    pub fn records(&self) -> Vec<Value> {
        self.shards(&self.describe()["LatestStreamArn"]).concat()
    }

    /// Each record's event name.
    pub fn events(&self) -> Value {
        pluck(&self.records(), "eventName")
    }

    pub fn sweep(&self) {
        let request = || http::Request::post("/_tailrace/sweep").body("").unwrap();
        while self.0.call(request()).body() == br#"{"more":true}"# {}
    }

    /// Runs one slice of the sweep, as a request does under Spin.
    pub fn sweep_once(&self) {
        let settings = Settings::parse([("sweep_on_request", "true")]).unwrap();
        call(&Env::new(&self.0.store, &self.0.clock, &settings), "ListTables", json!({})).unwrap();
    }

    /// Moves the clock on, and does all that is then due.
    pub fn pass(&self, duration_ms: u64) {
        self.0.clock.advance(duration_ms);
        self.sweep();
    }

    /// How many keys the store holds for tables, and for work that is due before the day is out, merging aside.
    pub fn stored(&self) -> [usize; 2] {
        let tomorrow = (self.0.clock.wall_ms() + DAY_MS - 1).to_be_bytes();
        let count = |start: &[u8], end: &[u8]| {
            let entries = self.0.store.scan(&Range::new(start, end).first(u32::MAX)).unwrap();
            entries.iter().filter(|entry| (entry.key[0], entry.key.get(9)) != (b'd', Some(&3))).count()
        };
        [count(b"D", b"E"), count(b"d\0\0", &[&b"d"[..], &tomorrow].concat())]
    }
}

/// `TableName` is `TABLE` unless the body has one. An error is its body, and has the status 400.
pub fn call(env: &Env, operation: &str, mut body: Value) -> Result<Value, Value> {
    body.as_object_mut().unwrap().entry("TableName").or_insert(TABLE.into());
    tag_items(&mut body);
    send(env, operation, &body.to_string())
}

pub fn send(env: &Env, operation: &str, body: &str) -> Result<Value, Value> {
    let is_streams = ["ListStreams", "DescribeStream", "GetShardIterator", "GetRecords"].contains(&operation);
    let target = format!("DynamoDB{}_20120810.{operation}", if is_streams { "Streams" } else { "" });
    let response =
        testing::call(env, http::Request::post("/").header("x-amz-target", target).body(body).unwrap());
    let answer = plain(serde_json::from_slice(response.body()).unwrap());
    match response.status().as_u16() {
        200 => Ok(answer),
        400 => Err(answer),
        status => panic!("{operation} gave {status}: {answer}"),
    }
}

/// An error as `Class: message`.
pub fn describe(error: &Value) -> String {
    let (_, class) = error["__type"].as_str().unwrap().split_once('#').unwrap();
    format!("{class}: {}", error["message"].as_str().unwrap_or_default())
}

/// CreateTable's body for a key such as `"pk:S sk:N"`, billed by the request, with a stream of both images.
pub fn definition(key: &str, more: Value) -> Value {
    let usual = json!({
        "KeySchema": key_schema(key),
        "AttributeDefinitions": attributes(key),
        "BillingMode": "PAY_PER_REQUEST",
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    });
    merged(usual, more)
}

pub fn key_schema(key: &str) -> Value {
    let elements = key.split(' ').zip(["HASH", "RANGE", "RANGE"]);
    elements.map(|(part, role)| json!({"AttributeName": part.split(':').next(), "KeyType": role})).collect()
}

pub fn attributes(list: &str) -> Value {
    let parts = list.split(' ').map(|part| part.split_once(':').unwrap());
    parts.map(|(name, kind)| json!({"AttributeName": name, "AttributeType": kind})).collect()
}

/// `projected` is `ALL`, `KEYS_ONLY`, or the one attribute to include.
pub fn index(name: &str, key: &str, projected: &str) -> Value {
    let projection = match projected {
        "ALL" | "KEYS_ONLY" => json!({"ProjectionType": projected}),
        attribute => json!({"ProjectionType": "INCLUDE", "NonKeyAttributes": [attribute]}),
    };
    json!({"IndexName": name, "KeySchema": key_schema(key), "Projection": projection})
}

/// The members of both objects. Those of `more` win.
pub fn merged(mut base: Value, mut more: Value) -> Value {
    base.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    base
}

/// Adds those of `values` that the body's expressions mention, as its `ExpressionAttributeValues`.
pub fn using(values: &Value, mut body: Value) -> Value {
    let texts = body.as_object().unwrap().values().filter_map(Value::as_str);
    let words: Vec<&str> =
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != ':')).collect();
    let mut used = values.as_object().unwrap().clone();
    used.retain(|name, _| words.contains(&name.as_str()));
    if !used.is_empty() {
        body["ExpressionAttributeValues"] = used.into();
    }
    body
}

/// One member of each object, as an array.
pub fn pluck(objects: &[Value], name: &str) -> Value {
    objects.iter().map(|object| object[name].clone()).collect()
}

pub fn sorted(mut values: Vec<Value>) -> Vec<Value> {
    values.iter_mut().for_each(Value::sort_all_objects);
    values.sort_by_cached_key(Value::to_string);
    values
}

/// Tags the values in each member of a request that holds attributes.
fn tag_items(json: &mut Value) {
    let tag_members =
        |item: &mut Value| item.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(tag);
    match json {
        Value::Array(elements) => elements.iter_mut().for_each(tag_items),
        Value::Object(members) => {
            for (name, member) in members {
                match name.as_str() {
                    "Tags" => {}
                    "Value" => tag(member),
                    "Item" | "Key" | "ExclusiveStartKey" | "ExpressionAttributeValues" => tag_members(member),
                    "Keys" => member.as_array_mut().into_iter().flatten().for_each(tag_members),
                    "AttributeValueList" | "Parameters" => {
                        member.as_array_mut().into_iter().flatten().for_each(tag)
                    }
                    _ => tag_items(member),
                }
            }
        }
        _ => {}
    }
}

fn tag(value: &mut Value) {
    *value = match value {
        Value::Null => json!({"NULL": true}),
        Value::Bool(flag) => json!({"BOOL": flag}),
        Value::Number(number) => json!({"N": number.to_string()}),
        Value::String(text) => json!({"S": text}),
        Value::Array(elements) => {
            elements.iter_mut().for_each(tag);
            json!({"L": elements})
        }
        Value::Object(members) if members.keys().any(|name| TAGS.contains(&name.as_str())) => return,
        Value::Object(members) => {
            members.values_mut().for_each(tag);
            json!({"M": members})
        }
    };
}

fn plain(json: Value) -> Value {
    let Value::Object(mut members) = json else {
        return if let Value::Array(elements) = json {
            elements.into_iter().map(plain).collect()
        } else {
            json
        };
    };
    if let Some(tag) = ["S", "BOOL", "L", "M"].into_iter().find(|tag| members.contains_key(*tag)) {
        return plain(members.remove(tag).unwrap());
    }
    let number = members.get("N").and_then(Value::as_str);
    match number.and_then(|text| text.parse::<i64>().ok().filter(|integer| integer.to_string() == text)) {
        Some(integer) => integer.into(),
        None if members.contains_key("NULL") => Value::Null,
        None => members.into_iter().map(|(name, member)| (name, plain(member))).collect(),
    }
}
