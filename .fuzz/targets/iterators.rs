//! Shard iterators. The first line is a `Timestamp`, a `SequenceNumber` in quotes, or nothing. The rest is a
//! position and bytes to write over the iterator from there, after which it must be refused.

#![no_main]

use std::sync::LazyLock;

use serde_json::{Value, json};
use tailrace_fuzz::{START_MS, Server, TABLE_STREAM, split_once};

static SHARD_ID: LazyLock<Value> = LazyLock::new(|| {
    let answer = Server::start().dynamodb("DescribeStream", json!({ "StreamArn": TABLE_STREAM }).to_string());
    answer.unwrap()["StreamDescription"]["Shards"][0]["ShardId"].take()
});

/// How many of the three records a time should give, by floating point, unless that is too close to call.
fn records_since(number: &str) -> Option<usize> {
    let since_ms = number.parse::<f64>().ok()? * 1000.0 - START_MS as f64;
    let cuts_ms = [1.0, 1001.0, 2001.0];
    let is_clear = cuts_ms.iter().all(|cut_ms| (since_ms - cut_ms).abs() > 0.01);
    is_clear.then(|| cuts_ms.iter().filter(|cut_ms| since_ms < **cut_ms).count())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (start, edit) = split_once(input, b"\n");
    let start = String::from_utf8_lossy(start);
    let members = match start.chars().next() {
        None => r#""TRIM_HORIZON""#.into(),
        Some('"') => format!(r#""AFTER_SEQUENCE_NUMBER","SequenceNumber":{start}"#),
        Some(_) => format!(r#""AT_TIMESTAMP","Timestamp":{start}"#),
    };
    let body =
        format!(r#"{{"StreamArn":"{TABLE_STREAM}","ShardId":{},"ShardIteratorType":{members}}}"#, *SHARD_ID);
    let server = Server::start();
    let Ok(answer) = server.dynamodb("GetShardIterator", body) else { return };
    let iterator = answer["ShardIterator"].as_str().unwrap();
    let read =
        |iterator: &str| server.dynamodb("GetRecords", json!({ "ShardIterator": iterator }).to_string());

    if let [position, bytes @ ..] = edit {
        let mut altered = iterator.as_bytes().to_vec();
        let from = usize::from(*position).min(altered.len());
        altered.splice(from..(from + bytes.len().max(1)).min(altered.len()), bytes.iter().copied());
        let altered = String::from_utf8_lossy(&altered);
        assert_eq!(read(&altered).is_ok(), altered == iterator, "{altered}");
    } else {
        let count = read(iterator).unwrap()["Records"].as_array().unwrap().len();
        assert!(records_since(&start).is_none_or(|wanted| count == wanted), "{start} gave {count} records");
    }
});
