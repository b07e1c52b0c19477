//! One HTTP/1.1 connection to a loopback port, and the loop that keeps many of them busy.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

pub type Call = Request<Full<Bytes>>;

pub fn call(method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Call {
    let request = Request::builder().method(method).uri(path).header("host", "localhost");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    request.body(Full::new(body.into())).expect("the benchmark's own requests are valid")
}

pub struct Client(SendRequest<Full<Bytes>>);

impl Client {
    pub async fn connect(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Returns once the response's headers are in.
    pub async fn open(&mut self, call: Call) -> Result<Response<Incoming>> {
        self.0.ready().await?;
        Ok(self.0.send_request(call).await?)
    }

    pub async fn send(&mut self, call: Call) -> Result<Response<Bytes>> {
        let (parts, body) = self.open(call).await?.into_parts();
        Ok(Response::from_parts(parts, body.collect().await?.to_bytes()))
    }

    /// The body of a response that must be a success.
    pub async fn ok(&mut self, call: Call) -> Result<Bytes> {
        let uri = call.uri().clone();
        let response = self.send(call).await?;
        ensure!(response.status().is_success(), "{uri}: {} {:?}", response.status(), response.body());
        Ok(response.into_body())
    }

    pub async fn json(&mut self, call: Call) -> Result<Value> {
        Ok(serde_json::from_slice(&self.ok(call).await?)?)
    }

    /// The median time, in milliseconds, of calls made one after another.
    pub async fn median_ms(&mut self, calls: impl Iterator<Item = Call>) -> Result<f64> {
        let mut times = Vec::new();
        for call in calls {
            let started = Instant::now();
            self.ok(call).await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        Ok(crate::report::percentile(&mut times, 50))
    }
}

#[derive(Default)]
pub struct Load {
    pub succeeded: u64,
    pub failed: u64,
    elapsed: Duration,
}

impl Load {
    /// Keeps `clients` connections busy until the time is up or `next`, which is given the number of the
    /// call, has no more.
    pub async fn run(
        port: u16,
        clients: usize,
        duration: Duration,
        next: impl Fn(usize) -> Option<Call> + Clone + Send + 'static,
    ) -> Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..clients {
            connections.push(Client::connect(port).await?);
        }
        let (mut tasks, started) = (JoinSet::new(), Instant::now());
        for (first, mut client) in connections.into_iter().enumerate() {
            let next = next.clone();
            tasks.spawn(async move {
                let mut load = Self::default();
                for call in (first..).step_by(clients).map_while(next) {
                    let is_success = client.send(call).await?.status().is_success();
                    *if is_success { &mut load.succeeded } else { &mut load.failed } += 1;
                    if started.elapsed() >= duration {
                        break;
                    }
                }
                anyhow::Ok(load)
            });
        }
        let mut total = Self::default();
        for load in tasks.join_all().await {
            let load = load?;
            total.succeeded += load.succeeded;
            total.failed += load.failed;
        }
        Ok(Self { elapsed: started.elapsed(), ..total })
    }

    /// Makes `count` calls, all of which must succeed.
    pub async fn prepare(
        port: u16,
        clients: usize,
        count: usize,
        call: impl Fn(usize) -> Call + Clone + Send + 'static,
    ) -> Result<()> {
        let load = Self::run(port, clients, Duration::MAX, move |n| (n < count).then(|| call(n))).await?;
        ensure!(load.failed == 0, "{} of {count} calls failed", load.failed);
        Ok(())
    }

    /// Successful calls a second.
    pub fn rate(&self) -> f64 {
        self.succeeded as f64 / self.elapsed.as_secs_f64()
    }
}
