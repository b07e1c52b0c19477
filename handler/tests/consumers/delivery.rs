//! What reaches a function that succeeds.

use handler::store::{Range, Store};
use handler::{jobs, limits};
use serde_json::{Value, json};

use crate::client::{HOUR_MS, MAPPINGS, Server, TABLE, merged, numbers};
use crate::function::{Function, records, success};

/// Asserts that `delivered` has each number of `Server::write` once, and those of each key in order.
#[track_caller]
fn assert_whole(delivered: &[u64], count: u64) {
    for key in 0..7 {
        let of_key = |n: &u64| n % 7 == key;
        assert_eq!(
            Vec::from_iter(delivered.iter().copied().filter(of_key)),
            Vec::from_iter((0..count).filter(of_key))
        );
    }
}

#[test]
fn an_event_is_the_streams_record_with_its_source_and_lambdas_spelling() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"FunctionName": "f:live"}));
    server.ok(
        "UpdateTimeToLive",
        json!({"TableName": TABLE, "TimeToLiveSpecification": {"Enabled": true, "AttributeName": "n"}}),
    );
    server.put("a", server.now_secs() as u64 + 1);
    server.pass(5000);
    server.post("/_tailrace/sweep", Value::Null);
    let (stream, _) = server.read(&server.shards()[0], "TRIM_HORIZON", json!({}));
    let invocation = function.turn().invocations.remove(0);
    assert_eq!(invocation.url, "http://127.0.0.1:9/2015-03-31/functions/f/invocations?Qualifier=live");
    let source = json!({"eventSourceARN": server.arn});
    let identity = json!({"userIdentity": {"principalId": "dynamodb.amazonaws.com", "type": "Service"}});
    let expected =
        [merged(stream[0].clone(), source.clone()), merged(merged(stream[1].clone(), source), identity)];
    assert_eq!(records(&invocation), json!(expected));
}

#[test]
fn a_mapping_starts_where_it_is_told_to_as_of_when_it_is_made() {
    let server = Server::new();
    server.write(0..2);
    server.cut("roll");
    server.write(2..3);
    server.pass(1);
    let time = server.now_secs();
    server.write(3..4);
    server.cut("roll");
    let starts = [
        (json!({"FunctionName": "a"}), 0),
        (
            json!({"FunctionName": "b", "StartingPosition": "AT_TIMESTAMP", "StartingPositionTimestamp": time}),
            3,
        ),
        (json!({"FunctionName": "c", "StartingPosition": "LATEST"}), 4),
    ];
    let functions = starts.map(|(members, first)| (Function::new(&server, members), first));
    server.write(4..6);
    for (mut function, first) in functions {
        assert_eq!(function.take().concat(), Vec::from_iter(first..6));
        assert_eq!(function.result(), "OK");
    }
}

#[test]
fn a_batch_ends_at_its_size_or_at_six_megabytes() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"BatchSize": 2}));
    server.write(0..5);
    assert_eq!(function.take(), [vec![0, 1], vec![2, 3], vec![4]]);
    function.update(json!({"BatchSize": 100}));
    for n in 0..17 {
        let item = json!({"k": {"S": "a"}, "n": {"N": n.to_string()}, "text": {"S": "x".repeat(400_000)}});
        server.ok("PutItem", json!({"TableName": TABLE, "Item": item}));
    }
    assert_eq!(function.take(), [Vec::from_iter(0..15), vec![15, 16]]);
}

#[test]
fn a_batch_waits_for_its_window_unless_it_is_full_or_its_shard_has_closed() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"BatchSize": 3, "MaximumBatchingWindowInSeconds": 10}));
    server.write(0..4);
    assert_eq!(function.take(), [[0, 1, 2]]);
    server.pass(9_999);
    server.write(4..5);
    assert!(function.take().is_empty());
    server.pass(1);
    assert_eq!(function.take(), [[3, 4]]);
    server.write(5..6);
    assert!(function.take().is_empty());
    server.cut("roll");
    assert_eq!(function.take(), [[5]]);
}

#[test]
fn a_record_must_match_one_filter_and_the_others_are_passed_over() {
    let server = Server::new();
    let patterns = [
        json!({"dynamodb": {"Keys": {"k": {"S": ["1"]}}}}),
        json!({"eventName": ["MODIFY"], "dynamodb.Keys.k.S": ["2"]}),
    ];
    let filters = patterns.map(|pattern| json!({"Pattern": pattern.to_string()}));
    let mut function =
        Function::new(&server, json!({"BatchSize": 2, "FilterCriteria": {"Filters": filters}}));
    server.write(0..14);
    assert_eq!(function.take(), [vec![1, 8], vec![9]]);
    server.write(14..15);
    server.pass(60_000);
    assert_eq!((function.take().len(), function.result()), (0, "OK".into()));
}

#[test]
fn each_key_stays_in_order_through_splits_and_changes_of_the_factor() {
    for seed in 0..12 {
        let (server, mut rng) = (Server::with(&[("stream_shards", "2")]), fastrand::Rng::with_seed(seed));
        let mut function = Function::new(&server, json!({"BatchSize": 2, "ParallelizationFactor": 4}));
        let (mut written, mut splits, mut delivered, mut running) = (0, 0, Vec::new(), Vec::new());
        for _ in 0..80 {
            match rng.u8(..12) {
                0 if splits < 2 => (_, splits) = (server.cut("split"), splits + 1),
                1 => server.cut("roll"),
                2 => function.update(json!({"ParallelizationFactor": rng.u8(1..=5)})),
                3..6 => (_, written) = (server.write(written..written + 5), written + 5),
                _ if !running.is_empty() => {
                    let invocation = running.swap_remove(rng.usize(..running.len()));
                    delivered.extend(numbers(&records(&invocation)));
                    function.end(&invocation, success());
                }
                _ => {}
            }
            running.extend(function.turn().invocations);
            assert!(running.len() <= 5);
        }
        for invocation in running {
            delivered.extend(numbers(&records(&invocation)));
            function.end(&invocation, success());
        }
        assert_whole(&[delivered, function.take().concat()].concat(), written);
    }
}

#[test]
fn the_factor_is_how_many_invocations_run_at_once() {
    for factor in [1, 3] {
        let server = Server::with(&[("stream_shards", "2")]);
        let mut function = Function::new(&server, json!({"BatchSize": 1, "ParallelizationFactor": factor}));
        (0..50).for_each(|n| server.put(&n.to_string(), n));
        assert_eq!([0, 1].map(|_| function.turn().invocations.len()), [factor, 0]);
    }
}

#[test]
fn an_idle_mapping_writes_nothing_and_is_woken_by_a_write() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({}));
    function.turn();
    let store = &server.native.store;
    let stored = || store.scan(&Range::prefixed(b"L".into()).first(9)).unwrap();
    let before = stored();
    server.pass(60_000);
    let idle = function.turn();
    let is_woken = || idle.watches.iter().any(|watch| store.get(&watch.key).unwrap() != watch.seen);
    assert_eq!((idle.timeout_ms, is_woken(), stored()), (u64::MAX, false, before));
    server.write(0..1);
    assert!(is_woken());
}

#[test]
fn one_node_serves_a_mapping_until_its_lease_lapses_or_it_leaves() {
    let server = Server::new();
    let mut first = Function::new(&server, json!({"BatchSize": 1}));
    let mut second = first.on_another_node();
    server.write(0..3);
    let stalled = first.turn().invocations.remove(0);
    for _ in 0..3 {
        server.pass(limits::MAPPING_LEASE_MS - 1);
        assert!(second.take().is_empty() && first.take().is_empty());
    }
    server.pass(limits::MAPPING_LEASE_MS);
    assert_eq!(second.take(), [[0], [1], [2]]);
    server.write(3..4);
    first.end(&stalled, success());
    assert!(first.take().is_empty());
    second.worker.is_leaving = true;
    assert!(second.take().is_empty());
    assert_eq!(first.take(), [[3]]);
}

#[test]
fn a_disabled_mapping_keeps_its_place_and_shows_its_lag() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"Enabled": false}));
    server.write(0..2);
    server.pass(9 * HOUR_MS);
    server.write(2..3);
    assert_eq!(
        (function.take().len(), function.result()),
        (0, "No records processed; 32400 s behind".into())
    );
    let metrics = || {
        String::from_utf8(server.native.call(http::Request::get("/metrics").body("").unwrap()).into_body())
            .unwrap()
    };
    let labels = format!(r#"{{mapping="{}",function="f",table="things"}}"#, function.uuid);
    assert!(metrics().contains(&format!("tailrace_mapping_lag_seconds{labels} 32400\n")));
    function.update(json!({"Enabled": true}));
    assert_eq!(function.take(), [vec![0, 1], vec![2]]);
    assert!(metrics().contains(&format!("tailrace_mapping_lag_seconds{labels} 0\n")));
    assert!(metrics().contains(&format!("tailrace_mapping_invocations_total{labels} 2\n")));

    server.http("DELETE", &format!("{MAPPINGS}/{}", function.uuid), Value::Null);
    assert!(jobs::turn(&server.native.env(), &function.uuid, &function.worker).unwrap().is_none());
}

#[test]
fn the_stream_of_a_deleted_table_is_read_to_its_end() {
    let server = Server::new();
    let mut functions = ["prompt", "late"].map(|name| Function::new(&server, json!({"FunctionName": name})));
    server.cut("split");
    server.write(0..20);
    server.ok("DeleteTable", json!({"TableName": TABLE}));
    assert_whole(&functions[0].take().concat(), 20);
    server.pass(25 * HOUR_MS);
    let results = functions.map(|mut function| (function.take().len(), function.result()));
    assert_eq!(results, [(0, "OK".into()), (0, "PROBLEM: The stream no longer exists".into())]);
}

#[test]
fn an_s2_stream_is_a_source_too() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"EventSourceArn": server.create_s2_stream("events")}));
    let records = json!([{"body": "a"}, {"headers": [["", "fence"]], "body": "token"}, {"body": "b"}]);
    server.post("/v1/streams/events/records", json!({"records": records}));
    let batch = function.serve_records(|_| success()).remove(0);
    let bodies: Value = batch
        .as_array()
        .unwrap()
        .iter()
        .map(|record| record["dynamodb"]["NewImage"]["body"]["S"].clone())
        .collect();
    assert_eq!(bodies, json!(["a", "b"]));
}
