//! A client: it appends, reads, sweeps and moves the clock at random, and checks each answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use handler::store::{Range, Store};
use handler::{Env, Settings, testing};
use serde_json::{Value, json};

use crate::consumer::{Cursor, Shard};
use crate::model::{Append, Content, Log, Outcome, Page};
use crate::stepped::Parked;
use crate::store::Seat;
use crate::world::{Call, World};

const HOUR_MS: u64 = 3_600_000;
pub const BASIN: &str = "simulated";
/// The basin, name and retention of each log. The last is a table's change stream.
pub const LOGS: [(&str, &str, u64); 3] = [
    (BASIN, "brief", HOUR_MS),
    (BASIN, "lasting", 30 * HOUR_MS),
    ("dynamodb-streams", "table", 24 * HOUR_MS),
];
pub const TABLE: usize = 2;

pub struct Client<'a> {
    pub world: &'a World,
    pub rng: Rng,
    pub cursor: Option<Cursor>,
    pub parked: Parked,
    pub seat: usize,
}

pub struct Answer {
    pub status: u16,
    pub body: Value,
    pub call: Call,
}

impl<'a> Client<'a> {
    pub fn new(world: &'a World, seat: usize) -> Self {
        Self { world, rng: world.state().rng.fork(), cursor: None, parked: Parked::default(), seat }
    }

    pub fn set_up(&mut self) -> Vec<Shard> {
        let create = |path, body| assert_eq!(self.s2("POST", path, BASIN, body, None).unwrap().status, 201);
        create("basins", json!({ "basin": BASIN }));
        for (_, name, retention_ms) in &LOGS[..TABLE] {
            create(
                "streams",
                json!({ "stream": name, "config": { "retention_policy": { "age": retention_ms / 1000 } } }),
            );
        }
        let table = json!({
            "TableName": "table",
            "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }],
            "AttributeDefinitions": [{ "AttributeName": "id", "AttributeType": "N" }],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_IMAGE" },
        });
        assert_eq!(self.dynamodb("DynamoDB_20120810.CreateTable", table, None).unwrap().status, 200);
        self.world.state().logs =
            LOGS.map(|(_, _, retention_ms)| Log::new(retention_ms, testing::SetClock::START_MS)).into();
        ["s2.simulated.brief", "s2.simulated.lasting", "table"].map(|table| self.find_shard(table)).into()
    }

    pub fn step(&mut self, shards: &[Shard]) {
        let log = self.rng.usize(..LOGS.len());
        match self.rng.u32(..100) {
            0..40 if log == TABLE => self.put_item(),
            0..40 => self.append(log),
            40..50 => self.read_somewhere(log),
            50..58 => self.seek(log, &shards[log]),
            58..78 => _ = self.consume(shards),
            78..84 => self.sweep(),
            _ => self.move_clock(),
        }
    }

    /// With the store sound again, all that is retained can be read, and in the end all space is freed.
    pub fn audit(&mut self, shards: &[Shard]) {
        for (log, shard) in shards.iter().enumerate() {
            self.read(log, "seq_num", 0, 1000);
            self.consume_all(log, shard, shards);
        }
        let check = self.send(http::Request::post("/_tailrace/verify"), json!({}), None).unwrap().body;
        assert_eq!((&check["problems"], &check["next"]), (&json!([]), &Value::Null));
        let much_later_ms = self.world.state().peak_wall_ms + 40 * HOUR_MS;
        self.world.state().set_clock(much_later_ms);
        self.sweep();
        for space in ["c", "i"] {
            let left = self.world.durable.scan(&Range::prefixed(space.into()).first(1)).unwrap();
            assert_eq!(
                left.first().map(|entry| &entry.key),
                None,
                "a chunk or its index entry was never freed"
            );
        }
    }

    fn move_clock(&mut self) {
        let mut state = self.world.state();
        let wall_ms = match self.rng.u32(..20) {
            0..4 => state.wall_ms - self.rng.u64(1..5000),
            4 => state.wall_ms + self.rng.u64(..12 * HOUR_MS),
            // Within seconds of the time at which some record expires.
            5..8 => {
                let log = self.rng.usize(..LOGS.len());
                let written_ms =
                    self.rng.choice(&state.logs[log].records).map_or(0, |record| record.timestamp);
                state.wall_ms.max(written_ms + LOGS[log].2 - self.rng.u64(..3000))
            }
            8..10 => state.wall_ms + handler::limits::COLD_MS,
            _ => state.wall_ms + self.rng.u64(..1500),
        };
        state.set_clock(wall_ms);
    }

    fn sweep(&self) {
        let answer = self.send(http::Request::post("/_tailrace/sweep"), Value::Null, None);
        assert!(answer.is_none_or(|answer| answer.body == json!({ "more": false })));
    }

    pub fn label(&mut self) -> String {
        format!("{:016x}", self.rng.u64(..))
    }

    /// Enough, now and then, to seal a chunk or to fill one.
    fn padding(&mut self) -> String {
        "x".repeat(if self.rng.u32(..200) == 0 { 66_000 } else { [0, 0, 400, 1600][self.rng.usize(..4)] })
    }

    fn put_item(&mut self) {
        let (id, label) = (self.rng.u8(..3).to_string(), self.label());
        let item = json!({ "id": { "N": id }, "body": { "S": label }, "padding": { "S": self.padding() } });
        let append = Append { log: TABLE, records: vec![(Content::Data(label), None)], ..Append::default() };
        let body = json!({ "TableName": "table", "Item": item });
        if let Some(answer) = self.dynamodb("DynamoDB_20120810.PutItem", body, Some(append)) {
            assert!(answer.status == 200 && answer.call.outcomes.len() == 1, "{}", answer.body);
        }
    }

    fn append(&mut self, log: usize) {
        let (append, body) = self.some_append(log);
        let path = format!("streams/{}/records", LOGS[log].1);
        if let Some(Answer { status, body, call }) = self.s2("POST", &path, BASIN, body, Some(append)) {
            self.check_append(status, &body, call.outcomes.first());
        }
    }

    /// An append as the model takes it, and as a request's body.
    pub fn some_append(&mut self, log: usize) -> (Append, Value) {
        let (tail, now_ms) = {
            let state = self.world.state();
            (state.logs[log].tail(), state.wall_ms)
        };
        let mut append = Append { log, ..Append::default() };
        append.match_seq_num = (self.rng.u32(..4) == 0).then_some(tail);
        append.fencing_token =
            self.rng.choice(["", "a", "b"]).filter(|_| self.rng.u32(..4) == 0).map(String::from);
        let mut records = Vec::new();
        for _ in 0..self.rng.u32(1..5) {
            let content = match self.rng.u32(..30) {
                0..2 => Content::Fence(self.rng.choice(["", "a", "b"]).unwrap().into()),
                2 => Content::Trim(self.rng.u64(..tail + 6)),
                _ => Content::Data(self.label()),
            };
            let (name, value, body) = match &content {
                Content::Data(label) => ("padding", self.padding(), label.clone().into_bytes()),
                Content::Fence(token) => ("", "fence".into(), token.clone().into_bytes()),
                Content::Trim(seq_num) => ("", "trim".into(), seq_num.to_be_bytes().into()),
            };
            let timestamp = self.rng.bool().then(|| now_ms - 2000 + self.rng.u64(..3000));
            let [name, value, body] =
                [name.as_bytes(), value.as_bytes(), &body].map(|bytes| BASE64_STANDARD.encode(bytes));
            records.push(json!({ "timestamp": timestamp, "headers": [[name, value]], "body": body }));
            append.records.push((content, timestamp));
        }
        let body = json!({ "records": records, "match_seq_num": append.match_seq_num, "fencing_token": append.fencing_token });
        (append, body)
    }

    pub fn check_append(&self, status: u16, body: &Value, modelled: Option<&Outcome>) {
        let (event, outcome) = match (status, body["fencing_token_mismatch"].as_str()) {
            (200, _) => {
                let (start, end) = (number(&body["start"]["seq_num"]), number(&body["end"]["seq_num"]));
                (
                    "append acknowledged",
                    Outcome::Appended { start, end, last_timestamp: number(&body["end"]["timestamp"]) },
                )
            }
            (412, Some(token)) => ("refused for its fencing token", Outcome::WrongToken(token.into())),
            (412, None) => {
                ("refused for its sequence number", Outcome::WrongSeqNum(number(&body["seq_num_mismatch"])))
            }
            _ => panic!("an append was answered {status} {body}"),
        };
        assert_eq!(Some(&outcome), modelled, "the answer to an append is not the model's");
        self.world.state().count(event);
    }

    /// A time that is a record's own millisecond or next to it, or else about now.
    pub fn some_time(&mut self, log: usize) -> u64 {
        let state = self.world.state();
        let record =
            self.rng.choice(state.logs[log].records.iter().rev().take(20)).filter(|_| self.rng.u32(..5) > 0);
        record.map_or(state.wall_ms, |record| record.timestamp) + 1 - self.rng.u64(..3)
    }

    fn read_somewhere(&mut self, log: usize) {
        let tail = self.world.state().logs[log].tail();
        let (parameter, from) = if self.rng.bool() {
            ("seq_num", self.rng.u64(..=tail))
        } else {
            ("timestamp", self.some_time(log))
        };
        let count = self.rng.usize(1..12);
        self.read(log, parameter, from, count);
    }

    fn read(&self, log: usize, parameter: &str, from: u64, count: usize) {
        let ((basin, name, _), before) = (LOGS[log], self.world.state().logs[log].before());
        let path = format!("streams/{name}/records?{parameter}={from}&count={count}");
        let Some(Answer { status, body, call }) = self.s2("GET", &path, basin, Value::Null, None) else {
            return;
        };
        assert!(matches!(status, 200 | 416), "a read was answered {status} {body}");

        let records = self.records_of(log, &body, "record read");
        let state = self.world.state();
        let start = if parameter == "seq_num" { from } else { state.logs[log].seek(from) };
        let (is_last, earliest_ms) = (records.len() < count, call.earliest_ms);
        let page =
            Page { before, start: start..=start, records, is_last, skips_commands: false, earliest_ms };
        state.logs[log].check(&page, state.peak_wall_ms);
    }

    /// The records in a batch of a read, each with the timestamp that the model gives it.
    pub fn records_of(&self, log: usize, batch: &Value, event: &'static str) -> Vec<(u64, Content)> {
        let mut state = self.world.state();
        let mut records = Vec::new();
        for record in batch["records"].as_array().into_iter().flatten() {
            let seq_num = number(&record["seq_num"]);
            let modelled = state.logs[log].records.get(seq_num as usize).map(|record| record.timestamp);
            assert_eq!(Some(number(&record["timestamp"])), modelled, "the timestamp of record {seq_num}");
            records.push((seq_num, content(log, record)));
            state.count(event);
        }
        records
    }

    fn s2(
        &self,
        method: &str,
        path: &str,
        basin: &str,
        body: Value,
        append: Option<Append>,
    ) -> Option<Answer> {
        let request = http::Request::builder().method(method).uri(format!("/v1/{path}"));
        self.send(request.header("s2-basin", basin).header("s2-format", "base64"), body, append)
    }

    pub fn dynamodb(&self, target: &str, body: Value, append: Option<Append>) -> Option<Answer> {
        self.send(http::Request::post(format!("/?{target}")).header("x-amz-target", target), body, append)
    }

    /// Returns `None` if the server failed, which it may only do when its store has.
    fn send(&self, request: http::request::Builder, body: Value, append: Option<Append>) -> Option<Answer> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = request.header("content-type", "application/json").body(body).unwrap();
        let line = format!("{} {}", request.method(), request.uri());
        let (response, call) = self.call(&line, Vec::from_iter(append), |env| testing::call(env, request));
        let (status, body) = (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap());
        self.world.state().history.push(format!("{} got {status}", self.seat));
        assert!(status < 500 || call.met_fault, "the server failed by itself: {body}");
        (status < 500).then_some(Answer { status, body, call })
    }

    /// Makes one call into the handler, on an instance that has seen no other.
    pub fn call<T>(&self, line: &str, appends: Vec<Append>, work: impl FnOnce(&Env) -> T) -> (T, Call) {
        let mut state = self.world.state();
        let line = format!("{} at {}: {line} {appends:?}", self.seat, state.wall_ms);
        state.history.push(line);
        *state.call(self.seat) = Call { appends, earliest_ms: u64::MAX, ..Call::default() };
        drop(state);

        let seat = Seat { world: self.world, index: self.seat };
        let settings = Settings { sweep_on_request: false, ..Settings::default() };
        let result = work(&Env::new(&seat, &seat, &settings));

        let mut state = self.world.state();
        let call = std::mem::take(state.call(self.seat));
        state.history.push(format!("{} is done; in the model, {:?}", self.seat, call.outcomes));
        (result, call)
    }
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// What a record of an S2 read holds.
fn content(log: usize, record: &Value) -> Content {
    let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap();
    let body = decode(&record["body"]);
    match &decode(&record["headers"][0][1])[..] {
        _ if log == TABLE => crate::consumer::content(&serde_json::from_slice(&body).unwrap()),
        b"fence" => Content::Fence(String::from_utf8(body).unwrap()),
        b"trim" => Content::Trim(u64::from_be_bytes(body.try_into().unwrap())),
        _ => Content::Data(String::from_utf8(body).unwrap()),
    }
}
