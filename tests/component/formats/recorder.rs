//! Makes calls a few milliseconds apart, and writes each down with its answer.

use base64::prelude::*;
use serde_json::{Value, json};
use tailrace_tests::Server;

use super::{is_secured, play};

pub struct Recorder {
    /// Without a root token, and with one.
    pub servers: [Server; 2],
    pub now_ms: u64,
    pub token: String,
    pub lines: String,
}

impl Recorder {
    pub async fn call(&mut self, method: &str, path: &str, headers: Value, body: Value) -> Value {
        self.now_ms += 7;
        let call =
            json!({ "at_ms": self.now_ms, "method": method, "path": path, "headers": headers, "body": body });
        let mut answer = play(&self.servers[usize::from(is_secured(&call))], &call).await;
        self.lines += &format!("{}\n", json!([call, answer]));
        answer["body"].take()
    }

    pub async fn s2(&mut self, method: &str, path: &str, basin: &str, body: Value) -> Value {
        let headers = json!({
            "authorization": format!("Bearer {}", self.token),
            "content-type": "application/json",
            "s2-basin": basin,
            "s2-encryption-key": BASE64_STANDARD.encode([7; 32]),
            "s2-request-token": "a-request-token",
        });
        self.call(method, path, headers, body).await
    }

    pub async fn dynamodb(&mut self, operation: &str, body: Value) -> Value {
        let is_streams =
            operation.contains("Stream") || matches!(operation, "GetShardIterator" | "GetRecords");
        let target = format!("DynamoDB{}_20120810.{operation}", if is_streams { "Streams" } else { "" });
        self.call("POST", "/", json!({ "x-amz-target": target }), body).await
    }

    pub async fn append(&mut self, basin: &str, stream: &str, batch: Value) {
        self.s2("POST", &format!("/v1/streams/{stream}/records"), basin, batch).await;
    }
}
