//! A server in memory whose entries a test can change, and whose calls to the store it can come between.

use std::collections::BTreeMap;

use handler::store::{
    Entry, MemoryStore, Range, Scan, Store, StoreError, Transaction, Value as Stored, Writes,
};
use handler::testing::{self, Native, SetClock};
use handler::{Clock, Env, Settings, limits};
use serde_json::{Value, json};

pub const BASIN: &str = "my-basin";
pub const NOW_SECS: u64 = SetClock::START_MS / 1000;
pub const DAY_MS: u64 = 86_400_000;
const KEY: &str = "BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwc=";

pub type Entries = BTreeMap<Vec<u8>, Vec<u8>>;
pub type Answer = (u16, Value);

pub struct Server(pub Native);

impl Server {
    pub fn new() -> Self {
        let server = Self(Native::default());
        server.ok("POST /v1/basins", json!({ "basin": BASIN }));
        server
    }

    pub fn holding(entries: &Entries, now_ms: u64) -> Self {
        let server = Self(Native::default());
        let puts =
            entries.iter().map(|(key, value)| Entry { key: key.clone(), value: value.clone() }).collect();
        server.write(Writes { puts, ..Writes::default() });
        server.0.clock.set(now_ms);
        server
    }

    pub fn now_ms(&self) -> u64 {
        self.0.clock.wall_ms()
    }

    pub fn entries(&self, prefix: &[u8]) -> Entries {
        let all = self.0.store.scan(&Range::new([], [u8::MAX; 9]).first(u32::MAX)).unwrap();
        all.into_iter()
            .filter(|entry| entry.key.starts_with(prefix))
            .map(|entry| (entry.key, entry.value))
            .collect()
    }

    pub fn key(&self, prefix: &[u8], nth: usize) -> Vec<u8> {
        self.entries(prefix).into_keys().nth(nth).unwrap()
    }

    pub fn stored_bytes(&self, prefix: &[u8]) -> usize {
        self.entries(prefix).iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    fn write(&self, writes: Writes) {
        self.0.store.begin(0).commit(writes).unwrap();
    }

    pub fn put(&self, key: &[u8], value: &[u8]) {
        self.write(Writes {
            puts: vec![Entry { key: key.into(), value: value.into() }],
            ..Writes::default()
        });
    }

    pub fn remove(&self, key: &[u8]) {
        self.write(Writes { deletes: vec![key.into()], ..Writes::default() });
    }

    /// Flips a bit in the middle of a value.
    pub fn damage(&self, key: &[u8]) {
        let mut value = self.0.store.get(key).unwrap().unwrap();
        let middle = value.len() / 2;
        value[middle] ^= 1;
        self.put(key, &value);
    }

    pub fn call(&self, line: &str, body: Value) -> Answer {
        call(&self.0.env(), line, body)
    }

    #[track_caller]
    pub fn ok(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.call(line, body);
        assert!(status < 300, "{line} gave {status} {answer}");
        answer
    }

    pub fn create(&self, stream: &str, retention: Value) {
        self.ok(&format!("PUT /v1/streams/{stream}"), json!({ "retention_policy": retention }));
    }

    pub fn append<S: AsRef<str>>(&self, stream: &str, bodies: &[S]) {
        let records: Vec<_> = bodies.iter().map(|body| json!({ "body": body.as_ref() })).collect();
        self.ok(&format!("POST /v1/streams/{stream}/records"), json!({ "records": records }));
    }

    /// Makes a stream that keeps its records for good, each a chunk of its own, a millisecond apart.
    pub fn create_with_chunks(&self, stream: &str, count: usize) {
        self.create(stream, json!({ "infinite": {} }));
        for n in 0..count {
            self.append(stream, &[format!("{n:.<1600}")]);
            self.0.clock.advance(1);
        }
    }

    pub fn trim(&self, stream: &str, seq_num: u8) {
        let command =
            json!({ "headers": [["", "trim"]], "body": format!("\0\0\0\0\0\0\0{}", char::from(seq_num)) });
        self.ok(&format!("POST /v1/streams/{stream}/records"), json!({ "records": [command] }));
    }

    /// The numbers of the records that a read gives, or else its status.
    pub fn read(&self, stream: &str, query: &str) -> Result<Vec<u64>, u16> {
        match self.call(&format!("GET /v1/streams/{stream}/records?{query}"), Value::Null) {
            (200, batch) => Ok(batch["records"].as_array().unwrap().iter().map(seq_num).collect()),
            (status, _) => Err(status),
        }
    }

    /// Every record of a stream.
    pub fn records(&self, stream: &str) -> Vec<Value> {
        let mut records: Vec<Value> = Vec::new();
        loop {
            let from = records.last().map_or(0, |last| seq_num(last) + 1);
            match self.call(&format!("GET /v1/streams/{stream}/records?seq_num={from}"), Value::Null) {
                (200, mut batch) if batch["records"] != json!([]) => {
                    records.append(batch["records"].as_array_mut().unwrap())
                }
                (200 | 416, _) => return records,
                other => panic!("{other:?}"),
            }
        }
    }

    pub fn streams(&self) -> Vec<String> {
        let list = self.ok("GET /v1/streams", Value::Null);
        list["streams"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stream| stream["name"].as_str().unwrap().into())
            .collect()
    }

    /// Makes a table with an index on `tag`, a stream, tags, and a TTL in `expires`.
    pub fn create_table(&self, name: &str) {
        let key = |name| json!([{ "AttributeName": name, "KeyType": "HASH" }]);
        let definition = json!({
            "TableName": name,
            "KeySchema": key("id"),
            "AttributeDefinitions": (["id", "tag"].map(|name| json!({ "AttributeName": name, "AttributeType": "S" }))),
            "GlobalSecondaryIndexes": [{ "IndexName": "by-tag", "KeySchema": key("tag"), "Projection": { "ProjectionType": "ALL" } }],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_IMAGE" },
            "Tags": [{ "Key": "team", "Value": "shop" }],
        });
        self.ok("CreateTable", definition);
        let ttl = json!({ "Enabled": true, "AttributeName": "expires" });
        self.ok("UpdateTimeToLive", json!({ "TableName": name, "TimeToLiveSpecification": ttl }));
    }

    pub fn put_item(&self, table: &str, id: &str, tag: &str, expires_secs: u64) {
        self.ok("PutItem", json!({ "TableName": table, "Item": item(id, tag, expires_secs) }));
    }

    /// Moves the clock on, and does all that is then due.
    #[track_caller]
    pub fn pass(&self, duration_ms: u64) {
        self.0.clock.advance(duration_ms);
        assert!(
            (0..20).any(|_| self.ok("POST /_tailrace/sweep", Value::Null)["more"] == false),
            "the sweep is stuck"
        );
    }

    pub fn cool(&self) {
        self.pass(limits::COLD_MS);
    }

    /// Runs one slice of the sweep, as a request does under Spin. No time passes meanwhile.
    pub fn slice(&self) -> Answer {
        call(&Env::new(&self.0.store, &Stopped(self.now_ms()), &Settings::default()), "ListTables", json!({}))
    }

    pub fn problems(&self) -> Vec<String> {
        verify(&self.0.env()).0
    }

    pub fn metric(&self, name: &str) -> f64 {
        let response = self.0.call(http::Request::get("/metrics").body("").unwrap());
        let (text, start) = (str::from_utf8(response.body()).unwrap(), format!("tailrace_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
    }

    /// Runs `work` on a store that calls `hook` ahead of each call, and fails if that does.
    pub fn hooked<T>(
        &self,
        hook: impl Fn(Call) -> Result<(), StoreError>,
        work: impl FnOnce(&Env) -> T,
    ) -> T {
        work(&Env::new(&Hooked { store: &self.0.store, hook: &hook }, &self.0.clock, &self.0.settings))
    }
}

pub fn item(id: &str, tag: &str, expires_secs: u64) -> Value {
    json!({ "id": { "S": id }, "tag": { "S": tag }, "expires": { "N": expires_secs.to_string() } })
}

pub fn seq_num(record: &Value) -> u64 {
    record["seq_num"].as_u64().unwrap()
}

/// `line` is an operation of DynamoDB, or else a method, a path and perhaps a basin other than `BASIN`.
pub fn call(env: &Env, line: &str, body: Value) -> Answer {
    let request = match line.split(' ').collect::<Vec<_>>()[..] {
        [method, path, ref basin @ ..] => http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", "application/json")
            .header("s2-basin", *basin.first().unwrap_or(&BASIN))
            .header("s2-encryption-key", KEY),
        _ => {
            let is_streams =
                ["ListStreams", "DescribeStream", "GetShardIterator", "GetRecords"].contains(&line);
            let api = if is_streams { "DynamoDBStreams" } else { "DynamoDB" };
            http::Request::post("/").header("x-amz-target", format!("{api}_20120810.{line}"))
        }
    };
    send(env, request, &body)
}

pub fn send(env: &Env, request: http::request::Builder, body: &Value) -> Answer {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let response = testing::call(env, request.body(body).unwrap());
    (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap_or_default())
}

/// The problems, the number of entries checked, and the number of pages.
pub fn verify(env: &Env) -> (Vec<String>, u64, usize) {
    let (mut problems, mut checked, mut after) = (Vec::new(), 0, Value::Null);
    for pages in 1.. {
        let (status, mut page) = call(env, "POST /_tailrace/verify", json!({ "after": after }));
        assert_eq!(status, 200, "{page}");
        problems.extend(
            page["problems"].as_array().unwrap().iter().map(|line| line.as_str().unwrap().to_owned()),
        );
        (checked, after) = (checked + page["checked"].as_u64().unwrap(), page["next"].take());
        if after.is_null() {
            return (problems, checked, pages);
        }
    }
    unreachable!()
}

struct Stopped(u64);

impl Clock for Stopped {
    fn wall_ms(&self) -> u64 {
        self.0
    }

    fn monotonic_ms(&self) -> u64 {
        0
    }

    fn sleep(&self, _duration_ms: u64) {}
}

pub enum Call<'a> {
    Read,
    Commit(&'a Writes),
    Count,
}

#[derive(Clone, Copy)]
struct Hooked<'a> {
    store: &'a MemoryStore,
    hook: &'a dyn Fn(Call) -> Result<(), StoreError>,
}

impl Store for Hooked<'_> {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Stored>, StoreError> {
        (self.hook)(Call::Read).and_then(|()| self.store.get_many(keys))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        (self.hook)(Call::Read).and_then(|()| self.store.scan(scan))
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Stored, StoreError> {
        self.store.watch(key, seen, timeout_ms)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(Attempt(*self, self.store.begin(conflicts)))
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        if (self.hook)(Call::Count).is_ok() {
            self.store.count(deltas);
        }
    }

    fn draining(&self) -> bool {
        false
    }
}

struct Attempt<'a>(Hooked<'a>, Box<dyn Transaction + 'a>);

impl Transaction for Attempt<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Stored>, StoreError> {
        (self.0.hook)(Call::Read).and_then(|()| self.1.get_many(keys))
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        (self.0.hook)(Call::Commit(&writes)).and_then(|()| self.1.commit(writes))
    }
}
