//! A database of each released format opens whole.
//!
//! `<version>.db` is frozen. `<version>.jsonl` holds calls that were made on it by the release that wrote
//! it, with their answers, which every later release must repeat. An answer may gain members.

mod freeze;
mod recorder;
mod since_2;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tailrace_tests::{Builder, Server, contains};

const VERSIONS: [u32; 2] = [1, 2];
const ROOT_TOKEN: &str = "frozen-root-token";

fn file(version: u32, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("component/formats/{version}.{extension}"))
}

/// S2 is called with a root token set, so that issued tokens count. DynamoDB is called without.
fn builder(is_secured: bool) -> Builder {
    let builder =
        Server::builder().setting("stream_shards", "2").setting("lambda_endpoint", "http://127.0.0.1:9");
    if is_secured { builder.setting("root_token", ROOT_TOKEN) } else { builder }
}

/// Two copies of a frozen database: one without a root token, and one with.
fn open(version: u32) -> [Server; 2] {
    let servers = [false, true].map(|is_secured| builder(is_secured).copy_of(&file(version, "db")).start());
    servers.iter().for_each(|server| server.store.lose_counts());
    servers
}

/// Makes a call of the form `{at_ms, method, path, headers, body}`, and returns `{status, body}`.
async fn play(server: &Server, call: &Value) -> Value {
    let text = |name: &str| call[name].as_str().unwrap();
    let headers = call["headers"].as_object().unwrap().iter();
    let headers: Vec<_> = headers.map(|(name, value)| (name.as_str(), value.as_str().unwrap())).collect();
    let body = if call["body"].is_null() { String::new() } else { call["body"].to_string() };
    server.set_clock(call["at_ms"].as_u64().unwrap());
    let answer = server.send(text("method"), text("path"), &headers, body).await;
    json!({ "status": answer.status, "body": answer.expect(answer.status) })
}

fn is_secured(call: &Value) -> bool {
    call["headers"].get("authorization").is_some()
}

#[tokio::test]
async fn every_frozen_database_answers_as_it_did_when_it_was_written() {
    for version in VERSIONS {
        let servers = open(version);
        let lines = std::fs::read_to_string(file(version, "jsonl")).unwrap();
        assert!(lines.lines().count() > 40);
        for line in lines.lines() {
            let [call, frozen]: [Value; 2] = serde_json::from_str(line).unwrap();
            let actual = play(&servers[usize::from(is_secured(&call))], &call).await;
            assert!(contains(&actual, &frozen), "format {version}: {call}\ngave {actual}\nnot {frozen}");
        }
    }
}
