//! A client's use of the DynamoDB Streams API: it takes an iterator, and reads on from it over many steps.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::client::{Answer, Client};
use crate::model::{Content, Page};

const ITERATOR_LIFETIME_MS: u64 = 15 * 60 * 1000;

pub struct Shard {
    arn: Value,
    id: Value,
    /// The `SequenceNumber` of the log's first record.
    first_number: u128,
}

pub struct Cursor {
    log: usize,
    iterator: Value,
    issued_at_ms: u64,
    position: RangeInclusive<u64>,
    loss: Loss,
}

/// What must happen if the next record is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Loss {
    Reported,
    PassedOver,
    /// The seek may or may not have led to the oldest retained record.
    Either,
}

impl Client<'_> {
    fn streams(&self, operation: &str, body: Value) -> Option<Answer> {
        self.dynamodb(&format!("DynamoDBStreams_20120810.{operation}"), body, None)
    }

    pub fn find_shard(&self, table: &str) -> Shard {
        let arn = self.streams("ListStreams", json!({ "TableName": table })).unwrap().body["Streams"][0]["StreamArn"].take();
        let description = self.streams("DescribeStream", json!({ "StreamArn": arn })).unwrap().body;
        let shard = &description["StreamDescription"]["Shards"][0];
        let first_number = sequence_number(&shard["SequenceNumberRange"]["StartingSequenceNumber"]) + 1;
        Shard { arn, id: shard["ShardId"].clone(), first_number }
    }

    pub fn seek(&mut self, log: usize, shard: &Shard) {
        let kinds = ["AT_TIMESTAMP", "AT_TIMESTAMP", "AT_SEQUENCE_NUMBER", "LATEST", "TRIM_HORIZON"];
        let kind = self.rng.choice(kinds).unwrap();
        self.take_iterator(log, shard, kind);
    }

    fn take_iterator(&mut self, log: usize, shard: &Shard, kind: &str) {
        let (time_ms, tail_before) = (self.some_time(log), self.world.state().logs[log].tail());
        let seq_num = self.rng.u64(..=tail_before);
        let request = json!({
            "StreamArn": shard.arn,
            "ShardId": shard.id,
            "ShardIteratorType": kind,
            "Timestamp": (kind == "AT_TIMESTAMP").then_some(time_ms as f64 / 1000.0),
            "SequenceNumber": (kind == "AT_SEQUENCE_NUMBER").then(|| (shard.first_number + u128::from(seq_num)).to_string()),
        });
        let now_ms = self.world.state().wall_ms;
        let Some(Answer { mut body, .. }) = self.streams("GetShardIterator", request) else { return };

        let mut state = self.world.state();
        let (model, peak_ms) = (&state.logs[log], state.peak_wall_ms);
        let is_future = kind == "AT_TIMESTAMP" && time_ms > now_ms + 1000;
        match error_class(&body) {
            None if !is_future => {}
            Some("ValidationException") if is_future => return,
            Some("TrimmedDataAccessException")
                if kind == "AT_SEQUENCE_NUMBER" && model.may_be_gone(seq_num, peak_ms) =>
            {
                return;
            }
            _ => panic!("{kind} at {time_ms} or {seq_num} was answered {body}"),
        }
        let found = model.seek(time_ms);
        let (position, loss) = match kind {
            "TRIM_HORIZON" => (0..=0, Loss::PassedOver),
            "LATEST" => (tail_before..=model.tail(), Loss::Reported),
            "AT_SEQUENCE_NUMBER" => (seq_num..=seq_num, Loss::Reported),
            _ if found == 0 || model.may_be_gone(found - 1, peak_ms) => {
                (found.min(tail_before)..=found, Loss::Either)
            }
            _ => {
                if found < tail_before {
                    state.count("seek into the middle");
                }
                (found.min(tail_before)..=found, Loss::Reported)
            }
        };
        self.cursor = Some(Cursor {
            log,
            iterator: body["ShardIterator"].take(),
            issued_at_ms: now_ms,
            position,
            loss,
        });
    }

    pub fn consume_all(&mut self, log: usize, shard: &Shard, shards: &[Shard]) {
        self.take_iterator(log, shard, "TRIM_HORIZON");
        while self.consume(shards) {}
    }

    /// Reads a page, and returns whether it had records.
    pub fn consume(&mut self, shards: &[Shard]) -> bool {
        let Some(mut cursor) = self.cursor.take() else { return false };
        let (before, now_ms) = {
            let state = self.world.state();
            (state.logs[cursor.log].before(), state.wall_ms)
        };
        let limit = self.rng.usize(1..8);
        let request = json!({ "ShardIterator": cursor.iterator, "Limit": limit });
        let Some(Answer { mut body, call, .. }) = self.streams("GetRecords", request) else {
            self.cursor = Some(cursor);
            return false;
        };

        let mut state = self.world.state();
        let (model, peak_ms) = (&state.logs[cursor.log], state.peak_wall_ms);
        let has_expired = now_ms > cursor.issued_at_ms + ITERATOR_LIFETIME_MS;
        let may_be_trimmed =
            cursor.loss != Loss::PassedOver && model.may_be_gone(*cursor.position.start(), peak_ms);
        let refusal = match (error_class(&body), has_expired) {
            (None, false) => None,
            (Some("ExpiredIteratorException"), true) => Some("iterator expired"),
            (Some("TrimmedDataAccessException"), false) if may_be_trimmed => Some("iterator trimmed"),
            _ => {
                panic!("an iterator of {} at {:?} was answered {body}", cursor.issued_at_ms, cursor.position)
            }
        };
        if let Some(event) = refusal {
            state.count(event);
            return false;
        }

        let (start, mut records) = (cursor.position.clone(), Vec::new());
        for record in body["Records"].as_array().unwrap() {
            let seq_num = (sequence_number(&record["dynamodb"]["SequenceNumber"])
                - shards[cursor.log].first_number) as u64;
            let lost =
                (*cursor.position.end()..seq_num.min(model.tail())).find(|seq_num| model.is_data(*seq_num));
            assert!(cursor.loss != Loss::Reported || lost.is_none(), "record {lost:?} was lost in silence");
            (cursor.position, cursor.loss) = (seq_num + 1..=seq_num + 1, Loss::Reported);
            records.push((seq_num, content(record)));
        }
        // A page ends early where records have just been lost, so that the next one can report that.
        let count = records.len();
        let is_last = count == 0 || (count < limit && !model.may_be_gone(*cursor.position.start(), peak_ms));
        model.check(
            &Page { before, start, records, is_last, skips_commands: true, earliest_ms: call.earliest_ms },
            peak_ms,
        );
        (0..count).for_each(|_| state.count("record consumed"));
        self.cursor =
            Some(Cursor { iterator: body["NextShardIterator"].take(), issued_at_ms: now_ms, ..cursor });
        count > 0
    }
}

fn error_class(body: &Value) -> Option<&str> {
    body["__type"].as_str()?.rsplit('#').next()
}

fn sequence_number(value: &Value) -> u128 {
    value.as_str().unwrap().parse().unwrap()
}

/// The label in a change record.
pub fn content(record: &Value) -> Content {
    Content::Data(record["dynamodb"]["NewImage"]["body"]["S"].as_str().unwrap().into())
}
