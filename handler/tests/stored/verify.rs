//! `POST /_tailrace/verify` finds what checksums cannot, and nothing that is not there.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};

use crate::client::{Call, NOW_SECS, Server, verify};

#[test]
fn an_index_is_checked_against_its_items() {
    let item = r#"the item {"id":{"S":"a"}}"#;
    let problems = [
        format!("index `by-tag` of table `things`: its entry for {item} matches no item"),
        format!("table `things`: {item} is missing from index `by-tag`"),
    ];
    for (nth, problem) in problems.into_iter().enumerate() {
        let server = Server::new();
        server.create_table("things");
        server.put_item("things", "a", "t", NOW_SECS + 60);
        server.remove(&server.key(b"Dr", nth));
        assert_eq!(server.problems(), [problem]);
    }
}

#[test]
fn what_has_no_owner_is_found() {
    let server = Server::new();
    server.create_with_chunks("s", 2);
    server.remove(&server.key(b"Ss", 0));
    assert_eq!(
        server.problems(),
        ["the records or items under the id 2 belong to no stream or table that can be read"]
    );
}

#[test]
fn it_goes_in_pages_writes_nothing_and_counts_each_entry_once() {
    let server = Server::new();
    (0..1400).for_each(|n| server.create_with_chunks(&n.to_string(), usize::from(n % 100 == 0)));
    let only_reads = |call: Call| {
        assert!(matches!(call, Call::Read));
        Ok(())
    };
    let (problems, checked, pages) = server.hooked(only_reads, verify);
    assert_eq!((problems, checked), (vec![], server.entries(b"").len() as u64));
    assert!(pages > 1);
    for body in [json!({ "after": "!" }), json!({ "after": "CQ" }), json!({ "until": 1 }), Value::Null] {
        assert_eq!(server.call("POST /_tailrace/verify", body).0, 400);
    }
}

#[test]
fn writers_and_the_sweep_between_any_two_of_its_reads_raise_no_alarm() {
    for seed in 0..6 {
        let server = Server::new();
        let (rng, steps) = (RefCell::new(fastrand::Rng::with_seed(seed)), Cell::new(0));
        let change = |_: Call| {
            let mut rng = rng.borrow_mut();
            let (name, tag) = (format!("name{}", rng.u8(..2)), rng.u8(..2).to_string());
            let records = format!("POST /v1/streams/{name}/records");
            let item = crate::client::item("a", &tag, server.now_ms() / 1000 + 100);
            match rng.u8(..24) {
                0..3 => drop(server.call(
                    &format!("PUT /v1/streams/{name}"),
                    json!({ "retention_policy": { "age": ([1, 90_000][rng.usize(..2)]) } }),
                )),
                3..10 => drop(server.call(
                    &records,
                    json!({ "records": [{ "body": "x".repeat([1600, 1600, 70_000][rng.usize(..3)]) }] }),
                )),
                10..16 => drop(server.call("PutItem", json!({ "TableName": name, "Item": item }))),
                16 => drop(server.call(&format!("DELETE /v1/streams/{name}"), Value::Null)),
                17 => drop(server.call("DeleteTable", json!({ "TableName": name }))),
                18..20 if server.call("DescribeTable", json!({ "TableName": name })).0 != 200 => {
                    server.create_table(&name)
                }
                20 => server.0.clock.advance(130_000),
                _ => drop(server.slice()),
            }
            steps.set(steps.get() + 1);
            Ok(())
        };
        while steps.get() < 400 {
            assert_eq!(server.hooked(change, verify).0, [""; 0], "seed {seed}");
        }
    }
}

#[test]
fn a_stray_key_among_the_logs_is_found() {
    let server = Server::new();
    server.put(b"cshort", b"");
    assert_eq!(server.problems(), ["the entry with the key 6373686f7274 is damaged"]);
}
