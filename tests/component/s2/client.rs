//! Short ways to call the S2 API, in a basin that creates its streams on demand.

use serde_json::{Value, json};
use tailrace_tests::{Answer, Builder, Server};

use super::wire::Frames;

pub const BASIN: (&str, &str) = ("s2-basin", "my-basin");
pub const S2S: (&str, &str) = ("content-type", "s2s/proto");
pub const RECORDS: &str = "/v1/streams/s/records";

#[derive(Clone)]
pub struct Client(pub Server);

impl Client {
    pub async fn start() -> Self {
        Self::of(Server::builder()).await
    }

    pub async fn of(builder: Builder) -> Self {
        let client = Self(builder.start());
        let config = json!({ "create_stream_on_append": true, "create_stream_on_read": true });
        client.call("PUT", "/basins/my-basin", json!({ "config": config })).await.expect(201);
        client
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        self.0.s2(method, path, BASIN.1, body).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null).await.expect(200)
    }

    /// Appends one batch to `s`.
    pub async fn append(&self, bodies: &[&str]) {
        let records: Vec<_> = bodies.iter().map(|body| json!({ "body": body })).collect();
        self.call("POST", "/streams/s/records", json!({ "records": records })).await.expect(200);
    }

    /// The bodies of the first batch of `s`, end to end.
    pub async fn bodies(&self) -> String {
        let batch = self.get("/streams/s/records?seq_num=0").await;
        batch["records"].as_array().unwrap().iter().map(|record| record["body"].as_str().unwrap()).collect()
    }

    pub async fn append_session(&self) -> Frames {
        Frames::new(self.0.session("POST", RECORDS, &[BASIN, S2S]).await, true)
    }

    pub async fn read_session(&self, query: &str) -> Frames {
        Frames::new(self.0.session("GET", &format!("{RECORDS}?{query}"), &[BASIN, S2S]).await, false)
    }
}
