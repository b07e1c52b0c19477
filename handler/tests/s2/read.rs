//! Where a read starts and stops, in each of its four forms. `tests/component` has the reads that wait.

use prost::Message;
use serde_json::{Value, json};

use crate::client::{NOW, PROTOBUF, SESSION, SSE, Server, trim};
use crate::wire::{self, ReadBatch};

/// Five records of 10 metered bytes each.
fn server() -> Server {
    let server = Server::with_stream(json!({}));
    let records = [10, 20, 20, 30, 40].map(|timestamp| json!({ "timestamp": timestamp, "body": "ab" }));
    server.call("POST /streams/s/records", json!({ "records": records })).expect(200);
    server
}

/// The numbers that each form of read delivers, or the status that it is refused with.
fn each_form(server: &Server, query: &str) -> [Result<Vec<u64>, u16>; 4] {
    let of_json = |batch: Value| -> Vec<u64> {
        batch["records"]
            .as_array()
            .unwrap()
            .iter()
            .map(|record| record["seq_num"].as_u64().unwrap())
            .collect()
    };
    let of_protobuf = |batch: ReadBatch| batch.records.into_iter().map(|record| record.seq_num);
    let read = |headers: &[(&str, &str)], numbers: &dyn Fn(&[u8]) -> Vec<u64>| {
        let answer = server.send(&format!("GET /streams/s/records?wait=0&{query}"), headers, "");
        if answer.status() == 200 { Ok(numbers(answer.bytes(200))) } else { Err(answer.status()) }
    };
    [
        read(&[], &|body| of_json(serde_json::from_slice(body).unwrap())),
        read(&PROTOBUF, &|body| of_protobuf(ReadBatch::decode(body).unwrap()).collect()),
        read(&[SSE], &|body| {
            let events = str::from_utf8(body).unwrap().strip_suffix("data: [DONE]\n\n").unwrap();
            let batches = events.lines().filter_map(|line| line.strip_prefix("data: "));
            batches.flat_map(|batch| of_json(serde_json::from_str(batch).unwrap())).collect()
        }),
        read(&[SESSION], &|body| {
            let (batches, terminal) = wire::frames(body);
            assert_eq!(terminal, None);
            batches.into_iter().flat_map(of_protobuf).collect()
        }),
    ]
}

#[test]
fn every_form_starts_and_stops_at_the_same_records() {
    let server = server();
    for (query, expected) in [
        ("seq_num=0", Ok(0..5)),
        ("seq_num=4", Ok(4..5)),
        ("timestamp=0", Ok(0..5)),
        ("timestamp=20", Ok(1..5)),
        ("timestamp=21", Ok(3..5)),
        ("timestamp=40", Ok(4..5)),
        ("tail_offset=2", Ok(3..5)),
        ("tail_offset=18446744073709551615", Ok(0..5)),
        ("seq_num=1&count=2", Ok(1..3)),
        ("seq_num=0&bytes=29", Ok(0..2)),
        ("seq_num=0&bytes=30", Ok(0..3)),
        ("seq_num=0&bytes=9", Ok(0..0)),
        ("seq_num=0&until=30", Ok(0..3)),
        ("seq_num=0&until=10", Ok(0..0)),
        ("seq_num=9&count=0", Ok(0..0)),
        ("seq_num=9&bytes=0", Ok(0..0)),
        ("seq_num=6", Err(416)),
        ("timestamp=41", Err(416)),
        ("count=1", Err(416)),
        ("seq_num=5&until=99", Err(416)),
        ("seq_num=9&clamp=true&count=1", Err(416)),
        ("seq_num=0&timestamp=0", Err(422)),
        ("timestamp=20&until=20", Err(422)),
        ("seq_num=18446744073709551616", Err(400)),
        ("seq_num=0&seq_num=1", Err(400)),
        ("clamp=1", Err(400)),
    ] {
        let expected = expected.map(Vec::from_iter);
        assert_eq!(each_form(&server, query), [(); 4].map(|()| expected.clone()), "{query}");
    }
}

#[test]
fn only_a_session_without_bounds_may_start_at_the_tail_without_waiting() {
    let server = server();
    for query in ["", "seq_num=5", "seq_num=9&clamp=true", "timestamp=41&clamp=true"] {
        assert_eq!(each_form(&server, query), [Err(416), Err(416), Ok(vec![]), Ok(vec![])], "{query}");
    }
    let beyond = server.get("/streams/s/records?seq_num=6&wait=60").expect(416);
    assert_eq!(beyond, json!({ "tail": { "seq_num": 5, "timestamp": 40 } }));
}

#[test]
fn a_trimmed_range_is_passed_over() {
    let server = server();
    server.call("POST /streams/s/records", json!({ "records": [trim(2)] })).expect(200);
    for query in ["seq_num=0&count=2", "timestamp=10&count=2", "tail_offset=5&count=2"] {
        assert_eq!(each_form(&server, query), [(); 4].map(|()| Ok(vec![2, 3])), "{query}");
    }
    server.call("POST /streams/s/records", json!({ "records": [trim(7)] })).expect(200);
    assert_eq!(each_form(&server, "seq_num=0"), [(); 4].map(|()| Ok(vec![])));
}

#[test]
fn a_batch_keeps_within_both_caps_and_a_session_has_as_many_as_it_takes() {
    let half = "x".repeat((1 << 19) - 8);
    for (bodies, sizes) in [(&[""; 700][..], &[1000, 1000, 100][..]), (&[half.as_str()], &[2, 1])] {
        let server = Server::with_stream(json!({}));
        (0..3).for_each(|_| drop(server.append(bodies)));
        let query = "seq_num=0&count=9999&bytes=9999999";
        assert_eq!(server.seq_nums(query).len(), sizes[0]);
        let session = server.send(&format!("GET /streams/s/records?{query}"), &[SESSION], "");
        let (batches, _) = wire::frames::<ReadBatch>(session.bytes(200));
        assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.records.len())), sizes);
    }
}

#[test]
fn events_carry_ids_that_add_up_over_reconnects() {
    let server = server();
    let record = r#"{"records":[{"seq_num":3,"timestamp":30,"body":"ab"}]}"#;
    for (last_id, events) in [
        ("2,7,70", format!("event: batch\nid: 3,8,80\ndata: {record}\n\ndata: [DONE]\n\n")),
        ("2,8,0", "data: [DONE]\n\n".into()),
        ("2,0,99", "data: [DONE]\n\n".into()),
    ] {
        let answer = server.send(
            "GET /streams/s/records?timestamp=40&until=40&count=8&bytes=95",
            &[SSE, ("last-event-id", last_id)],
            "",
        );
        assert_eq!(answer.text(200), events);
        assert_eq!(answer.header("cache-control"), Some("no-cache, no-transform"));
        assert_eq!(answer.header("x-accel-buffering"), Some("no"));
    }
    for last_id in ["", "1", "1,2,x", "1,2,3,4", "-1,0,0"] {
        let answer = server.send("GET /streams/s/records", &[SSE, ("last-event-id", last_id)], "");
        assert_eq!(answer.outcome(), "400 bad_header", "{last_id}");
    }
}

#[test]
fn a_follower_gets_a_heartbeat_at_the_tail_and_a_normal_end_when_its_wait_is_over() {
    let server = Server::with_stream(json!({}));
    let ping = format!(r#"{{"timestamp":{NOW},"tail":{{"seq_num":0,"timestamp":0}}}}"#);
    let events = server.send("GET /streams/s/records?wait=1", &[SSE], "");
    assert_eq!(events.text(200), format!("event: ping\ndata: {ping}\n\ndata: [DONE]\n\n"));
    // The tail of a new stream is an empty submessage, which must still be there.
    assert_eq!(
        server.send("GET /streams/s/records?wait=1", &[SESSION], "").bytes(200),
        [0, 0, 3, 0, 0x12, 0]
    );
}
