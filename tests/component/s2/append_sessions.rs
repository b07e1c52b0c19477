//! Append sessions, with both bodies open at once.

use serde_json::{Value, json};
use tailrace_tests::Server;

use super::client::{BASIN, Client, RECORDS};
use super::wire::{Frame, batch};

#[tokio::test]
async fn headers_come_before_the_first_frame_and_each_ack_before_the_next() {
    let client = Client::start().await;
    let mut writer = client.append_session().await;
    for n in 0..3 {
        // A frame has nothing to do with the pieces that it arrives in.
        for byte in batch(&["a", "b"], Some(3 * n)) {
            writer.session.send(vec![byte]);
            tokio::task::yield_now().await;
        }
        assert_eq!(writer.next().await, Frame::Ack { start: 3 * n, end: 3 * n + 2, tail: 3 * n + 2 });
        client.append(&["-"]).await;
    }
    writer.session.finish();
    assert_eq!((writer.next().await, client.bodies().await), (Frame::End, "ab-ab-ab-".into()));
}

#[tokio::test]
async fn frames_that_arrive_together_share_a_commit() {
    let client = Client::start().await;
    let mut writer = client.append_session().await;
    writer.session.send(batch(&["a"], None).repeat(100));
    for n in 0..100 {
        assert_eq!(writer.next().await, Frame::Ack { start: n, end: n + 1, tail: 100 });
    }
}

#[tokio::test]
async fn a_pipeline_longer_than_the_read_ahead_is_acknowledged_in_order_after_the_body_ends() {
    let (client, body) = (Client::start().await, "x".repeat(50_000));
    let (mut writer, count) =
        (client.append_session().await, 3 * handler::limits::APPEND_GROUP_BYTES / body.len());
    (0..count as u64).for_each(|n| writer.session.send(batch(&[&body], Some(n))));
    writer.session.finish();
    for n in 0..count as u64 {
        assert!(matches!(writer.next().await, Frame::Ack { start, end, .. } if (start, end) == (n, n + 1)));
    }
    assert_eq!(writer.next().await, Frame::End);
}

#[tokio::test]
async fn nothing_behind_a_failed_batch_is_applied() {
    for (bad, error) in [
        (batch(&["x"], Some(7)), r#"412 {"seq_num_mismatch":2}"#),
        (batch(&[], None), "422 invalid"),
        (vec![0, 0, 2, 0, 0xff], "400 bad_frame"),
    ] {
        let client = Client::start().await;
        let mut writer = client.append_session().await;
        writer.session.send([batch(&["a"], None), batch(&["b"], None), bad, batch(&["c"], None)].concat());
        writer.session.send(batch(&["d"], None));
        for n in 0..2 {
            assert_eq!(writer.next().await, Frame::Ack { start: n, end: n + 1, tail: 2 });
        }
        writer.expect_error(error).await;
        client.0.runtime.finished().await;
        assert_eq!(client.bodies().await, "ab");
    }
}

#[tokio::test]
async fn a_body_that_stops_inside_a_frame_keeps_what_was_acknowledged_and_no_part_of_the_rest() {
    let frame = batch(&["x", "y"], None);
    // The last cut leaves the first record whole.
    for (len, ending) in
        [1, 4, frame.len() - 5].into_iter().flat_map(|len| ["end", "break", "leave"].map(|how| (len, how)))
    {
        let client = Client::start().await;
        let mut writer = client.append_session().await;
        writer.session.send([&batch(&["a"], None), &frame[..len]].concat());
        assert_eq!(writer.next().await, Frame::Ack { start: 0, end: 1, tail: 1 });
        if ending == "end" {
            writer.session.finish();
            writer.expect_error("400 bad_frame").await;
        } else if ending == "break" {
            writer.session.break_off();
            writer.expect_error("499 client_hangup").await;
        }
        drop(writer);
        client.0.runtime.finished().await;
        assert_eq!(Client(client.0.restart().await).bodies().await, "a", "{ending} after {len} bytes");
    }
}

#[tokio::test]
async fn a_new_config_binds_an_open_session() {
    let client = Client::start().await;
    let mut writer = client.append_session().await;
    client
        .call("PATCH", "/streams/s", json!({ "timestamping": { "mode": "client-require" } }))
        .await
        .expect(200);
    writer.session.send(batch(&["a"], None));
    writer.expect_error("422 invalid").await;
}

#[tokio::test]
async fn a_session_never_goes_on_to_a_newer_stream_of_the_same_name() {
    let client = Client::start().await;
    let mut writer = client.append_session().await;
    client.call("DELETE", "/streams/s", Value::Null).await.expect(202);
    client.0.sweep().await;
    client.append(&["new"]).await;
    writer.session.send(batch(&["old"], None));
    writer.expect_error("409 stream_deletion_pending").await;
    assert_eq!(client.bodies().await, "new");
}

#[tokio::test]
async fn the_time_cap_ends_a_busy_session_with_exactly_the_acknowledged_batches_written() {
    let client = Client::of(Server::builder().setting("max_request_secs", "1")).await;
    let (mut writer, mut acked) = (client.append_session().await, 0);
    writer.session.send(batch(&["a"], None).repeat(8));
    let ending = loop {
        match writer.next().await {
            Frame::Ack { end, .. } => acked = end,
            ending => break ending,
        }
        writer.session.send(batch(&["a"], None));
    };
    assert_eq!(ending, Frame::Error("503 server_draining".into()));
    client.0.runtime.finished().await;
    assert_eq!(client.get("/streams/s/records/tail").await["tail"]["seq_num"], acked);
}

#[tokio::test]
async fn a_drain_advises_a_reconnect_and_a_client_that_takes_the_advice_ends_cleanly() {
    let client = Client::of(Server::builder()).await;
    let mut writer = client.append_session().await;
    writer.session.send(batch(&["a"], None));
    assert_eq!((writer.next().await, writer.is_advised), (Frame::Ack { start: 0, end: 1, tail: 1 }, false));
    client.0.runtime.draining().cancel();
    writer.session.send(batch(&["b"], None));
    writer.session.finish();
    assert_eq!((writer.next().await, writer.is_advised), (Frame::Ack { start: 1, end: 2, tail: 2 }, true));
    assert_eq!(writer.next().await, Frame::End);
}

#[tokio::test]
async fn a_session_whose_whole_body_comes_with_its_head_loses_no_frame() {
    for content_type in ["s2s/proto", "S2S/Proto", " s2s/proto"] {
        let client = Client::start().await;
        let headers = [BASIN, ("content-type", content_type)];
        assert_eq!(client.0.send("POST", RECORDS, &headers, batch(&["a"], None).repeat(2)).await.status, 200);
        assert_eq!(client.bodies().await, "aa", "{content_type}");
    }
}
