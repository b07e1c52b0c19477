//! Cold chunks become segments, and nothing changes for a reader.

use std::cell::Cell;

use handler::limits;
use serde_json::{Value, json};

use crate::client::{Call, DAY_MS, Server, call, seq_num};

/// A model's output, a record for each token. Words are as frequent as their ranks say.
fn tokens(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(0);
    let words: Vec<String> =
        (1..=20_000_u32).map(|rank| (0..2 + rank.ilog2() / 2).map(|_| rng.lowercase()).collect()).collect();
    let record = |n: usize| {
        let (id, word) =
            ((n as u32 / 400).wrapping_mul(0x9E37_79B9), &words[20_000_f64.powf(rng.f64()) as usize - 1]);
        format!(r#"{{"type":"text_delta","id":"msg_{id:08x}","index":{},"text":" {word}"}}"#, n % 400)
    };
    (0..count).map(record).collect()
}

#[test]
fn a_token_stream_takes_under_a_quarter_of_its_payload_once_cold() {
    let (server, tokens) = (Server::new(), tokens(14_000));
    server.create("s", json!({ "age": 604_800 }));
    for (n, batch) in tokens.chunks(4).enumerate() {
        server.append("s", batch);
        server.0.clock.advance(n as u64 * 7 % 23);
    }
    let warm = server.records("s");
    server.cool();
    let (stored, payload) = (server.stored_bytes(b"c") + server.stored_bytes(b"i"), tokens.concat().len());
    println!("{stored} bytes in {} segments for a payload of {payload}", server.entries(b"c").len());
    assert!(stored < payload / 4 && server.entries(b"c").len() == 2);
    assert!(server.records("s") == warm && server.problems().is_empty());

    for record in warm.iter().step_by(997) {
        let first = warm.iter().find(|first| first["timestamp"] == record["timestamp"]).unwrap();
        assert_eq!(
            server.read("s", &format!("timestamp={}&count=1", record["timestamp"])),
            Ok(vec![seq_num(first)])
        );
    }
    // The stream, the head, the index, a segment for the seek, and one for the read.
    let reads = Cell::new(0);
    let line = format!("GET /v1/streams/s/records?timestamp={}&count=1&wait=1", warm[5000]["timestamp"]);
    let count = |call: Call| {
        reads.set(reads.get() + u32::from(matches!(call, Call::Read)));
        Ok(())
    };
    assert_eq!((server.hooked(count, |env| call(env, &line, Value::Null).0), reads.get()), (200, 5));
}

#[test]
fn each_record_of_a_segment_expires_at_its_own_time() {
    let server = Server::new();
    server.create("s", json!({ "age": 86_400 }));
    let start_ms = server.now_ms();
    for _ in 0..5 {
        server.append("s", &["x".repeat(1600)]);
        server.0.clock.advance(1000);
    }
    server.cool();
    assert_eq!(server.entries(b"c").len(), 1);
    for first in 0..5 {
        for (early_ms, left) in [(1, first..5), (0, first + 1..5)] {
            server.0.clock.set(start_ms + DAY_MS + first * 1000 - early_ms);
            server.pass(0);
            assert_eq!(server.read("s", "seq_num=0"), Ok(left.collect()));
        }
    }
    server.pass(3_600_000);
    assert_eq!(server.stored_bytes(b"c") + server.stored_bytes(b"i"), 0);
}

#[test]
fn an_encrypted_stream_is_merged_and_grows_no_larger() {
    let (server, records) = (Server::new(), "/v1/streams/s/records");
    let config = json!({ "create_stream_on_append": true, "stream_cipher": "aes-256-gcm" });
    server.ok("POST /v1/basins", json!({ "basin": "sealed-basin", "config": config }));
    for body in tokens(200) {
        server.ok(&format!("POST {records} sealed-basin"), json!({ "records": [{ "body": body }] }));
    }
    let read = || server.ok(&format!("GET {records}?seq_num=0 sealed-basin"), Value::Null);
    let (warm, warm_bytes) = (read(), server.stored_bytes(b"c"));
    server.cool();
    assert!(read() == warm && server.entries(b"c").len() == 1 && server.stored_bytes(b"c") < warm_bytes);
}

#[test]
fn a_slow_stream_gathers_in_few_segments_and_its_task_ends_with_its_writes() {
    let server = Server::new();
    server.create("s", json!({ "infinite": {} }));
    let (written, passes) = (Cell::new(0), 200);
    let count = |call: Call| {
        if let Call::Commit(writes) = call {
            written.set(
                written.get()
                    + writes
                        .puts
                        .iter()
                        .filter(|put| put.key[0] == b'c')
                        .map(|put| put.value.len())
                        .sum::<usize>(),
            );
        }
        Ok(())
    };
    for _ in 0..passes {
        server.append("s", &[std::iter::repeat_with(fastrand::alphanumeric).take(1600).collect::<String>()]);
        server.0.clock.advance(limits::COLD_MS / 2);
        server.hooked(count, |env| call(env, "POST /_tailrace/sweep", Value::Null));
    }
    server.cool();
    assert!(server.entries(b"c").len() <= 8 && written.get() < 8 * passes * 1600);
    server.pass(3 * DAY_MS);
    assert_eq!(server.records("s").len(), passes);
    assert!(server.entries(b"d").keys().all(|key| key.get(9) != Some(&3)));
}

#[test]
fn a_merge_or_a_trim_at_any_point_of_a_read_or_of_the_sweep_loses_nothing() {
    for (line, at) in ["GET /v1/streams/s/records?timestamp=0", "POST /_tailrace/sweep"]
        .iter()
        .flat_map(|line| (0..14).map(move |at| (line, at)))
    {
        let server = Server::new();
        server.create_with_chunks("s", 30);
        server.0.clock.advance(limits::COLD_MS);
        let calls = Cell::new(0);
        let intrude = |_: Call| {
            if calls.replace(calls.get() + 1) == at {
                server.trim("s", 3);
                server.pass(0);
            }
            Ok(())
        };
        let (status, answer) = server.hooked(intrude, |env| call(env, line, Value::Null));
        assert_eq!(status, 200, "{answer}");
        if let Some(records) = answer["records"].as_array() {
            assert!(records.iter().map(seq_num).filter(|n| (3..30).contains(n)).eq(3..30));
        }
        assert_eq!(server.problems(), [""; 0]);
        server.trim("s", 127);
        server.pass(0);
        assert_eq!(server.stored_bytes(b"c") + server.stored_bytes(b"i"), 0);
    }
}

#[test]
fn merging_again_and_again_does_not_keep_expired_records_on_disk() {
    let server = Server::new();
    server.create("s", json!({ "age": 7200 }));
    for _minute in 0..200 {
        server.append("s", &[std::iter::repeat_with(fastrand::alphanumeric).take(4000).collect::<String>()]);
        server.pass(60_000);
        // Two hours of records, and twice a sixteenth of that.
        assert!(server.stored_bytes(b"c") / 4000 <= 120 + 15);
    }
    assert!(server.entries(b"c").len() < 50);
}
