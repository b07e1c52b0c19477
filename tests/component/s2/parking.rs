//! Waiting requests have no instance, and a limit of their own.

use std::time::Duration;

use serde_json::{Value, json};
use tailrace_tests::Server;
use tokio::time::timeout;

use super::client::{BASIN, Client, RECORDS, S2S};
use super::wire::{Frame, Frames, batch};

#[tokio::test]
async fn one_instance_serves_any_number_of_followers_long_polls_and_sessions() {
    let client = Client::of(Server::builder().options(|options| options.max_instances = 1)).await;
    let (mut followers, mut writers, mut polls) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..300 {
        followers.push(client.read_session("seq_num=0").await);
        writers.push(client.append_session().await);
        let client = client.clone();
        polls.push(tokio::spawn(
            async move { client.get("/streams/s/records?seq_num=0&count=1&wait=60").await },
        ));
    }
    assert!(client.0.runtime.memory_bytes() < 4 << 20);
    writers[299].session.send(batch(&["news"], None));
    assert_eq!(writers[299].next().await, Frame::Ack { start: 0, end: 1, tail: 1 });
    for (mut follower, poll) in followers.into_iter().zip(polls) {
        assert_eq!(follower.news().await, Frame::Records { seq_nums: vec![0], tail: Some(1) });
        assert_eq!(poll.await.unwrap()["records"][0]["body"], "news");
    }
}

#[tokio::test]
async fn past_the_limit_only_those_who_would_wait_for_a_record_are_refused() {
    let client = Client::of(Server::builder().options(|options| options.max_parked = 2)).await;
    let mut followers = vec![client.read_session("").await, client.read_session("").await];
    assert_eq!(client.0.session("GET", RECORDS, &[BASIN, S2S]).await.status, 429);
    let poll = client.call("GET", "/streams/s/records?wait=60", Value::Null).await;
    assert_eq!(poll.expect(429)["code"], "rate_limited");

    let mut writer = client.append_session().await;
    writer.session.send(batch(&["a"], None));
    writer.session.finish();
    assert_eq!(
        (writer.next().await, writer.next().await),
        (Frame::Ack { start: 0, end: 1, tail: 1 }, Frame::End)
    );
    client.append(&["b"]).await;
    assert_eq!(client.bodies().await, "ab");
    assert_eq!(client.0.send("GET", "/health", &[], "").await.status, 200);

    followers.pop();
    let admitted = async {
        while client.0.session("GET", RECORDS, &[BASIN, S2S]).await.status != 200 {
            tokio::task::yield_now().await;
        }
    };
    timeout(Duration::from_secs(60), admitted).await.expect("the place was not freed");
}

#[tokio::test]
async fn a_token_that_expires_or_is_revoked_ends_its_parked_requests_before_another_record_passes() {
    for is_revoked in [false, true] {
        let server = Server::builder().setting("root_token", "root").start();
        let as_root = async |method, path: &str, body: Value| {
            let headers = [BASIN, ("authorization", "Bearer root"), ("content-type", "application/json")];
            server.send(method, path, &headers, body.to_string()).await
        };
        as_root("PUT", "/v1/basins/my-basin", json!({})).await.expect(201);
        as_root("PUT", "/v1/streams/s", json!({})).await.expect(201);
        let scope =
            json!({ "basins": { "prefix": "" }, "streams": { "prefix": "" }, "ops": ["read", "append"] });
        let token = json!({ "id": "t", "scope": scope, "expires_at": "2026-10-23T15:00:00Z" });
        let token = as_root("POST", "/v1/access-tokens", token).await.expect(201);
        let bearer = format!("Bearer {}", token["access_token"].as_str().unwrap());
        let headers = [BASIN, S2S, ("authorization", &bearer)];
        let mut follower = Frames::new(server.session("GET", RECORDS, &headers).await, false);
        let mut writer = Frames::new(server.session("POST", RECORDS, &headers).await, true);
        let (target, headers) = (format!("{RECORDS}?wait=60"), [BASIN, ("authorization", &bearer)]);
        let mut poll = Box::pin(server.send("GET", &target, &headers, ""));
        assert!(timeout(Duration::from_millis(300), &mut poll).await.is_err());

        if is_revoked {
            as_root("DELETE", "/v1/access-tokens/t", Value::Null).await.expect(204);
        } else {
            server.advance_clock(3_600_000);
        }
        as_root("POST", RECORDS, json!({ "records": [{ "body": "secret" }] })).await.expect(200);
        writer.session.send(batch(&["late"], None));
        assert_eq!(follower.news().await, Frame::Error("401 authn".into()));
        assert_eq!(writer.next().await, Frame::Error("401 authn".into()));
        assert_eq!(poll.await.expect(401)["code"], "authn");
    }
}

#[tokio::test]
async fn a_long_poll_from_a_page_is_shared_with_its_origin_however_it_ends() {
    let (client, origin) = (Client::start().await, ("origin", "http://localhost:5173"));
    let (target, headers) = (format!("{RECORDS}?wait=60"), [BASIN, origin]);
    for status in [200, 409] {
        let mut poll = Box::pin(client.0.send("GET", &target, &headers, ""));
        assert!(timeout(Duration::from_millis(300), &mut poll).await.is_err());
        if status == 200 {
            client.append(&["new"]).await;
        } else {
            client.call("DELETE", "/streams/s", Value::Null).await.expect(202);
        }
        let answer = poll.await;
        assert_eq!(
            (answer.status, answer.headers["access-control-allow-origin"].to_str().unwrap()),
            (status, origin.1)
        );
    }
}
