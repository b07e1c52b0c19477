//! What the server holds at once: crowds of followers, and a burst of the largest batches.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use crate::client::{Call, Load};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, s2};

/// What is left of the limit on open files for the server's other needs and its spare connections.
const SPARE_FILES: usize = 1000;
const FOLLOWERS_PER_H2_CONNECTION: usize = 1000;
const BURST_WRITERS: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(60);

struct Crowd {
    title: &'static str,
    followers: usize,
    streams: usize,
    /// Each follower has a connection of its own, as far as the limit on open files allows.
    is_http1: bool,
}

const CROWDS: [Crowd; 3] = [
    Crowd { title: "20,000 followers of one stream", followers: 20_000, streams: 1, is_http1: true },
    Crowd { title: "20,000 followers of 20,000 streams", followers: 20_000, streams: 20_000, is_http1: true },
    Crowd { title: "100,000 followers over HTTP/2", followers: 100_000, streams: 1000, is_http1: false },
];

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    for crowd in &CROWDS {
        let (kib_each, rate) = follow(crowd, plan).await?;
        report.add(&format!("KiB each, {}", crowd.title), Kind::Tailrace, kib_each);
        report.add("Appends/s meanwhile to another stream, 64 writers", crowd.title, rate);
    }
    let server = Server::start(Kind::Tailrace, &[]).await?;
    s2::set_up(&server, 1).await?;
    let batch = s2::json_batch(&"x".repeat(1_000_000));
    let append = move |n| (n < BURST_WRITERS).then(|| s2::append(0, batch.clone(), &[]));
    let load = Load::run(server.port, BURST_WRITERS, Duration::MAX, append).await?;
    report.add("Peak MiB, 1,000 batches of 1 MB at once", Kind::Tailrace, server.peak_memory_mib());
    report.add("Of those, asked to retry", Kind::Tailrace, load.failed as f64);
    Ok(())
}

/// The memory that a follower costs once it has had a record, and the rate of appends beside the crowd.
async fn follow(&Crowd { followers, streams, is_http1, .. }: &Crowd, plan: Plan) -> Result<(f64, f64)> {
    let server = Server::start(Kind::Tailrace, &[]).await?;
    s2::set_up(&server, streams + 1).await?;
    let (before_mib, files) = (server.resident_mib(), rlimit::increase_nofile_limit(u64::MAX)?);
    let alone = if is_http1 { followers.min(usize::try_from(files)?.saturating_sub(SPARE_FILES)) } else { 0 };
    let read = |follower| s2::read(follower % streams, "seq_num=0", "text/event-stream");
    let mut responses = Vec::with_capacity(followers);
    for follower in 0..alone {
        responses.push(server.client().await?.open(read(follower)).await?);
    }
    for first in (alone..followers).step_by(FOLLOWERS_PER_H2_CONNECTION) {
        let mut connection = connect_http2(server.port).await?;
        let shared = first..followers.min(first + FOLLOWERS_PER_H2_CONNECTION);
        for response in
            shared.map(|follower| connection.send_request(absolute(read(follower)))).collect::<Vec<_>>()
        {
            responses.push(response.await?);
        }
    }
    ensure!(responses.iter().all(|response| response.status() == 200), "a follower was refused");

    let (body, batch) = (s2::record_body(), s2::json_batch(&s2::record_body()));
    let to_each = batch.clone();
    Load::prepare(server.port, 32, streams, move |stream| s2::append(stream, to_each.clone(), &[])).await?;
    for response in &mut responses {
        tokio::time::timeout(PATIENCE, receive(response.body_mut(), &body))
            .await
            .context("a follower missed its record")??;
    }
    let kib_each = (server.resident_mib() - before_mib) * 1024.0 / followers as f64;
    let load =
        Load::run(server.port, 64, plan.duration, move |_| Some(s2::append(streams, batch.clone(), &[])))
            .await?;
    ensure!(load.failed == 0, "{} appends failed beside the followers", load.failed);
    Ok((kib_each, load.rate()))
}

async fn connect_http2(port: u16) -> Result<SendRequest<http_body_util::Full<bytes::Bytes>>> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// HTTP/2 has the host in the target.
fn absolute(mut call: Call) -> Call {
    *call.uri_mut() = format!("http://localhost{}", call.uri()).parse().expect("the target was valid");
    call
}

async fn receive(events: &mut Incoming, body: &str) -> Result<()> {
    let mut text = String::new();
    while !text.contains(body) {
        let frame = events.frame().await.context("a follower's response ended")??;
        text.push_str(str::from_utf8(&frame.into_data().unwrap_or_default())?);
    }
    Ok(())
}
