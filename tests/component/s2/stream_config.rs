//! The `s2-stream-config` header, where it depends on the host: open sessions, races and restarts.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use super::client::{BASIN, Client, RECORDS, S2S};
use super::wire::{Frame, Frames, batch};

const HEADER: &str = "s2-stream-config";
const JSON: (&str, &str) = ("content-type", "application/json");
const SSE: (&str, &str) = ("accept", "text/event-stream");

#[tokio::test]
async fn a_bad_value_gets_its_exact_error_before_any_of_the_body_has_come() {
    let client = Client::start().await;
    for (value, reason) in [
        (r#"{"retention_policy":{"age":0}}"#, "age must be greater than 0 seconds"),
        (r#"{"storage_class":"é"}"#, "not UTF-8"),
    ] {
        for (method, form) in [("POST", JSON), ("POST", S2S), ("GET", JSON), ("GET", S2S), ("GET", SSE)] {
            let mut session = client.0.session(method, RECORDS, &[BASIN, form, (HEADER, value)]).await;
            let body =
                format!(r#"{{"code":"bad_header","message":"Invalid header `s2-stream-config`: {reason}"}}"#);
            assert_eq!(
                (session.status, session.receive().await),
                (400, Some(body.into())),
                "{method} {form:?}"
            );
        }
    }
    assert_eq!(client.get("/streams").await["streams"], json!([]));
}

#[tokio::test]
async fn a_session_has_created_its_stream_for_good_by_the_time_of_its_headers() {
    let (client, config) = (Client::start().await, (HEADER, r#"{"retention_policy":{"age":3600}}"#));
    let mut writer = Frames::new(client.0.session("POST", RECORDS, &[BASIN, S2S, config]).await, true);
    assert_eq!(client.get("/streams/s").await["retention_policy"], json!({ "age": 3600 }));
    writer.session.send(batch(&["a"], None));
    assert_eq!(writer.next().await, Frame::Ack { start: 0, end: 1, tail: 1 });
    drop(writer);

    let client = Client(client.0.restart().await);
    for (duration_ms, left) in [(3_599_999, "a"), (1, "")] {
        client.0.advance_clock(duration_ms);
        assert_eq!(client.bodies().await, left);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_creators_all_succeed_and_one_config_wins_whole() {
    const RACERS: u64 = 24;
    let client = Client::start().await;
    let config = |n: u64| {
        json!({
            "storage_class": format!("class-{n}"),
            "retention_policy": { "age": 1000 + n },
            "timestamping": { "mode": "arrival", "uncapped": n.is_multiple_of(2) },
            "delete_on_empty": { "min_age_secs": 2000 + n },
        })
    };
    for round in 0..20 {
        let (line, mut racers) = (Arc::new(Barrier::new(RACERS as usize)), JoinSet::new());
        for n in 0..RACERS {
            let (server, line, config) = (client.0.clone(), line.clone(), config(n).to_string());
            let (method, form, body) = match n % 3 {
                0 => ("POST", JSON, br#"{"records":[{}]}"#.to_vec()),
                1 => ("POST", S2S, batch(&[""], None)),
                _ => ("GET", JSON, Vec::new()),
            };
            racers.spawn(async move {
                line.wait().await;
                let path = format!("/v1/streams/{round}/records?count=0");
                server.send(method, &path, &[BASIN, form, (HEADER, &config)], body).await.status
            });
        }
        assert_eq!(racers.join_all().await, [200; RACERS as usize]);
        let winner: Value = client.get(&format!("/streams/{round}")).await;
        assert!((0..RACERS).any(|n| config(n) == winner), "{winner}");
        assert_eq!(
            client.get(&format!("/streams/{round}/records/tail")).await["tail"]["seq_num"],
            RACERS / 3 * 2
        );
    }
}
