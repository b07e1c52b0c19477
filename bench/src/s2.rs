//! The S2 calls that the loads are made of, all in one basin.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::json;

use crate::RECORD_BYTES;
use crate::client::{Call, Client, Load, call};
use crate::servers::Server;

pub const BASIN: &str = "benchmark";
const JSON: (&str, &str) = ("content-type", "application/json");

pub fn stream_name(stream: usize) -> String {
    format!("s{stream:06}")
}

pub fn record_body() -> String {
    let mut random = fastrand::Rng::with_seed(0);
    std::iter::repeat_with(|| random.alphanumeric()).take(RECORD_BYTES).collect()
}

/// Creates the basin, with this many streams in it.
pub async fn set_up(server: &Server, streams: usize) -> Result<()> {
    let basin = json!({ "basin": BASIN, "config": { "create_stream_on_append": true } });
    server.client().await?.ok(call("POST", "/v1/basins", &[JSON], basin.to_string())).await?;
    Load::prepare(server.port, 32, streams, |stream| {
        let body = json!({ "stream": stream_name(stream) }).to_string();
        call("POST", "/v1/streams", &[("s2-basin", BASIN), JSON], body)
    })
    .await
}

pub fn json_batch(body: &str) -> Bytes {
    json!({ "records": [{ "body": body }] }).to_string().into()
}

/// A protobuf batch with a record for each timestamp.
pub fn protobuf_batch(timestamps: impl Iterator<Item = u64>) -> Bytes {
    let body = record_body();
    protobuf_records(timestamps.map(|timestamp| (timestamp, body.as_str())))
}

/// Bodies that differ, for data that goes cold: copies of one body would compress to nothing.
#[derive(Clone)]
pub struct Bodies(Arc<str>);

impl Bodies {
    pub fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        Self(std::iter::repeat_with(|| random.alphanumeric()).take(1 << 24).collect::<String>().into())
    }

    /// A protobuf batch with a record for each millisecond from `first_ms`.
    pub fn batch(&self, first_ms: u64, records: usize) -> Bytes {
        let body = |at_ms| &self.0[at_ms as usize * RECORD_BYTES % self.0.len()..][..RECORD_BYTES];
        protobuf_records((first_ms..).take(records).map(|at_ms| (at_ms, body(at_ms))))
    }
}

/// A protobuf batch of these timestamps and bodies.
pub fn protobuf_records<'a>(records: impl Iterator<Item = (u64, &'a str)>) -> Bytes {
    fn field(out: &mut Vec<u8>, tag: u8, mut number: u64) {
        out.push(tag);
        while number >= 0x80 {
            out.push(number as u8 | 0x80);
            number >>= 7;
        }
        out.push(number as u8);
    }
    let mut batch = Vec::new();
    for (timestamp, body) in records {
        let mut record = Vec::new();
        field(&mut record, 0x08, timestamp);
        field(&mut record, 0x1a, body.len() as u64);
        record.extend(body.bytes());
        field(&mut batch, 0x0a, record.len() as u64);
        batch.extend(record);
    }
    batch.into()
}

pub fn append(stream: usize, batch: Bytes, headers: &[(&str, &str)]) -> Call {
    let format = if batch.starts_with(b"{") { JSON } else { ("content-type", "application/protobuf") };
    let path = format!("/v1/streams/{}/records", stream_name(stream));
    call("POST", &path, &[&[("s2-basin", BASIN), format], headers].concat(), batch)
}

pub fn read(stream: usize, query: &str, accept: &str) -> Call {
    let path = format!("/v1/streams/{}/records?{query}", stream_name(stream));
    call("GET", &path, &[("s2-basin", BASIN), ("accept", accept)], "")
}

/// Reads a stream whole, checks that it is gapless and that each body is `body`, and returns its length.
pub async fn read_back(client: &mut Client, stream: usize, body: &str) -> Result<u64> {
    let mut next = 0;
    loop {
        let response = client.send(read(stream, &format!("seq_num={next}"), "application/json")).await?;
        if response.status() == 416 {
            return Ok(next);
        }
        let batch: serde_json::Value = serde_json::from_slice(response.body())?;
        let records = batch["records"].as_array().filter(|records| !records.is_empty());
        for record in records.with_context(|| format!("no records from {next}: {batch}"))? {
            ensure!(record["seq_num"] == next && record["body"] == body, "record {next} is {record}");
            next += 1;
        }
    }
}
