//! Unary appends of one record each, from writers that wait for each acknowledgement.

use anyhow::{Result, ensure};
use bytes::Bytes;
use tailrace_test_databases::Database;
use tailrace_test_postgres::Postgres;

use crate::client::{Client, Load, call};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, s2};

const BINARY: [(&str, &str); 1] = [("content-type", "application/octet-stream")];

#[derive(Clone, Copy)]
struct Shape {
    title: &'static str,
    writers: usize,
    streams: usize,
}

const ONE: Shape = Shape { title: "1 writer", writers: 1, streams: 1 };
const HOT: Shape = Shape { title: "64 writers, one stream", writers: 64, streams: 1 };
const SPREAD: Shape = Shape { title: "64 writers, 1,000 streams", writers: 64, streams: 1000 };
const CROWD: Shape = Shape { title: "256 writers, one stream", writers: 256, streams: 1 };

pub async fn on_sqlite(plan: Plan, report: &mut Report) -> Result<()> {
    let kinds = report.available(&[Kind::Tailrace, Kind::Lite, Kind::EagerLite, Kind::DurableStreams]);
    for shape in [ONE, HOT, SPREAD, CROWD] {
        for _ in 0..plan.rounds {
            for &kind in kinds.iter().filter(|kind| **kind != Kind::EagerLite || shape.writers == 1) {
                let server = Server::start(kind, &[]).await?;
                let (load, peak_mib) = measure(kind, &server, shape, plan).await?;
                ensure!(kind != Kind::Tailrace || load.failed == 0, "{} appends failed", load.failed);
                report.add(&format!("Appends/s, {}", shape.title), kind, load.rate());
                if matches!(kind, Kind::Tailrace | Kind::Lite) {
                    report.add(&format!("Peak MiB, {}", shape.title), kind, peak_mib);
                }
            }
        }
    }
    Ok(())
}

pub async fn on_postgres(plan: Plan, report: &mut Report) -> Result<()> {
    let Some(postgres) = Postgres::start() else {
        report.skip("PostgreSQL", "it is not installed");
        return Ok(());
    };
    on_one_node("PostgreSQL", || postgres.new_database(), plan, report).await?;
    on_a_pair("PostgreSQL", || postgres.new_database(), plan, report).await
}

/// `name` is "MongoDB" or "Cassandra".
pub async fn on_another_server(name: &str, plan: Plan, report: &mut Report) -> Result<()> {
    let Some(server) = Database::start(&name.to_lowercase()) else {
        report.skip(name, "it is not installed; run `make databases`");
        return Ok(());
    };
    on_one_node(name, || server.new_database(), plan, report).await?;
    if name == "MongoDB" {
        on_a_pair(name, || server.new_database(), plan, report).await?;
    }
    Ok(())
}

async fn on_one_node(
    name: &str,
    new_url: impl Fn() -> String,
    plan: Plan,
    report: &mut Report,
) -> Result<()> {
    for shape in [ONE, HOT, SPREAD] {
        for _ in 0..plan.rounds {
            let server = Server::start(Kind::Tailrace, &["--db", &new_url()]).await?;
            let (load, _) = measure(Kind::Tailrace, &server, shape, plan).await?;
            ensure!(load.failed == 0, "{} appends failed", load.failed);
            report.add(&format!("Appends/s on {name}, {}", shape.title), Kind::Tailrace, load.rate());
        }
    }
    Ok(())
}

async fn on_a_pair(name: &str, new_url: impl Fn() -> String, plan: Plan, report: &mut Report) -> Result<()> {
    for (title, writers, streams) in [("1 writer each", 2, 2), ("32 writers and 500 streams each", 64, 1000)]
    {
        for _ in 0..plan.rounds {
            let rate = on_two_nodes(&new_url(), writers, streams, plan).await?;
            report.add(&format!("Appends/s on {name}, two nodes, {title}"), Kind::Tailrace, rate);
        }
    }
    Ok(())
}

/// The rate of two nodes together, each with half of the writers and of the streams.
async fn on_two_nodes(url: &str, writers: usize, streams: usize, plan: Plan) -> Result<f64> {
    let (flags, body) = (["--db", url], s2::record_body());
    let nodes = [Server::start(Kind::Tailrace, &flags).await?, Server::start(Kind::Tailrace, &flags).await?];
    s2::set_up(&nodes[0], streams).await?;
    let run = |node: usize| {
        let (batch, half) = (s2::json_batch(&body), streams / 2);
        let append = move |n| Some(s2::append(node * half + n % half, batch.clone(), &[]));
        Load::run(nodes[node].port, writers / 2, plan.duration, append)
    };
    let (one, other) = tokio::try_join!(run(0), run(1))?;
    ensure!(one.failed + other.failed == 0, "{} appends failed", one.failed + other.failed);
    let (mut client, mut stored) = (nodes[0].client().await?, 0);
    for stream in 0..streams {
        stored += s2::read_back(&mut client, stream, &body).await?;
    }
    let acknowledged = one.succeeded + other.succeeded;
    ensure!(stored == acknowledged, "two nodes acknowledged {acknowledged} records and have {stored}");
    Ok(one.rate() + other.rate())
}

/// Runs the load and reads everything back. Returns the peak memory too, from before the reading.
async fn measure(kind: Kind, server: &Server, shape: Shape, plan: Plan) -> Result<(Load, f64)> {
    let (Shape { writers, streams, .. }, body) = (shape, s2::record_body());
    let load = if kind == Kind::DurableStreams {
        Load::prepare(server.port, 32, streams, |stream| call("PUT", &format!("/s{stream}"), &BINARY, ""))
            .await?;
        let body = Bytes::from(body.clone());
        let append = move |n| Some(call("POST", &format!("/s{}", n % streams), &BINARY, body.clone()));
        Load::run(server.port, writers, plan.duration, append).await?
    } else {
        s2::set_up(server, streams).await?;
        let batch = s2::json_batch(&body);
        let append = move |n| Some(s2::append(n % streams, batch.clone(), &[]));
        Load::run(server.port, writers, plan.duration, append).await?
    };
    let peak_mib = server.peak_memory_mib();
    let (mut client, mut stored) = (server.client().await?, 0);
    for stream in 0..streams {
        stored += match kind {
            Kind::DurableStreams => read_back_durable_stream(&mut client, stream, &body).await?,
            _ => s2::read_back(&mut client, stream, &body).await?,
        };
    }
    let possible = load.succeeded..=load.succeeded + load.failed;
    ensure!(possible.contains(&stored), "{kind} acknowledged {} records and has {stored}", load.succeeded);
    Ok((load, peak_mib))
}

async fn read_back_durable_stream(client: &mut Client, stream: usize, body: &str) -> Result<u64> {
    let (mut offset, mut stored) = ("-1".to_owned(), Vec::new());
    loop {
        let response = client.send(call("GET", &format!("/s{stream}?offset={offset}"), &[], "")).await?;
        ensure!(response.status().is_success(), "reading back gave {}", response.status());
        stored.extend_from_slice(response.body());
        match response.headers().get("stream-next-offset") {
            Some(next) if !response.body().is_empty() => offset = next.to_str()?.into(),
            _ => break,
        }
    }
    ensure!(stored.chunks(body.len()).all(|record| record == body.as_bytes()), "a record has changed");
    Ok((stored.len() / body.len()) as u64)
}
