//! The sweep goes on past a task that fails, keeps up with writers, and is fair.

use handler::log::{LogId, Retention, Writer};
use handler::store::StoreError;
use serde_json::{Value, json};

use crate::client::{Call, NOW_SECS, Server, call, item};

/// Appends batches of 1 MiB to the log of the `nth` stream.
fn append_mib(server: &Server, nth: usize, batches: usize, retention: Retention) {
    let log = LogId(u64::from_be_bytes(server.key(b"h", nth)[1..].try_into().unwrap()));
    server.0.commit(|tx| {
        let mut writer = Writer::open(tx, log).unwrap().unwrap();
        for _ in 0..16 * batches {
            // The sweep goes by metered sizes, so the payloads need not be there.
            writer.append(tx, 0, retention, 1 << 16, |out| out.extend([0; 1600])).unwrap();
            writer.save(tx).unwrap();
            writer = Writer::open(tx, log).unwrap().unwrap();
        }
    });
}

#[test]
fn a_damaged_item_that_falls_due_is_tried_again_ever_later_and_holds_up_nothing() {
    let server = Server::new();
    server.create_table("things");
    server.put_item("things", "hurt", "t", NOW_SECS + 1);
    let (key, good) = server.entries(b"Dr").pop_first().unwrap();
    server.put_item("things", "whole", "t", NOW_SECS + 2);
    server.create_with_chunks("doomed", 1);
    server.pass(0);
    server.damage(&key);
    server.ok("DELETE /v1/streams/doomed", Value::Null);
    server.pass(2000);
    assert_eq!((server.streams().len(), server.entries(b"Dr").len()), (0, 2));
    for (after_ms, failures) in [(999, 1.0), (1, 2.0), (1999, 2.0), (1, 3.0), (3999, 3.0), (1, 4.0)] {
        server.pass(after_ms);
        assert_eq!([server.metric("sweep_failures_total"), server.metric("damage_total")], [failures; 2]);
    }
    server.put(&key, &good);
    server.pass(8000);
    assert_eq!((server.entries(b"Dr").len(), server.metric("sweep_failures_total")), (0, 4.0));
}

#[test]
fn an_unknown_task_is_kept_and_a_damaged_one_that_makes_no_sense_is_dropped() {
    let server = Server::new();
    let due = |rest: &[u8]| [&b"d"[..], &5_u64.to_be_bytes(), rest].concat();
    server.0.commit(|tx| tx.put(due(&[99]), Vec::new()));
    [due(&[98]), due(&[1, 2]), due(&[]), vec![b'd', 0, 0]].iter().for_each(|key| server.put(key, b"damaged"));
    server.create_with_chunks("doomed", 1);
    server.ok("DELETE /v1/streams/doomed", Value::Null);
    assert_eq!((server.problems().len(), server.metric("sweep_due_tasks")), (5, 6.0));
    assert!(server.metric("sweep_lag_seconds") > 1e9);
    server.pass(0);
    assert_eq!(
        (server.streams().len(), server.problems().len(), server.metric("sweep_failures_total")),
        (0, 1, 5.0)
    );
    assert_eq!([server.metric("sweep_due_tasks"), server.metric("sweep_lag_seconds")], [0.0; 2]);
}

#[test]
fn a_task_whose_commit_the_store_always_refuses_holds_up_no_other() {
    let server = Server::new();
    for stream in ["a", "b", "c", "d", "e"] {
        server.create_with_chunks(stream, 0);
        server.ok(&format!("DELETE /v1/streams/{stream}"), Value::Null);
    }
    let bad = server.key(b"Ss", 1);
    let refuse = |call: Call| match call {
        Call::Commit(writes) if writes.deletes.contains(&bad) => Err(StoreError::Failed("a bad page".into())),
        _ => Ok(()),
    };
    assert_eq!(server.hooked(refuse, |env| call(env, "POST /_tailrace/sweep", Value::Null)).0, 200);
    assert_eq!(server.streams(), ["b"]);
}

#[test]
fn one_slice_for_each_round_of_32_writers_keeps_up_with_them() {
    for streams in [1, 32] {
        let server = Server::new();
        (0..streams).for_each(|n| server.create(&n.to_string(), json!({ "age": 1 })));
        let mut chunks = Vec::new();
        for _round in 0..40 {
            (0..streams).for_each(|nth| append_mib(&server, nth, 32 / streams, Retention::AgeSecs(1)));
            server.0.clock.advance(500);
            server.slice();
            chunks.push(server.entries(b"i").len());
        }
        let (earlier, later) = chunks.split_at(25);
        assert!(later.iter().max() <= earlier.iter().max(), "{streams} streams: {chunks:?}");
    }
}

#[test]
fn a_slice_that_is_late_takes_more_tasks() {
    let server = Server::new();
    server.create_table("things");
    server.pass(0);
    for batch in 0..8 {
        let put = |n| json!({ "PutRequest": { "Item": item(&format!("{batch}-{n}"), "t", NOW_SECS + 1) } });
        server.ok(
            "BatchWriteItem",
            json!({ "RequestItems": { "things": (0..25).map(put).collect::<Vec<_>>() } }),
        );
    }
    server.0.clock.advance(31_000);
    server.slice();
    assert!(server.entries(b"Dr").len() / 2 < 200 - handler::limits::SWEEP_SLICE_TASKS as usize);
}

#[test]
fn a_large_purge_goes_in_small_slices_and_lets_other_tasks_by() {
    let server = Server::new();
    ["large", "small"].into_iter().for_each(|stream| server.create_with_chunks(stream, 0));
    append_mib(&server, 0, 120, Retention::Forever);
    for stream in ["large", "small"] {
        server.ok(&format!("DELETE /v1/streams/{stream}"), Value::Null);
        server.0.clock.advance(1);
    }
    (0..4).for_each(|_| _ = server.slice());
    assert!(server.streams().is_empty() && server.entries(b"c").len() >= (120 - 4 * 8) * 16);
    server.pass(0);
    assert_eq!(server.stored_bytes(b"c") + server.stored_bytes(b"i"), 0);
}
