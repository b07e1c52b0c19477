//! Shards that close, by the clock or by hand.

use serde_json::{Value, json};

use crate::client::{HOUR_MS, Server, TABLE, class, numbers};

fn ending(shard: &Value) -> &Value {
    &shard["SequenceNumberRange"]["EndingSequenceNumber"]
}

fn whole(server: &Server, shard: &Value) -> (Vec<u64>, bool) {
    let (records, has_ended) = server.read(shard, "TRIM_HORIZON", json!({}));
    (numbers(&records), has_ended)
}

#[test]
fn by_default_a_shard_never_closes_and_the_test_routes_are_refused() {
    let server = Server::with(&[("test_mode", "false")]);
    server.pass(100 * HOUR_MS);
    assert!(matches!(&server.shards()[..], [only] if ending(only).is_null()));
    for route in ["shards", "faults", "reset"] {
        let (status, refusal) = server.http("POST", &format!("/_tailrace/{route}"), json!({}));
        assert!(status == 404 && refusal["message"].as_str().unwrap().contains("--test-mode"), "{refusal}");
    }
}

#[test]
fn shards_roll_by_the_clock_whether_or_not_they_are_written_to() {
    let server = Server::new();
    server.write(0..5);
    server.pass(4 * HOUR_MS - 1);
    server.write(5..6);
    assert_eq!(server.shards().len(), 1);
    server.pass(1);
    server.write(6..8);
    server.pass(13 * HOUR_MS);
    server.write(8..9);
    let shards = server.shards();
    let contents: Vec<_> = shards.iter().map(|shard| whole(&server, shard)).collect();
    let closed = |numbers: &[u64]| (numbers.to_vec(), true);
    assert_eq!(
        contents,
        [closed(&[0, 1, 2, 3, 4, 5]), closed(&[6, 7]), closed(&[]), closed(&[]), (vec![8], false)]
    );
    for pair in shards.windows(2) {
        assert_eq!(pair[1]["ParentShardId"], pair[0]["ShardId"]);
        assert!(pair[0]["ShardId"].as_str() < pair[1]["ShardId"].as_str() && ending(&pair[0]).is_string());
    }
    let (first, _) = server.read(&shards[0], "TRIM_HORIZON", json!({}));
    assert_eq!(*ending(&shards[0]), first[5]["dynamodb"]["SequenceNumber"]);
}

#[test]
fn cuts_stand_when_the_setting_changes() {
    let mut server = Server::with(&[("shard_roll_secs", "0")]);
    server.write(0..2);
    server.pass(HOUR_MS);
    server.restart(&[("shard_roll_secs", "60")]);
    let before = server.shards();
    assert_eq!(whole(&server, &before[0]), (vec![0, 1], true));
    server.restart(&[("shard_roll_secs", "0")]);
    server.pass(HOUR_MS);
    let after = server.shards();
    assert_eq!(after[0], before[0]);
    server.pass(HOUR_MS);
    assert_eq!(server.shards(), after);
    server.write(2..3);
    assert_eq!(
        [0, after.len() - 1].map(|index| whole(&server, &after[index])),
        [(vec![0, 1], true), (vec![2], false)]
    );
}

#[test]
fn a_split_gives_each_shard_two_children_that_share_its_keys_out() {
    let server = Server::with(&[("stream_shards", "2")]);
    let mut next = 0;
    for action in ["split", "roll", "split", ""] {
        (next..next + 40).for_each(|n| server.put(&(n % 40).to_string(), n));
        next += 40;
        if !action.is_empty() {
            server.cut(action);
        }
    }
    let shards = server.shards();
    assert_eq!(shards.len(), 2 + 4 + 4 + 8);
    let keys = |shard: &Value| Vec::from_iter(whole(&server, shard).0.into_iter().map(|n| n % 40));
    for shard in &shards[..10] {
        let filter = json!({"ShardFilter": {"Type": "CHILD_SHARDS", "ShardId": shard["ShardId"]}});
        let children = server.describe(filter)["Shards"].as_array().unwrap().clone();
        assert!(children.iter().eq(shards.iter().filter(|child| child["ParentShardId"] == shard["ShardId"])));
        let mut inherited: Vec<_> = children.iter().flat_map(keys).collect();
        inherited.sort();
        assert_eq!(inherited, keys(shard));
        let (records, has_ended) = server.read(shard, "TRIM_HORIZON", json!({}));
        assert!(has_ended);
        assert_eq!(*ending(shard), records.as_array().unwrap().last().unwrap()["dynamodb"]["SequenceNumber"]);
    }
}

#[test]
fn describe_stream_pages_through_the_lineage() {
    let server = Server::new();
    server.cut("split");
    server.pass(9 * HOUR_MS);
    server.cut("split");
    let (mut paged, mut after) = (Vec::new(), Value::Null);
    loop {
        let mut page = server.describe(json!({"Limit": 3, "ExclusiveStartShardId": after}));
        paged.append(page["Shards"].as_array_mut().unwrap());
        after = page["LastEvaluatedShardId"].take();
        if after.is_null() {
            break;
        }
    }
    assert_eq!((paged.len(), paged), (1 + 2 * 3 + 4, server.shards()));
}

#[test]
fn every_type_of_iterator_keeps_to_its_shard() {
    let server = Server::new();
    let mut times = Vec::new();
    for shard in 0..3 {
        for n in 0..3 {
            server.pass(1000);
            times.push(server.now_secs());
            server.put("a", shard * 3 + n);
        }
        server.pass(1000);
        server.cut("roll");
    }
    let shards = server.shards();
    let number = |shard: usize, index: usize| json!({"SequenceNumber": server.read(&shards[shard], "TRIM_HORIZON", json!({})).0[index]["dynamodb"]["SequenceNumber"]});
    for (kind, place, expected) in [
        ("TRIM_HORIZON", json!({}), &[3, 4, 5][..]),
        ("LATEST", json!({}), &[]),
        ("AT_SEQUENCE_NUMBER", number(1, 1), &[4, 5]),
        ("AFTER_SEQUENCE_NUMBER", number(1, 1), &[5]),
        ("AFTER_SEQUENCE_NUMBER", number(1, 2), &[]),
        ("AT_TIMESTAMP", json!({"Timestamp": times[0]}), &[3, 4, 5]),
        ("AT_TIMESTAMP", json!({"Timestamp": times[4]}), &[4, 5]),
        ("AT_TIMESTAMP", json!({"Timestamp": times[7]}), &[]),
        ("AT_TIMESTAMP", json!({"Timestamp": server.now_secs()}), &[]),
    ] {
        let (records, has_ended) = server.read(&shards[1], kind, place.clone());
        assert_eq!((&numbers(&records)[..], has_ended), (expected, true), "{kind} {place}");
    }
    for place in [number(0, 0), number(2, 2)] {
        assert_eq!(class(&server.iterator(&shards[1], "AT_SEQUENCE_NUMBER", place)), "ValidationException");
    }
}

#[test]
fn a_shard_leaves_the_list_a_day_after_it_closed_and_its_children_are_still_found() {
    let server = Server::new();
    server.write(0..2);
    server.pass(28 * HOUR_MS - 1);
    let before = server.shards();
    assert_eq!(whole(&server, &before[0]), (vec![], true));
    server.pass(1);
    assert_eq!(server.shards()[0], before[1]);
    assert_eq!(class(&server.iterator(&before[0], "TRIM_HORIZON", json!({}))), "ResourceNotFoundException");
    let filter = json!({"ShardFilter": {"Type": "CHILD_SHARDS", "ShardId": before[0]["ShardId"]}});
    assert_eq!(server.describe(filter)["Shards"], json!([before[1]]));
    server.pass(10_000 * HOUR_MS);
    assert_eq!(server.shards().len(), 7);
}

#[test]
fn the_s2_feed_is_not_cut() {
    let server = Server::new();
    server.write(0..3);
    server.cut("split");
    server.write(3..6);
    let request = http::Request::get(format!("/v1/streams/{TABLE}/records?seq_num=0"))
        .header("s2-basin", "dynamodb-streams");
    let page: Value = serde_json::from_slice(server.native.call(request.body("").unwrap()).body()).unwrap();
    let changes = page["records"]
        .as_array()
        .unwrap()
        .iter()
        .map(|record| record["body"].as_str().unwrap().parse::<Value>().unwrap());
    assert_eq!(numbers(&changes.collect()), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_cut_that_cannot_be_made_is_refused_with_its_cause() {
    let server = Server::new();
    (0..handler::limits::SHARD_SPLITS).for_each(|_| server.cut("split"));
    for (table, action, status) in [
        (TABLE, "split", 422),
        (TABLE, "merge", 400),
        ("absent", "roll", 404),
        ("a/b", "roll", 422),
        ("s2.my-basin.a", "roll", 422),
    ] {
        assert_eq!(
            server.http("POST", "/_tailrace/shards", json!({"table": table, "action": action})).0,
            status,
            "{table} {action}"
        );
    }
    server.ok("DeleteTable", json!({"TableName": TABLE}));
    assert_eq!(server.http("POST", "/_tailrace/shards", json!({"table": TABLE, "action": "roll"})).0, 404);
}
