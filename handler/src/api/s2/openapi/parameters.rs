//! The parameters in paths, queries and headers. One that has an example is sent with it in the test.

use serde_json::{Value, json};

use super::schemas::{choice, named, of_type, unsigned};
use crate::app::testing::SetClock;

/// The key of the `basin` in a query, since that in a path has its name.
pub const BASIN_IN_QUERY: &str = "basin-in-query";

pub fn all() -> Value {
    let (text, now_secs) = (|| of_type("string"), SetClock::START_MS / 1000);
    let config = "What to create the stream with, if this request creates it: a `StreamConfig` as JSON, layered \
                  leaf by leaf over the basin's defaults. An existing stream ignores it. A bad value is always \
                  400 `bad_header`.";
    let config_schema = json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": named("StreamConfig") });
    let config_example = r#"{"retention_policy":{"age":3600},"delete_on_empty":{"min_age_secs":300}}"#;
    let with_examples = [
        ("path", "basin", named("BasinName"), "The basin.", json!("my-basin")),
        (
            "path",
            "stream",
            named("StreamName"),
            "The stream, as one percent-encoded segment.",
            json!("events"),
        ),
        ("path", "id", named("AccessTokenId"), "The token's id.", json!("reader")),
        (
            "header",
            "s2-basin",
            named("BasinName"),
            "The basin, unless the host name starts with it.",
            json!("my-basin"),
        ),
        ("header", "s2-stream-config", config_schema, config, json!(config_example)),
        ("header", "s2-format", choice(&["raw", "base64"]), "How bytes stand in JSON strings.", json!("raw")),
        ("query", "start", unsigned(), "The start of the range, in epoch seconds.", json!(now_secs - 3600)),
        ("query", "end", unsigned(), "The end of the range, in epoch seconds.", json!(now_secs)),
    ];
    let others = [
        ("header", "s2-encryption-key", text(), "For a stream with a cipher: 32 bytes, in base64."),
        ("header", "s2-request-token", text(), "Up to 36 bytes, by which a retry is known."),
        ("header", "last-event-id", text(), "For SSE: the id of the last event received, to resume after."),
        ("query", "basin", named("BasinName"), "The basin, for a client that cannot send `s2-basin`."),
        ("query", "access_token", text(), "For a client that cannot send headers. Never the root token."),
        ("query", "prefix", text(), "Only names that start with this."),
        ("query", "start_after", text(), "Only names after this, in byte order."),
        ("query", "limit", unsigned(), "The size of the page. Absent, 0 or above 1000 means 1000."),
        ("query", "seq_num", unsigned(), "Start at this sequence number."),
        ("query", "timestamp", unsigned(), "Start at the first record at or after this time."),
        (
            "query",
            "tail_offset",
            unsigned(),
            "Start this many records before the tail. The default start is 0.",
        ),
        ("query", "clamp", of_type("boolean"), "Move a start beyond the tail to the tail."),
        ("query", "count", unsigned(), "The most records to give."),
        ("query", "bytes", unsigned(), "The most metered bytes to give."),
        ("query", "until", unsigned(), "Stop before the first record at or after this time."),
        ("query", "wait", unsigned(), "Seconds to stay idle at the tail. At most 60 for a single batch."),
        ("query", "interval", choice(&["minute", "hour", "day"]), "The width of a bucket."),
    ];
    let others =
        others.map(|(place, name, schema, description)| (place, name, schema, description, Value::Null));
    let parameters =
        with_examples.into_iter().chain(others).map(|(place, name, schema, description, example)| {
            let mut parameter =
                json!({ "in": place, "name": name, "schema": schema, "description": description });
            if place == "path" || name == "start" || name == "end" {
                parameter["required"] = true.into();
            }
            if !example.is_null() {
                parameter["example"] = example;
            }
            (if (place, name) == ("query", "basin") { BASIN_IN_QUERY } else { name }, parameter)
        });
    parameters.collect()
}

pub fn metric_set(sets: &[&str]) -> Value {
    json!({ "in": "query", "name": "set", "required": true, "schema": choice(sets), "example": sets[0] })
}
