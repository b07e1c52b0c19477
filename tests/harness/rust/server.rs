//! The server under test. Requests go straight to the runtime, with no socket between.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use serde_json::Value;
use tailrace::runtime::{HostWallClock, Options, Peer, ResponseBody, Runtime};
use tailrace::store::Store;
use tempfile::TempDir;

use crate::{Hooked, Session, stores};

/// Where the clock starts: 2026-10-23T14:00:00Z. It stands still until a test moves it.
pub const START_MS: u64 = handler::testing::SetClock::START_MS;

struct SetClock(AtomicU64);

impl HostWallClock for SetClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(SeqCst))
    }
}

#[derive(Clone)]
pub struct Builder {
    settings: Vec<(String, String)>,
    clock: Arc<SetClock>,
    folder: Arc<TempDir>,
    /// Used in place of the file in the folder.
    url: Option<String>,
    adjust: fn(&mut Options),
}

impl Builder {
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Changes the host's own options, such as its limits.
    pub fn options(self, adjust: fn(&mut Options)) -> Self {
        Self { adjust, ..self }
    }

    /// Starts from a copy of this database, and not from an empty one.
    pub fn copy_of(self, database: &Path) -> Self {
        std::fs::copy(database, self.database()).unwrap();
        Self { url: None, ..self }
    }

    pub fn start(self) -> Server {
        let store = Arc::new(Hooked::new(stores::open(self.url.as_deref(), &self.database())));
        let mut options = Options {
            settings: self.settings.clone(),
            clock: Some(self.clock.clone()),
            ..Options::new(store.clone())
        };
        (self.adjust)(&mut options);
        Server { runtime: Runtime::new(tailrace::HANDLER, options).unwrap(), store, builder: self }
    }

    fn database(&self) -> PathBuf {
        self.folder.path().join("tailrace.db")
    }
}

/// A handle to a running handler. Nothing sweeps unless the test asks.
#[derive(Clone)]
pub struct Server {
    pub runtime: Arc<Runtime>,
    pub store: Arc<Hooked>,
    builder: Builder,
}

/// A whole response.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The JSON body of a response that must have this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        if self.body.is_empty() { Value::Null } else { self.json() }
    }
}

impl Server {
    pub fn builder() -> Builder {
        let clock = Arc::new(SetClock(START_MS.into()));
        Builder {
            settings: Vec::new(),
            clock,
            folder: Arc::new(TempDir::new().unwrap()),
            url: stores::new_url(),
            adjust: |_| (),
        }
        .setting("sweep_on_request", "false")
    }

    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Closes the store, and starts anew on the same file and clock.
    pub async fn restart(self) -> Self {
        self.store.close().await;
        self.builder.start()
    }

    pub fn database(&self) -> PathBuf {
        self.builder.database()
    }

    pub fn now_ms(&self) -> u64 {
        self.builder.clock.0.load(SeqCst)
    }

    pub fn set_clock(&self, now_ms: u64) {
        self.builder.clock.0.store(now_ms, SeqCst);
    }

    pub fn advance_clock(&self, duration_ms: u64) {
        self.builder.clock.0.fetch_add(duration_ms, SeqCst);
    }

    /// Sweeps until nothing is due.
    pub async fn sweep(&self) {
        while self.send("POST", "/_tailrace/sweep", &[], "").await.expect(200)["more"] == true {}
    }

    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Answer {
        let (parts, body) = self.call(method, path, headers, Full::new(body.into())).await.into_parts();
        Answer {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.collect().await.unwrap().to_bytes(),
        }
    }

    /// An S2 call under `/v1`, in a basin. A null body sends none.
    pub async fn s2(&self, method: &str, path: &str, basin: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let headers = [("s2-basin", basin), ("content-type", "application/json")];
        self.send(method, &format!("/v1{path}"), &headers, body).await
    }

    /// A call of either DynamoDB API. The body is JSON, as a value or as exact text.
    pub async fn dynamodb(&self, operation: &str, body: impl ToString) -> Answer {
        let is_streams =
            matches!(operation, "ListStreams" | "DescribeStream" | "GetShardIterator" | "GetRecords");
        let target = format!("DynamoDB{}_20120810.{operation}", if is_streams { "Streams" } else { "" });
        let headers = [("x-amz-target", target.as_str()), ("content-type", "application/x-amz-json-1.0")];
        self.send("POST", "/", &headers, body.to_string()).await
    }

    /// Starts a request whose two bodies both stay open. It returns once the response headers are in.
    pub async fn session(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Session {
        Session::open(async |body| self.call(method, path, headers, body).await).await
    }

    async fn call<B>(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: B,
    ) -> Response<ResponseBody>
    where
        B: Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let request = Request::builder().method(method).uri(format!("http://localhost{path}"));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        self.runtime.call(request.body(body).unwrap(), Peer::new(([127, 0, 0, 1], 1).into())).await
    }
}
