//! The time from a write to the invocation of an idle function.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};

use crate::client::call;
use crate::report::{Report, percentile};
use crate::servers::{Kind, Server};
use crate::{Plan, dynamodb};

/// Each series: its name, its writes and the pause before each. In the second the mapping's lease has lapsed.
const SERIES: [(&str, usize, Duration); 2] =
    [("idle for 20 ms", 200, Duration::from_millis(20)), ("idle for 7 s", 3, Duration::from_secs(7))];

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let endpoint = format!("http://{}", listener.local_addr()?);
    let (sender, mut events) = unbounded_channel();
    let function = tokio::spawn(serve(listener, sender));
    for _ in 0..plan.rounds {
        let server = Server::start(Kind::Tailrace, &["--lambda-endpoint", &endpoint]).await?;
        let mut client = server.client().await?;
        let arn = dynamodb::create_table(&mut client).await?;
        let mapping = json!({ "EventSourceArn": arn, "FunctionName": "bench", "StartingPosition": "LATEST" });
        client.ok(call("POST", "/2015-03-31/event-source-mappings", &[], mapping.to_string())).await?;
        for (title, writes, pause) in SERIES {
            let mut times = Vec::new();
            for n in 0..writes {
                sleep(pause).await;
                let item = json!({ "id": { "S": format!("{title} {n}") } });
                let put = dynamodb::request("PutItem", json!({ "TableName": "bench", "Item": item }));
                let sent = Instant::now();
                client.ok(put).await?;
                let (arrived, event) =
                    timeout(Duration::from_secs(10), events.recv()).await?.context("no event")?;
                let event: Value = serde_json::from_slice(&event)?;
                ensure!(event["Records"][0]["dynamodb"]["NewImage"] == item, "the function got {event}");
                times.push((arrived - sent).as_secs_f64() * 1000.0);
            }
            let row = format!("From sending PutItem to a function {title}, median ms");
            report.add(&row, Kind::Tailrace, percentile(&mut times, 50));
        }
    }
    function.abort();
    Ok(())
}

/// A function that succeeds at once, and passes on each event with the time that it had all of it.
async fn serve(listener: TcpListener, events: UnboundedSender<(Instant, Bytes)>) {
    while let Ok((stream, _)) = listener.accept().await {
        let events = events.clone();
        let invoke = service_fn(move |request: Request<Incoming>| {
            let events = events.clone();
            async move {
                let event =
                    request.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
                _ = events.send((Instant::now(), event));
                Ok::<_, Infallible>(Response::new(Full::new(Bytes::from("null"))))
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), invoke));
    }
}
