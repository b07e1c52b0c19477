//! What is damaged is refused, and can be passed or deleted.

use handler::testing::SetClock;
use serde_json::{Value, json};

use crate::client::{BASIN, DAY_MS, NOW_SECS, Server, send};

/// A stream `s` of five chunks, and a stream `other`.
fn server() -> Server {
    let server = Server::new();
    server.create_with_chunks("s", 5);
    server.create_with_chunks("other", 2);
    server
}

#[test]
fn a_chunk_that_is_damaged_or_lost_is_refused_and_can_be_read_or_trimmed_past() {
    let harms: [fn(&Server, usize); 4] = [
        |server, nth| server.damage(&server.key(b"c", nth)),
        |server, nth| server.remove(&server.key(b"c", nth)),
        |server, nth| [b"c", b"i"].into_iter().for_each(|space| server.remove(&server.key(space, nth))),
        |server, nth| [b"c", b"i"].into_iter().for_each(|space| server.damage(&server.key(space, nth))),
    ];
    for (harm, nth) in harms.into_iter().flat_map(|harm| [0, 2, 4].map(|nth| (harm, nth))) {
        let server = server();
        harm(&server, nth as usize);
        assert_eq!(server.read("s", "seq_num=0"), Err(500));
        assert_eq!(server.read("s", &format!("timestamp={}", SetClock::START_MS + nth)), Err(500));
        assert_eq!(server.metric("damage_total"), 2.0);
        let problem = format!("stream `s` in basin `{BASIN}`: records {nth} to {nth} are damaged or missing");
        assert_eq!(server.problems()[0], problem);

        server.append("s", &["more"]);
        assert_eq!(server.read("s", &format!("seq_num=0&count={nth}")), Ok((0..nth).collect()));
        assert_eq!(server.read("s", &format!("seq_num={}", nth + 1)), Ok((nth + 1..6).collect()));
        assert_eq!(server.read("other", "seq_num=0"), Ok(vec![0, 1]));
        server.cool();
        assert_eq!(server.read("s", "seq_num=0"), Err(500), "merging must not hide it");
        server.trim("s", nth as u8 + 1);
        assert_eq!(server.read("s", "seq_num=0"), Ok((nth + 1..7).collect()));
        server.pass(0);
        assert_eq!(server.problems(), [""; 0]);
    }
}

#[test]
fn a_lost_chunk_is_told_from_the_holes_that_expiry_leaves() {
    let server = Server::new();
    for retention in [json!({ "infinite": {} }), json!({ "age": 1 })].iter().cycle().take(5) {
        server.create("s", retention.clone());
        server.append("s", &["x".repeat(1600)]);
    }
    server.pass(5000);
    assert_eq!((server.read("s", "seq_num=0"), server.problems()), (Ok(vec![0, 2, 4]), vec![]));
    server.remove(&server.key(b"c", 1));
    assert_eq!((server.read("s", "seq_num=0"), server.read("s", "seq_num=3")), (Err(500), Ok(vec![4])));
}

#[test]
fn a_lost_entry_of_the_time_index_hides_no_record_from_a_seek() {
    for nth in 0..5 {
        let server = server();
        server.remove(&server.key(b"i", nth));
        for first in 0..5 {
            assert_eq!(
                server.read("s", &format!("timestamp={}", SetClock::START_MS + first)),
                Ok((first..5).collect())
            );
        }
        assert!(
            server.problems()[0].ends_with(&format!("its time index is wrong about records {nth} to {nth}"))
        );
    }
}

#[test]
fn a_stream_whose_head_or_definition_is_damaged_can_be_deleted_and_leaves_nothing() {
    let harms: [fn(&Server); 3] = [
        |server| server.damage(&server.key(b"h", 0)),
        |server| server.remove(&server.key(b"h", 0)),
        |server| server.damage(&server.key(b"Ss", 1)),
    ];
    for harm in harms {
        let server = server();
        harm(&server);
        assert_eq!(server.read("s", "seq_num=0"), Err(500));
        assert_eq!(server.call("POST /v1/streams/s/records", json!({ "records": [{}] })).0, 500);
        assert!(server.streams().contains(&"other".into()));
        assert!(server.problems()[0].starts_with("stream `s` in"));

        server.ok("DELETE /v1/streams/s", Value::Null);
        server.pass(0);
        assert_eq!([b"h", b"c", b"i"].map(|space| server.entries(space).len()), [1, 2, 2]);
        assert_eq!((server.problems(), server.read("other", "seq_num=0")), (vec![], Ok(vec![0, 1])));
        server.create_with_chunks("s", 1);
    }
}

#[test]
fn deleting_one_damaged_stream_leaves_the_records_of_another() {
    let server = server();
    let (other, good) = server.entries(b"Ss").pop_first().unwrap();
    server.entries(b"Ss").keys().for_each(|key| server.damage(key));
    server.ok("DELETE /v1/streams/s", Value::Null);
    server.pass(0);
    server.put(&other, &good);
    server.pass(1000);
    assert_eq!((server.read("other", "seq_num=0"), server.entries(b"c").len()), (Ok(vec![0, 1]), 2));
}

#[test]
fn a_table_can_be_deleted_whatever_is_damaged_in_it() {
    for prefix in [&b"Dt"[..], b"Dr", b"Dg", b"Cs", b"Cn", b"Cf", b"h"] {
        let server = Server::new();
        for table in ["hurt", "whole"] {
            server.create_table(table);
            server.put_item(table, "a", "t", NOW_SECS + 900_000);
        }
        server.pass(0);
        server.damage(&server.key(prefix, 0));
        assert_ne!(server.problems(), [""; 0]);
        server.ok("DeleteTable", json!({ "TableName": "hurt" }));
        server.pass(0);
        server.pass(DAY_MS);
        assert_eq!(
            [&b"Dr"[..], b"Dg", b"Cs", b"Cf", b"h"].map(|kind| server.entries(kind).len()),
            [2, 1, 1, 1, 1]
        );
        assert_eq!(server.problems(), [""; 0]);
        assert_eq!(server.ok("Scan", json!({ "TableName": "whole" }))["Count"], 1);
    }
}

#[test]
fn an_id_is_not_used_again_when_its_counter_is_damaged_or_lost() {
    for harm in [Server::damage, Server::remove] {
        let server = server();
        harm(&server, b"mlast-id");
        ["a", "b", "c"].into_iter().for_each(|stream| server.create_with_chunks(stream, 1));
        assert_eq!((server.read("s", "seq_num=0"), server.entries(b"h").len()), (Ok((0..5).collect()), 5));
        assert_eq!((server.metric("damage_total"), server.problems()), (1.0, vec![]));
    }
}

#[test]
fn a_damaged_token_can_be_revoked() {
    let mut server = Server::new();
    server.0.settings =
        handler::Settings::parse([("root_token", "root"), ("sweep_on_request", "false")]).unwrap();
    let call = |token: &str, method: &str, path: &str, body: Value| {
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", "application/json");
        send(&server.0.env(), request.header("authorization", format!("Bearer {token}")), &body)
    };
    let secrets = ["hurt", "whole"].map(|id| {
        let token = json!({ "id": id, "scope": { "basins": { "prefix": "" }, "ops": ["list-basins"] } });
        call("root", "POST", "/v1/access-tokens", token).1["access_token"].as_str().unwrap().to_owned()
    });
    server.damage(b"Sthurt");
    assert_eq!(call("root", "DELETE", "/v1/access-tokens/hurt", Value::Null).0, 204);
    assert_eq!(secrets.map(|secret| call(&secret, "GET", "/v1/basins", Value::Null).0), [401, 200]);
    assert_eq!(call(&"x".repeat(9), "POST", "/_tailrace/verify", json!({})).0, 401);
}
