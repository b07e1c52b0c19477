//! How long a record takes from the start of its append to a follower on SSE.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tailrace_test_postgres::Postgres;
use tokio::task::JoinSet;

use crate::report::{Report, percentile};
use crate::servers::{Kind, Server};
use crate::{Plan, RECORD_BYTES, s2};

const INTERVAL: Duration = Duration::from_millis(100);
/// In each body, this comes before the microseconds at which its append began.
const MARK: &str = "sent@";
const DIGITS: usize = 12;

pub async fn fan_out(plan: Plan, report: &mut Report) -> Result<()> {
    let kinds = report.available(&[Kind::Tailrace, Kind::Lite]);
    for _ in 0..plan.rounds {
        for &kind in &kinds {
            let server = Server::start(kind, &[]).await?;
            let mut delays_ms = measure(&server, &server, 1000, plan).await?;
            report.add("p99 delay in ms, 1,000 followers", kind, percentile(&mut delays_ms, 99));
            report.add("Peak MiB, 1,000 followers", kind, server.peak_memory_mib());
        }
    }
    Ok(())
}

pub async fn across_nodes(plan: Plan, report: &mut Report) -> Result<()> {
    let Some(postgres) = Postgres::start() else { return Ok(()) };
    for _ in 0..plan.rounds {
        let flags = ["--db", &postgres.new_database()];
        let nodes =
            (Server::start(Kind::Tailrace, &flags).await?, Server::start(Kind::Tailrace, &flags).await?);
        let median_ms = percentile(&mut measure(&nodes.0, &nodes.1, 1, plan).await?, 50);
        report.add("Delay in ms on PostgreSQL, a follower on another node", Kind::Tailrace, median_ms);
    }
    Ok(())
}

/// The delay of every record at every follower, in milliseconds.
async fn measure(written: &Server, followed: &Server, followers: usize, plan: Plan) -> Result<Vec<f64>> {
    s2::set_up(written, 1).await?;
    let (records, epoch) = (2 * plan.duration.div_duration_f64(INTERVAL) as usize, Instant::now());
    let mut tasks = JoinSet::new();
    for _ in 0..followers {
        let response = followed.client().await?.open(s2::read(0, "seq_num=0", "text/event-stream")).await?;
        ensure!(response.status() == 200, "a follower got {}", response.status());
        tasks.spawn(follow(response.into_body(), records, epoch));
    }
    let mut writer = written.client().await?;
    tokio::time::sleep(5 * INTERVAL).await;
    let mut ticks = tokio::time::interval(INTERVAL);
    for _ in 0..records {
        ticks.tick().await;
        let body = format!("{MARK}{:0DIGITS$}", epoch.elapsed().as_micros());
        writer.ok(s2::append(0, s2::json_batch(&format!("{body:.<RECORD_BYTES$}")), &[])).await?;
    }
    let all = tokio::time::timeout(Duration::from_secs(30), tasks.join_all()).await;
    let followers = all.context("a follower missed a record")?.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(followers.into_iter().flat_map(|(delays_ms, _)| delays_ms).collect())
}

async fn follow(mut body: Incoming, records: usize, epoch: Instant) -> Result<(Vec<f64>, Incoming)> {
    let (mut delays_ms, mut text) = (Vec::new(), String::new());
    while delays_ms.len() < records {
        let frame = body.frame().await.context("a follower's response ended")??;
        text.push_str(str::from_utf8(&frame.into_data().unwrap_or_default())?);
        let (now_us, whole) = (epoch.elapsed().as_micros() as f64, text.rfind('\n').unwrap_or(0));
        for rest in text[..whole].split(MARK).skip(1) {
            delays_ms.push((now_us - rest[..DIGITS].parse::<f64>()?) / 1000.0);
        }
        text.drain(..whole);
    }
    Ok((delays_ms, body))
}
