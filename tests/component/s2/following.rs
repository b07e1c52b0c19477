//! Reads that wait at the tail: sessions and long polls.

use std::time::Duration;

use serde_json::{Value, json};
use tailrace_tests::Server;
use tokio::time::timeout;

use super::client::Client;
use super::wire::Frame;

fn live(seq_num: u64) -> Frame {
    Frame::Records { seq_nums: vec![seq_num], tail: Some(seq_num + 1) }
}

#[tokio::test]
async fn a_commit_wakes_every_follower_and_an_idle_one_reads_nothing_from_the_store() {
    let client = Client::start().await;
    client.append(&["old"]).await;
    let mut followers = Vec::new();
    for _ in 0..20 {
        let mut follower = client.read_session("seq_num=0").await;
        assert_eq!(follower.next().await, Frame::Records { seq_nums: vec![0], tail: None });
        assert_eq!(follower.next().await, Frame::Heartbeat { tail: 1 });
        followers.push(follower);
    }
    client.0.store.after_read(0, async {});
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(client.0.store.unhook(), "a follower polled");

    // If only their heartbeats woke them, this would take five minutes.
    let rounds = async {
        for seq_num in 1..=30 {
            client.append(&["new"]).await;
            for follower in &mut followers {
                assert_eq!(follower.news().await, live(seq_num));
            }
        }
    };
    timeout(Duration::from_secs(120), rounds).await.expect("the followers were not woken");
}

#[tokio::test]
async fn an_append_that_lands_between_any_two_reads_of_the_catch_up_is_delivered_once() {
    let sealed = "x".repeat(handler::limits::CHUNK_BYTES);
    for nth in 0.. {
        let client = Client::start().await;
        client.append(&[&sealed, "open"]).await;
        let (writer, body) = (client.clone(), sealed.clone());
        client.0.store.after_read(nth, async move { writer.append(&[&body]).await });
        let (mut follower, mut seen) = (client.read_session("timestamp=0").await, Vec::new());
        while let Frame::Records { seq_nums, .. } = follower.next().await {
            seen.extend(seq_nums);
        }
        if client.0.store.unhook() {
            assert!(nth >= 3, "the catch-up made only {nth} reads");
            break;
        }
        client.append(&["last"]).await;
        while seen.last() != Some(&3) {
            let Frame::Records { seq_nums, .. } = follower.news().await else {
                panic!("cut off after {seen:?}")
            };
            seen.extend(seq_nums);
        }
        assert_eq!(seen, [0, 1, 2, 3], "after read {nth}");
    }
}

#[tokio::test]
async fn a_long_poll_gives_the_first_batch_to_arrive_with_the_tail() {
    let client = Client::start().await;
    client.append(&["old"]).await;
    // The poll reads the stream and then its head, and has by then found nothing.
    let writer = client.clone();
    client.0.store.after_read(1, async move { writer.append(&["new"]).await });
    let at = |seq_num: u64| json!({ "seq_num": seq_num, "timestamp": client.0.now_ms() });
    let mut record = at(1);
    record["body"] = "new".into();
    assert_eq!(client.get("/streams/s/records?wait=60").await, json!({ "records": [record], "tail": at(2) }));
}

#[tokio::test]
async fn a_follower_ends_as_soon_as_it_meets_a_limit() {
    for query in ["count=2", "bytes=26", "until=18446744073709551615&count=2"] {
        let client = Client::start().await;
        let mut follower = client.read_session(&format!("wait=3600&{query}")).await;
        for seq_num in 0..2 {
            assert!(seq_num > 0 || follower.next().await == Frame::Heartbeat { tail: 0 });
            client.append(&["abc"]).await;
            assert_eq!(follower.news().await, live(seq_num));
        }
        assert_eq!(follower.next().await, Frame::End, "{query}");
    }
}

#[tokio::test]
async fn until_goes_by_the_records_and_not_by_the_clock() {
    let client = Client::start().await;
    let mut follower = client.read_session(&format!("wait=3600&until={}", client.0.now_ms() + 1)).await;
    assert_eq!(follower.next().await, Frame::Heartbeat { tail: 0 });
    client.0.advance_clock(60_000);
    client.call("POST", "/streams/s/records", json!({ "records": [{ "timestamp": 1 }] })).await.expect(200);
    assert_eq!(follower.news().await, live(0));
    client.append(&["late"]).await;
    assert_eq!(follower.news().await, Frame::End);
}

#[tokio::test]
async fn heartbeats_go_on_in_silence_and_do_not_extend_the_wait() {
    let (client, wait_secs) = (Client::start().await, handler::limits::HEARTBEAT_MS / 1000 + 1);
    let mut follower = client.read_session(&format!("wait={wait_secs}")).await;
    for frame in [Frame::Heartbeat { tail: 0 }, Frame::Heartbeat { tail: 0 }, Frame::End] {
        assert_eq!(follower.next().await, frame);
    }
}

#[tokio::test]
async fn a_reader_that_takes_nothing_holds_bounded_memory_and_delays_nobody() {
    const RECORDS: u64 = 64;
    let (client, body) = (Client::start().await, "x".repeat(1_000_000));
    let (mut slow, mut quick) = (client.read_session("").await, client.read_session("").await);
    for seq_num in 0..RECORDS {
        client.append(&[&body]).await;
        assert!(matches!(quick.news().await, Frame::Records { seq_nums, .. } if seq_nums == [seq_num]));
    }
    assert!(client.0.runtime.memory_bytes() < RECORDS as usize * body.len() / 2);

    // Had the host buffered the rest on the reader's behalf, the reader would get all that is trimmed here.
    let trim = json!({ "headers": [["", "trim"]], "body": "\0\0\0\0\0\0\0\x3f" });
    client.call("POST", "/streams/s/records", json!({ "records": [trim] })).await.expect(200);
    client.0.sweep().await;
    let mut seen = Vec::new();
    while seen.last() != Some(&RECORDS) {
        let Frame::Records { seq_nums, .. } = slow.news().await else { panic!("cut off after {seen:?}") };
        seen.extend(seq_nums);
    }
    let (before, after) = seen.split_at(seen.len() - 2);
    assert!(before.len() <= 8 && before.iter().copied().eq(0..before.len() as u64), "{seen:?}");
    assert_eq!(after, [63, 64]);
}

#[tokio::test]
async fn a_follower_that_leaves_frees_its_place() {
    let client = Client::start().await;
    let mut follower = client.read_session("").await;
    assert_eq!(follower.next().await, Frame::Heartbeat { tail: 0 });
    assert!(timeout(Duration::from_millis(100), client.0.runtime.finished()).await.is_err());
    drop(follower);
    timeout(Duration::from_secs(60), client.0.runtime.finished())
        .await
        .expect("the follower is still parked");
}

#[tokio::test]
async fn deleting_the_stream_or_its_basin_ends_its_followers() {
    for path in ["/streams/s", "/basins/my-basin"] {
        let client = Client::start().await;
        let mut follower = client.read_session("").await;
        client.call("DELETE", path, Value::Null).await.expect(202);
        client.0.sweep().await;
        follower.expect_error("409 stream_deletion_pending").await;
    }
}

#[tokio::test]
async fn the_time_cap_or_a_drain_ends_sessions_as_retryable_and_a_long_poll_as_empty() {
    for (cap_secs, is_drained) in [("1", false), ("0", true)] {
        let client = Client::of(Server::builder().setting("max_request_secs", cap_secs)).await;
        let sessions = [client.read_session("").await, client.append_session().await];
        let poll = timeout(Duration::from_secs(50), client.get("/streams/s/records?wait=60"));
        let (poll, ()) = tokio::join!(poll, async {
            if is_drained {
                client.0.runtime.draining().cancel();
            }
        });
        assert_eq!(poll, Ok(json!({ "records": [] })));
        for mut session in sessions {
            session.expect_error("503 server_draining").await;
        }
    }
}
