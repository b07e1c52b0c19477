//! A server in memory, and short ways to call it.

use handler::Settings;
use handler::store::{Range, Store};
use handler::testing::{Native, SetClock};
use serde_json::{Value, json};

pub const BASIN: &str = "my-basin";
pub const NOW: u64 = SetClock::START_MS;
pub const ROOT: &str = "root-secret";
pub const SESSION: (&str, &str) = ("content-type", "s2s/proto");
pub const SSE: (&str, &str) = ("accept", "text/event-stream");
pub const PROTOBUF: [(&str, &str); 2] =
    [("content-type", "application/protobuf"), ("accept", "application/protobuf")];

pub struct Server(pub Native);

#[derive(Debug)]
pub struct Answer(pub http::Response<Vec<u8>>);

impl Server {
    pub fn with_settings(settings: &[(&str, &str)]) -> Self {
        let settings =
            Settings::parse(settings.iter().copied().chain([("sweep_on_request", "false")])).unwrap();
        Self(Native { settings, ..Native::default() })
    }

    /// A server with the basin `BASIN`.
    pub fn with_basin(config: Value) -> Self {
        let server = Self::with_settings(&[("root_token", ROOT)]);
        server.call("POST /basins", json!({ "basin": BASIN, "config": config })).expect(201);
        server
    }

    /// A server with the stream `s` in that basin.
    pub fn with_stream(config: Value) -> Self {
        let server = Self::with_basin(json!({}));
        server.call("PUT /streams/s", config).expect(201);
        server
    }

    /// `line` is a method and a path, which is under `/v1` unless it is the server's own.
    ///
    /// The request is JSON, in `BASIN`, with the root token, unless `headers` say otherwise. A header whose
    /// value is `-` is left out.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        let uri = if path.starts_with("/_") { path.into() } else { format!("/v1{path}") };
        let bearer = format!("Bearer {ROOT}");
        let defaults =
            [("content-type", "application/json"), ("s2-basin", BASIN), ("authorization", &bearer)];
        let defaults = defaults.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let request = defaults
            .chain(headers)
            .filter(|(_, value)| *value != "-")
            .fold(http::Request::builder().method(method).uri(uri), |request, (name, value)| {
                request.header(*name, value.as_bytes())
            });
        Answer(self.0.call(request.body(body).unwrap()))
    }

    pub fn call(&self, line: &str, body: Value) -> Answer {
        self.send(line, &[], body.to_string())
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send(&format!("DELETE {path}"), &[], "")
    }

    /// Appends one batch to `s`.
    #[track_caller]
    pub fn append(&self, bodies: &[&str]) -> Value {
        let records: Vec<_> = bodies.iter().map(|body| json!({ "body": body })).collect();
        self.call("POST /streams/s/records", json!({ "records": records })).expect(200)
    }

    /// The numbers of the records that a read of `s` gives.
    #[track_caller]
    pub fn seq_nums(&self, query: &str) -> Vec<u64> {
        self.numbers(query, "seq_num")
    }

    /// One member of each record that a read of `s` gives.
    #[track_caller]
    pub fn numbers(&self, query: &str, member: &str) -> Vec<u64> {
        let batch = self.get(&format!("/streams/s/records?{query}")).expect(200);
        batch["records"].as_array().unwrap().iter().map(|record| record[member].as_u64().unwrap()).collect()
    }

    /// Issues an access token, and returns its secret.
    #[track_caller]
    pub fn issue(&self, token: Value) -> String {
        self.call("POST /access-tokens", token).expect(201)["access_token"].as_str().unwrap().into()
    }

    /// All the values in the store, end to end.
    pub fn stored(&self) -> Vec<u8> {
        let entries = self.0.store.scan(&Range::new([], [u8::MAX]).first(u32::MAX)).unwrap();
        entries.into_iter().flat_map(|entry| entry.value).collect()
    }

    #[track_caller]
    pub fn tail(&self) -> u64 {
        self.get("/streams/s/records/tail").expect(200)["tail"]["seq_num"].as_u64().unwrap()
    }

    /// Moves the clock on, and then does all that is due.
    pub fn sweep_after(&self, duration_ms: u64) {
        self.0.clock.advance(duration_ms);
        assert_eq!(self.send("POST /_tailrace/sweep", &[], "").expect(200)["more"], false);
    }
}

impl Answer {
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name).map(|value| value.to_str().unwrap())
    }

    /// The body of a response that must have this status.
    #[track_caller]
    pub fn bytes(&self, status: u16) -> &[u8] {
        assert_eq!(self.status(), status, "{}", String::from_utf8_lossy(self.0.body()));
        self.0.body()
    }

    #[track_caller]
    pub fn text(&self, status: u16) -> &str {
        str::from_utf8(self.bytes(status)).unwrap()
    }

    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        let body = self.bytes(status);
        if body.is_empty() { Value::Null } else { serde_json::from_slice(body).unwrap() }
    }

    /// The status and, if it is an error, its code: `404 stream_not_found`.
    pub fn outcome(&self) -> String {
        let body: Value = serde_json::from_slice(self.0.body()).unwrap_or_default();
        format!("{} {}", self.status(), body["code"].as_str().unwrap_or_default()).trim_end().into()
    }

    /// The member `key` of each item in the list `list`.
    #[track_caller]
    pub fn names(&self, list: &str, key: &str) -> Vec<String> {
        self.expect(200)[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[key].as_str().unwrap().into())
            .collect()
    }
}

pub fn fence(token: &str) -> Value {
    json!({ "headers": [["", "fence"]], "body": token })
}

/// For a point below 128, whose bytes are also text.
pub fn trim(seq_num: u8) -> Value {
    json!({ "headers": [["", "trim"]], "body": format!("\0\0\0\0\0\0\0{}", char::from(seq_num)) })
}
