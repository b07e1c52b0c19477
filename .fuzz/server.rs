//! What the targets share: a handler in memory that starts each input with the same small database.
//!
//! Every target goes through `handler::handle`, so an input is parsed and then acted on. Waiting takes no
//! time, and an answer of 500 is a failure, since this store never fails.

use std::cell::Cell;
use std::sync::LazyLock;

use handler::exchange::{Arrival, Body, Content, Request};
use handler::store::{Entry, MemoryStore, Range, Scan, Store, StoreError, Transaction, Writes};
use handler::{Clock, Env, Settings};
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value, json};

/// When the first of the three records of `events`, and of the table `items`, is written. They are 1 s apart.
pub const START_MS: u64 = handler::testing::SetClock::START_MS;
pub const BASIN: &str = "my-basin";
pub const TABLE_STREAM: &str =
    "arn:aws:dynamodb:us-east-1:000000000000:table/items/stream/2026-10-23T14:00:00.000";

static DATABASE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let server = Server::default();
    server.fill();
    server.store.scan(&Range::new([0], [u8::MAX]).first(u32::MAX)).unwrap()
});

#[derive(Default)]
pub struct Server {
    store: MemoryStore,
    elapsed_ms: Cell<u64>,
}

impl Server {
    pub fn start() -> Self {
        let server = Self { elapsed_ms: 3000.into(), ..Self::default() };
        server.store.begin(0).commit(Writes { puts: DATABASE.clone(), ..Writes::default() }).unwrap();
        server
    }

    fn fill(&self) {
        let config = json!({ "create_stream_on_append": true, "create_stream_on_read": true });
        assert_eq!(self.s2(Method::POST, "/v1/basins", &json!({ "basin": BASIN, "config": config })).0, 201);
        let key = |hash, range| json!([{ "AttributeName": hash, "KeyType": "HASH" }, { "AttributeName": range, "KeyType": "RANGE" }]);
        let attributes = [("pk", "S"), ("sk", "N"), ("s", "S")];
        let table = json!({
            "TableName": "items",
            "KeySchema": key("pk", "sk"),
            "AttributeDefinitions": attributes.map(|(name, kind)| json!({ "AttributeName": name, "AttributeType": kind })),
            "GlobalSecondaryIndexes": [{ "IndexName": "by-s", "KeySchema": key("s", "pk"), "Projection": { "ProjectionType": "ALL" } }],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES" },
        });
        self.dynamodb("CreateTable", table.to_string()).unwrap();
        for index in 0..3 {
            let item = json!({
                "pk": { "S": "a" }, "sk": { "N": index.to_string() }, "s": { "S": "é" }, "n": { "N": "-1.5" },
                "b": { "B": "AAE=" }, "ss": { "SS": ["a", "b"] }, "ns": { "NS": ["1", "2"] },
                "l": { "L": [{ "NULL": true }, { "L": [] }] }, "m": { "M": { "m": { "M": { "t": { "BOOL": true } } } } },
            });
            self.dynamodb("PutItem", json!({ "TableName": "items", "Item": item }).to_string()).unwrap();
            let records = json!({ "records": [{ "body": "x" }] });
            assert_eq!(self.s2(Method::POST, "/v1/streams/events/records", &records).0, 200);
            self.sleep(1000);
        }
    }

    /// The status and body of the answer. The request's body arrives in pieces of the given size.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: &[u8],
        piece_bytes: usize,
    ) -> (u16, Vec<u8>) {
        headers.entry("s2-basin").or_insert(HeaderValue::from_static(BASIN));
        headers.entry("content-type").or_insert(HeaderValue::from_static("application/json"));
        let settings = Settings {
            no_auth: true,
            max_request_secs: Some(30),
            sweep_on_request: false,
            ..Settings::default()
        };
        let (env, request) =
            (Env::new(self, self, &settings), Request::new(method, "localhost".into(), path, headers));
        let mut body = Pieces(body.chunks(piece_bytes));
        let response = handler::handle(&env, &request, &mut body);
        let mut content = Vec::new();
        match response.content {
            Content::Whole(whole) => content = whole,
            Content::Streamed(session) => session(&mut body, &mut content),
        }
        assert_ne!(response.status, 500, "{}", String::from_utf8_lossy(&content));
        (response.status.as_u16(), content)
    }

    pub fn s2(&self, method: Method, path: &str, body: &Value) -> (u16, Vec<u8>) {
        self.send(method, path, HeaderMap::new(), body.to_string().as_bytes(), usize::MAX)
    }

    /// The answer of either DynamoDB API, which must be JSON. A refusal must have a type.
    pub fn dynamodb(&self, operation: &str, body: impl AsRef<[u8]>) -> Result<Value, Value> {
        let is_streams =
            matches!(operation, "ListStreams" | "DescribeStream" | "GetShardIterator" | "GetRecords");
        let target = format!("DynamoDB{}_20120810.{operation}", if is_streams { "Streams" } else { "" });
        let mut headers = HeaderMap::new();
        headers.extend(
            target.parse().ok().map(|target| (http::HeaderName::from_static("x-amz-target"), target)),
        );
        let (status, content) = self.send(Method::POST, "/", headers, body.as_ref(), usize::MAX);
        let answer: Value = serde_json::from_slice(&content).expect("the answer is not JSON");
        assert_eq!(status == 200, answer.get("__type").is_none(), "{answer}");
        if status == 200 { Ok(answer) } else { Err(answer) }
    }

    /// Lets two days pass. The sweep must get through whatever the input has left for it.
    pub fn age(&self) {
        self.sleep(48 * 3_600_000);
        assert_eq!(
            self.s2(Method::POST, "/_tailrace/sweep", &Value::Null),
            (200, br#"{"more":false}"#.into())
        );
    }
}

/// The text before and after the first `separator`, or all of it and nothing.
pub fn split_once<'a>(bytes: &'a [u8], separator: &[u8]) -> (&'a [u8], &'a [u8]) {
    let at = bytes.windows(separator.len()).position(|window| window == separator);
    at.map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + separator.len()..]))
}

/// The first few requests in an input, which has a line of `--` between them.
pub fn requests(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let requests = std::iter::from_fn(move || {
        let request;
        (request, input) = split_once(input, b"\n--\n");
        (!request.is_empty()).then_some(request)
    });
    requests.take(8)
}

struct Pieces<'a>(std::slice::Chunks<'a, u8>);

impl Body for Pieces<'_> {
    fn read(&mut self, buffer: &mut Vec<u8>, _timeout_ms: u64) -> Arrival {
        let Some(piece) = self.0.next() else { return Arrival::End };
        buffer.extend(piece);
        Arrival::Data
    }
}

impl Clock for Server {
    fn wall_ms(&self) -> u64 {
        START_MS + self.elapsed_ms.get()
    }

    fn monotonic_ms(&self) -> u64 {
        self.elapsed_ms.get()
    }

    fn sleep(&self, duration_ms: u64) {
        self.elapsed_ms.update(|elapsed_ms| elapsed_ms + duration_ms);
    }
}

impl Store for Server {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.store.get_many(keys)
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.store.scan(scan)
    }

    fn watch(
        &self,
        key: &[u8],
        _seen: Option<&[u8]>,
        timeout_ms: u32,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.sleep(timeout_ms.into());
        self.store.get(key)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        self.store.begin(conflicts)
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.store.count(deltas);
    }

    fn draining(&self) -> bool {
        false
    }
}
