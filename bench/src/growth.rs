//! What operations cost in a large database, against a small one.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::client::{Call, Client, Load, call};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, dynamodb, s2};

const BATCH_RECORDS: usize = 1000;
const SHORT_STREAM_RECORDS: usize = 10;
/// Calls in each median.
const CALLS: usize = 1000;
/// Each sweep frees this many streams' records, 100 in each.
const SWEPT_STREAMS: usize = 1000;

/// A server whose stream 0 is long, with a record each millisecond. Its other streams are short.
struct Filled {
    title: &'static str,
    server: Server,
    streams: usize,
    long_records: u64,
    first_ms: u64,
    shard: Value,
}

impl Filled {
    async fn new(title: &'static str, streams: usize, records: usize, flags: &[&str]) -> Result<Self> {
        let server = Server::start(Kind::Tailrace, flags).await?;
        s2::set_up(&server, streams).await?;
        let first_ms = (SystemTime::UNIX_EPOCH.elapsed()? - Duration::from_secs(6 * 3600)).as_millis() as u64;
        let bodies = s2::Bodies::new();
        let batch = move |from: usize, len: usize| bodies.batch(first_ms + from as u64, len);
        let short = batch(0, SHORT_STREAM_RECORDS);
        Load::prepare(server.port, 64, streams - 1, move |n| s2::append(n + 1, short.clone(), &[])).await?;
        let long_records = records - (streams - 1) * SHORT_STREAM_RECORDS;
        let long = move |n| {
            let from = n * BATCH_RECORDS;
            s2::append(0, batch(from, BATCH_RECORDS.min(long_records - from)), &[])
        };
        Load::prepare(server.port, 1, long_records.div_ceil(BATCH_RECORDS), long).await?;
        let table = format!("s2.{}.{}", s2::BASIN, s2::stream_name(0));
        let shard = dynamodb::first_shard(&mut server.client().await?, &table).await?;
        Ok(Self { title, server, streams, long_records: long_records as u64, first_ms, shard })
    }

    fn places(&self, random: &mut fastrand::Rng) -> Vec<u64> {
        (0..CALLS).map(|_| random.u64(..self.long_records)).collect()
    }

    fn seek_to(&self, seq_num: u64) -> Call {
        let mut request = self.shard.clone();
        request["ShardIteratorType"] = "AT_TIMESTAMP".into();
        request["Timestamp"] = ((self.first_ms + seq_num) as f64 / 1000.0).into();
        dynamodb::request("GetShardIterator", request)
    }

    /// The median time of seeks to these records, of which some are checked.
    async fn seek_ms(&self, client: &mut Client, seq_nums: &[u64]) -> Result<f64> {
        for &seq_num in seq_nums.iter().step_by(100) {
            let iterator = client.json(self.seek_to(seq_num)).await?["ShardIterator"].take();
            let request = dynamodb::request("GetRecords", json!({ "ShardIterator": iterator, "Limit": 1 }));
            let found = client.json(request).await?["Records"][0]["dynamodb"]["Keys"]["seq_num"]["N"].take();
            ensure!(found.as_str() == Some(&seq_num.to_string()), "a seek to {seq_num} found {found}");
        }
        client.median_ms(seq_nums.iter().map(|seq_num| self.seek_to(*seq_num))).await
    }

    /// The time to free records that have all just expired.
    async fn sweep_ms(&self, client: &mut Client) -> Result<f64> {
        let (first, batch) = (self.streams, s2::protobuf_batch(0..100));
        let retention = [("s2-stream-config", r#"{"retention_policy":{"age":600}}"#)];
        let append = move |n| s2::append(first + n, batch.clone(), &retention);
        Load::prepare(self.server.port, 64, SWEPT_STREAMS, append).await?;
        let started = Instant::now();
        client.ok(call("POST", "/_tailrace/clock", &[], r#"{"advance_ms":700000}"#)).await?;
        while client.json(call("POST", "/_tailrace/sweep", &[], "")).await?["more"] == true {}
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    }
}

pub async fn seek(plan: Plan, report: &mut Report) -> Result<()> {
    let large = Filled::new("1,000,000 records", 1, 1_000_000, &[]).await?;
    let small = Filled::new("10,000 records", 1, 10_000, &[]).await?;
    for _ in 0..plan.rounds {
        for filled in [&large, &small] {
            let middle: Vec<_> = ((filled.long_records - CALLS as u64) / 2..).take(CALLS).collect();
            let seek_ms = filled.seek_ms(&mut filled.server.client().await?, &middle).await?;
            report.add("AT_TIMESTAMP to the middle in ms", filled.title, seek_ms);
        }
    }
    Ok(())
}

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    let large =
        Filled::new("100,000 streams, 10,000,000 records", 100_000, 10_000_000, &["--test-clock"]).await?;
    let small = Filled::new("a tenth of that", 10_000, 1_000_000, &["--test-clock"]).await?;
    large.server.cool().await?;
    small.server.cool().await?;
    let (mut random, record) = (fastrand::Rng::with_seed(0), s2::json_batch(&s2::record_body()));
    for _ in 0..plan.rounds {
        for filled in [&large, &small] {
            let mut client = filled.server.client().await?;
            let streams: Vec<_> = (0..CALLS).map(|_| random.usize(1..filled.streams - 100)).collect();
            let appends = streams.iter().map(|stream| s2::append(*stream, record.clone(), &[]));
            report.add("Append to a random stream in ms", filled.title, client.median_ms(appends).await?);

            // The first time, a segment comes from the disk unless the system has kept it in memory.
            let seq_nums = filled.places(&mut random);
            for row in ["First seek to a random cold time in ms", "The same seeks again"] {
                report.add(row, filled.title, filled.seek_ms(&mut client, &seq_nums).await?);
            }

            let lists = streams.iter().map(|stream| {
                let path = format!("/v1/streams?limit=100&start_after={}", s2::stream_name(*stream));
                call("GET", &path, &[("s2-basin", s2::BASIN)], "")
            });
            report.add("List 100 streams in ms", filled.title, client.median_ms(lists).await?);
            report.add("Sweep 100,000 records in ms", filled.title, filled.sweep_ms(&mut client).await?);
        }
    }
    // Here both sizes start alike, however much memory the machine has. It comes last, as it would slow the rest.
    for filled in [&large, &small].repeat(plan.rounds) {
        let row = "First seek to a random cold time, from the disk, in ms";
        if filled.server.evict() {
            let seq_nums = filled.places(&mut random);
            report.add(
                row,
                filled.title,
                filled.seek_ms(&mut filled.server.client().await?, &seq_nums).await?,
            );
        } else {
            report.skip(row, "`dd iflag=nocache` failed");
        }
    }
    for filled in [&large, &small] {
        report.add("Peak MiB, filling and the above", filled.title, filled.server.peak_memory_mib());
    }
    Ok(())
}
