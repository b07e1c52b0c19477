//! Format 1 is upgraded beside requests, and wherever the upgrade is cut off.

use std::cell::Cell;

use handler::Settings;
use handler::store::{Store, StoreError};
use serde_json::{Value, json};

use crate::client::{Call, Entries, NOW_SECS, Server, call, send};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/component/formats/1");
const FORMAT_KEYS: [&[u8]; 2] = [b"d", b"d\0"];

fn frozen_calls() -> Vec<[Value; 2]> {
    let lines = std::fs::read_to_string(format!("{FROZEN}.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The frozen database, at the time of the first call that was made on it.
fn frozen() -> Server {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY | rusqlite::OpenFlags::SQLITE_OPEN_URI;
    let file = rusqlite::Connection::open_with_flags(format!("file:{FROZEN}.db?immutable=1"), flags).unwrap();
    let mut query = file.prepare("SELECT key, value FROM tailrace_entries").unwrap();
    let entries: Entries = query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    // Before any of its tasks was due, so that only the upgrade changes it.
    Server::holding(&entries, handler::testing::SetClock::START_MS)
}

fn contains(actual: &Value, frozen: &Value) -> bool {
    match (actual, frozen) {
        (Value::Object(actual), Value::Object(frozen)) => {
            frozen.iter().all(|(name, value)| actual.get(name).is_some_and(|actual| contains(actual, value)))
        }
        (Value::Array(actual), Value::Array(frozen)) => {
            actual.len() == frozen.len() && actual.iter().zip(frozen).all(|(a, b)| contains(a, b))
        }
        _ => actual == frozen,
    }
}

/// Sweeps until the store has taken so many commits, and then has it fail for good. Returns whether it did.
fn sweep_and_die(server: &Server, commits: usize) -> bool {
    let left = Cell::new(commits);
    let die = |call: Call| match left.get() {
        0 => Err(StoreError::Failed("killed".into())),
        _ => {
            left.set(left.get() - usize::from(matches!(call, Call::Commit(_))));
            Ok(())
        }
    };
    server.hooked(die, |env| call(env, "POST /_tailrace/sweep", Value::Null)).0 != 200
}

#[test]
fn the_frozen_database_answers_as_it_did_after_each_commit_of_its_upgrade() {
    for commits in 0.. {
        // Its calls were made on two copies: those with a token on one, and the rest on the other.
        let mut servers = [frozen(), frozen()];
        let was_cut_off = servers.each_ref().map(|server| sweep_and_die(server, commits))[0];
        assert_eq!(servers[0].problems(), [""; 0]);
        assert_eq!(servers[0].metric("upgrading"), f64::from(commits < 4));
        for [call, frozen] in frozen_calls() {
            let is_secured = call["headers"].get("authorization").is_some();
            let settings =
                [("sweep_on_request", "false"), ("stream_shards", "2"), ("root_token", "frozen-root-token")];
            let settings = Settings::parse(settings.into_iter().take(2 + usize::from(is_secured))).unwrap();
            let server = &mut servers[usize::from(is_secured)];
            server.0.settings = settings;
            server.0.clock.set(call["at_ms"].as_u64().unwrap());
            let mut request = http::Request::builder()
                .method(call["method"].as_str().unwrap())
                .uri(call["path"].as_str().unwrap());
            for (name, value) in call["headers"].as_object().unwrap() {
                request = request.header(name, value.as_str().unwrap());
            }
            // The answers were given before any new usage counts had shown.
            let no_counts =
                |call: Call| if matches!(call, Call::Count) { Err(StoreError::Conflict) } else { Ok(()) };
            let (status, body) = server.hooked(no_counts, |env| send(env, request, &call["body"]));
            let actual = json!({ "status": status, "body": body });
            assert!(
                contains(&actual, &frozen),
                "after {commits} commits: {call}\ngave {actual}\nnot {frozen}"
            );
        }
        for mut server in servers {
            server.0.settings = Settings::default();
            assert_eq!((server.problems(), server.metric("upgrading")), (vec![], 0.0));
        }
        if !was_cut_off {
            break;
        }
    }
}

#[test]
fn after_the_upgrade_no_damage_passes_as_format_1() {
    let server = frozen();
    let old = server.entries(b"");
    server.pass(0);
    let (upgraded, now_ms) = (server.entries(b""), server.now_ms());
    for (key, old_value) in old.iter().filter(|(key, _)| key.starts_with(b"c") || key.starts_with(b"Ss")) {
        for (harm, record) in [Server::damage, Server::remove].into_iter().zip(FORMAT_KEYS) {
            let server = Server::holding(&upgraded, now_ms);
            server.put(key, old_value);
            harm(&server, record);
            server.pass(0);
            assert_eq!(server.entries(b"d").first_key_value(), upgraded.get_key_value(FORMAT_KEYS[0]));
            assert_ne!(server.problems(), [""; 0], "{}", key.escape_ascii());
        }
    }
}

#[test]
fn a_token_of_format_1_is_removed_once_it_has_long_expired() {
    let server = frozen();
    // The frozen tokens never expire. These are written as that release wrote them, and fill more than a slice.
    for n in 0..1100 {
        let expires_at = if n == 7 { "2099-01-01T00:00:00Z" } else { "2026-10-24T14:00:00Z" };
        let scope = json!({ "ops": ["read"] });
        let token = json!({ "digest": format!("old{n}"), "expires_at": expires_at, "auto_prefix_streams": false, "scope": scope });
        [format!("Stold{n}"), format!("Skold{n}")]
            .iter()
            .for_each(|key| server.put(key.as_bytes(), token.to_string().as_bytes()));
    }
    for (days, left) in [(0, 1100), (30, 1100), (1, 1)] {
        server.pass(days * 24 * 60 * 60 * 1000);
        assert_eq!([b"Stold", b"Skold"].map(|prefix| server.entries(prefix).len()), [left; 2]);
    }
    assert_eq!(server.problems(), [""; 0]);
}

/// More than the frozen database holds, with the checksums and the record of the format taken away.
fn large() -> Server {
    let server = Server::new();
    server.create_with_chunks("s", 1400);
    server.create_table("things");
    (0..300).for_each(|n| server.put_item("things", &n.to_string(), "t", NOW_SECS + 900_000));
    server.pass(0);
    let mut entries = server.entries(b"");
    entries.retain(|key, _| !FORMAT_KEYS.contains(&&key[..]) && (key[0], key.get(9)) != (b'd', Some(&3)));
    for (key, value) in entries.iter_mut().filter(|(key, _)| !key[0].eq_ignore_ascii_case(&b'u')) {
        value.truncate(value.len() - if key[0] == b'i' { 16 } else { 8 });
    }
    Server::holding(&entries, server.now_ms())
}

#[test]
fn a_large_upgrade_is_killed_after_every_commit_and_written_to_in_between() {
    let (server, mut kills) = (large(), 0);
    while server.metric("upgrading") == 1.0 {
        assert!(sweep_and_die(&server, 1));
        kills += 1;
        server.append("s", &[format!("{:.<1600}", 1399 + kills)]);
        server.put_item("things", &kills.to_string(), "new", NOW_SECS + 800_000);
        assert_eq!(server.ok("Scan", json!({ "TableName": "things", "Select": "COUNT" }))["Count"], 300);
        assert_eq!(server.problems(), [""; 0]);
    }
    server.cool();
    let bodies = server.records("s").into_iter().map(|mut record| record["body"].take());
    assert!(kills > 4 && bodies.eq((0..1400 + kills).map(|n| json!(format!("{n:.<1600}")))));
    assert!(server.entries(b"c").len() < 20, "streams of format 1 are merged too");
    assert_eq!((server.problems(), server.metric("damage_total")), (vec![], 0.0));
}

#[test]
fn an_upgrade_at_any_point_of_a_request_is_not_taken_for_damage() {
    let requests = [
        ("GET /v1/streams/events/records?seq_num=0 plain-basin", Value::Null),
        ("POST /v1/streams/events/records plain-basin", json!({ "records": [{}] })),
        ("Scan", json!({ "TableName": "orders" })),
        ("POST /_tailrace/verify", json!({})),
    ];
    for (line, body) in requests {
        let right = frozen().call(line, body.clone());
        for at in 0..12 {
            let (server, calls) = (frozen(), Cell::new(0));
            let upgrade = |_: Call| {
                if calls.replace(calls.get() + 1) == at {
                    server.pass(0);
                }
                Ok(())
            };
            let answer = server.hooked(upgrade, |env| call(env, line, body.clone()));
            assert!(answer == right || answer.1["problems"] == json!([]), "{line} at {at}: {answer:?}");
            assert_eq!(server.metric("damage_total"), 0.0);
        }
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    for newer in [
        json!({ "version": 3, "migrations": 2, "done": 2, "after": [] }),
        json!({ "version": 2, "migrations": 99, "done": 2, "after": [] }),
    ] {
        let server = Server::new();
        server.create_with_chunks("doomed", 1);
        server.ok("DELETE /v1/streams/doomed", Value::Null);
        server.0.commit(|tx| FORMAT_KEYS.map(|key| tx.put_json(key, &newer).unwrap()));
        let before = server.entries(b"S");
        let own = ["GET /health", "POST /_tailrace/sweep", "POST /_tailrace/verify"]
            .map(|line| server.call(line, json!({})));
        for (status, body) in own.into_iter().chain([server.slice()]) {
            assert!(status >= 500 && body["message"].as_str().unwrap().contains("a newer release"), "{body}");
        }
        assert_eq!(server.entries(b"S"), before);
    }
}

#[test]
fn json_is_read_through_the_public_paths_with_or_without_its_checksum() {
    for server in [frozen(), Server::new()] {
        let store: &dyn Store = &server.0.store;
        let id: u64 = handler::store::decode_json(&store.get(b"mlast-id").unwrap().unwrap()).unwrap();
        assert!([1, 18].contains(&id) && store.get_json(b"mlast-id") == Ok(Some(id)));
    }
}

#[test]
fn a_slice_that_fails_is_counted_whether_or_not_tasks_are_due() {
    for is_a_task_due in [false, true] {
        let server = frozen();
        if is_a_task_due {
            server.0.commit(|tx| tx.put([&b"d"[..], &5_u64.to_be_bytes(), &[99]].concat(), Vec::new()));
        }
        let refusals = Cell::new(0_u32);
        let refuse = |call: Call| match call {
            Call::Commit(writes) if writes.puts.iter().any(|put| put.key == FORMAT_KEYS[0]) => {
                refusals.set(refusals.get() + 1);
                Err(StoreError::Failed("a bad page".into()))
            }
            _ => Ok(()),
        };
        assert_eq!(server.hooked(refuse, |env| call(env, "POST /_tailrace/sweep", Value::Null)).0, 503);
        // The task, which is of no known kind, fails once itself.
        let tasks = u32::from(is_a_task_due);
        assert_eq!(refusals.get(), 1 + tasks);
        assert_eq!(server.metric("sweep_failures_total"), f64::from(refusals.get() + tasks));
        server.pass(0);
        assert_eq!(server.metric("upgrading"), 0.0);
    }
}
