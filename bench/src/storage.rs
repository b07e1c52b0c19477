//! What data takes on disk, what it costs to read once it is cold, and whether freed space comes back.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde_json::json;
use tokio::time::{sleep, sleep_until};

use crate::client::{Load, call};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, RECORD_BYTES, s2};

pub const MIB: f64 = (1 << 20) as f64;
/// The most that one append or read carries.
pub const BATCH_RECORDS: usize = 1000;
const TOKENS: usize = 200_000;
const TOKENS_IN_A_MESSAGE: usize = 500;
const VOCABULARY: usize = 30_000;
/// The stream that is read and then deleted has this many batches, which make 120 MB.
const LARGE_BATCHES: usize = 470;
const RETENTION_WRITERS: usize = 32;

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    for _ in 0..plan.rounds {
        tokens(report).await?;
        large_stream(report).await?;
        short_retention(report).await?;
    }
    Ok(())
}

async fn start() -> Result<Server> {
    let server = Server::start(Kind::Tailrace, &["--test-clock"]).await?;
    s2::set_up(&server, 0).await?;
    Ok(server)
}

/// A model's output: JSON records of about 70 bytes. A word's frequency falls with its rank, as in a language.
fn token_records() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(0);
    let word = |rank: usize| (0..2 + (rank + 1).ilog2() / 2).map(|_| random.lowercase()).collect();
    let (words, mut id): (Vec<String>, _) = ((0..VOCABULARY).map(word).collect(), 0);
    let record = |n| {
        let (index, rank) = (n % TOKENS_IN_A_MESSAGE, (VOCABULARY as f64).powf(random.f64()) as usize - 1);
        if index == 0 {
            id = random.u32(..);
        }
        format!(r#"{{"type":"text_delta","id":"msg_{id:08x}","index":{index},"text":" {}"}}"#, words[rank])
    };
    (0..TOKENS).map(record).collect()
}

/// Each token is an append of its own.
async fn tokens(report: &mut Report) -> Result<()> {
    let (server, records) = (start().await?, token_records());
    let payload_bytes = records.iter().map(String::len).sum::<usize>() as f64;
    let batches: std::sync::Arc<[Bytes]> = records.iter().map(|record| s2::json_batch(record)).collect();
    Load::prepare(server.port, 16, TOKENS, move |n| s2::append(0, batches[n].clone(), &[])).await?;
    let row = "Token stream on disk ÷ its payload";
    let warm_bytes = settled_bytes(&server).await;
    catch_up(&server, "Catch-up MiB/s, token stream", TOKENS / BATCH_RECORDS, report).await?;
    report.add(row, "cold", settled_bytes(&server).await / payload_bytes);
    report.add(row, "warm", warm_bytes / payload_bytes);
    Ok(())
}

async fn large_stream(report: &mut Report) -> Result<()> {
    let (server, bodies) = (start().await?, s2::Bodies::new());
    let append = move |n| s2::append(0, bodies.batch((n * BATCH_RECORDS) as u64, BATCH_RECORDS), &[]);
    Load::prepare(server.port, 1, LARGE_BATCHES, append).await?;
    catch_up(&server, &format!("Catch-up MiB/s, random {RECORD_BYTES}-byte records"), LARGE_BATCHES, report)
        .await?;

    let (row, path) = ("MiB on disk, a 120 MB stream", format!("/v1/streams/{}", s2::stream_name(0)));
    let before = settled_bytes(&server).await;
    server.client().await?.ok(call("DELETE", &path, &[("s2-basin", s2::BASIN)], "")).await?;
    sleep(Duration::from_secs(20)).await;
    report.add(row, "20 s after it is deleted", server.bytes_on_disk() / MIB);
    report.add(row, "before", before / MIB);
    Ok(())
}

/// Reads stream 0 whole, lets it go cold, and reads it again, which must give the same bytes.
async fn catch_up(server: &Server, row: &str, batches: usize, report: &mut Report) -> Result<()> {
    let (warm_rate, warm) = read_all(server, 0..batches).await?;
    server.cool().await?;
    settled_bytes(server).await;
    let (cold_rate, cold) = read_all(server, 0..batches).await?;
    ensure!(cold == warm, "the stream reads differently once it is cold");
    report.add(row, "cold", cold_rate);
    report.add(row, "warm", warm_rate);
    Ok(())
}

/// Reads batches of stream 0 in turn. Returns the rate in MiB/s, and the answers.
pub async fn read_all(server: &Server, batches: Range<usize>) -> Result<(f64, Vec<Bytes>)> {
    let (mut client, mut answers, started) = (server.client().await?, Vec::new(), Instant::now());
    for batch in batches {
        let query = format!("seq_num={}&count={BATCH_RECORDS}", batch * BATCH_RECORDS);
        answers.push(client.ok(s2::read(0, &query, "application/protobuf")).await?);
    }
    let mib = answers.iter().map(Bytes::len).sum::<usize>() as f64 / MIB;
    Ok((mib / started.elapsed().as_secs_f64(), answers))
}

/// The size on disk, once it has stood still for longer than the server waits before it gives space back.
pub async fn settled_bytes(server: &Server) -> f64 {
    let (mut bytes, mut since) = (server.bytes_on_disk(), Instant::now());
    while since.elapsed() < Duration::from_secs(7) {
        sleep(Duration::from_millis(100)).await;
        if std::mem::replace(&mut bytes, server.bytes_on_disk()) != bytes {
            since = Instant::now();
        }
    }
    bytes
}

async fn short_retention(report: &mut Report) -> Result<()> {
    let server = start().await?;
    let config = json!({ "retention_policy": { "age": 1 } }).to_string();
    let body = s2::record_body().repeat(4);
    let batch = s2::protobuf_records((0..BATCH_RECORDS).map(|_| (0, &body[..1000])));
    let append =
        move |n| Some(s2::append(n % RETENTION_WRITERS, batch.clone(), &[("s2-stream-config", &config)]));
    let started = tokio::time::Instant::now();
    let watch = async {
        for secs in [8, 16, 24] {
            sleep_until(started + Duration::from_secs(secs)).await;
            let row = "MiB on disk, 32 writers of 1 MB batches, retention 1 s";
            report.add(row, format!("after {secs} s"), server.bytes_on_disk() / MIB);
        }
    };
    let (load, ()) =
        tokio::join!(Load::run(server.port, RETENTION_WRITERS, Duration::from_secs(24), append), watch);
    let load = load?;
    ensure!(load.succeeded > 0, "all {} appends failed", load.failed);
    report.add("MB/s written meanwhile", Kind::Tailrace, load.rate());
    Ok(())
}
