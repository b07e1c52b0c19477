//! What happens when a function fails, or cannot be reached.

use handler::jobs::Reply;
use serde_json::{Value, json};

use crate::client::{HOUR_MS, Server, merged, numbers};
use crate::function::{Function, answered, failure, success};

/// A mapping that records what it gives up in the stream `failed`.
fn recording(server: &Server, members: Value) -> Function<'_> {
    let arn = server.create_s2_stream("failed");
    Function::new(server, merged(json!({"DestinationConfig": {"OnFailure": {"Destination": arn}}}), members))
}

fn given_up(server: &Server) -> Vec<Value> {
    let (_, page) = server.http("GET", "/v1/streams/failed/records?seq_num=0", Value::Null);
    let records = page["records"].as_array().into_iter().flatten();
    records.map(|record| record["body"].as_str().unwrap().parse().unwrap()).collect()
}

fn payloads(server: &Server) -> Vec<Vec<u64>> {
    let event = |record: &Value| record["payload"].as_str().unwrap().parse::<Value>().unwrap();
    given_up(server).iter().map(|record| numbers(&event(record)["Records"])).collect()
}

fn poisoned(records: &Value) -> Reply {
    if numbers(records).contains(&5) { failure() } else { success() }
}

#[test]
fn the_same_batch_is_tried_again_after_waits_that_double() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({}));
    server.write(0..2);
    for wait_ms in [500, 1000, 2000, 4000, 8000, 16_000, 16_000] {
        assert_eq!(function.serve(|_| failure()), [[0, 1]]);
        assert_eq!(function.turn().timeout_ms, wait_ms);
        server.put("later", 2);
        server.pass(wait_ms - 1);
        assert!(function.take().is_empty());
        server.pass(1);
    }
    assert_eq!(function.result(), "PROBLEM: Function call failed: boom; 47 s behind");
    assert_eq!((function.take(), function.result()), (vec![vec![0, 1], vec![2]], "OK".into()));
}

#[test]
fn only_a_function_that_ran_and_failed_spends_a_retry() {
    for (reply, is_spent) in [
        (failure(), true),
        (Reply::Overran, true),
        (Reply::Cut, true),
        (answered(200, r#"{"errorType":"E","errorMessage":"m"}"#), true),
        (answered(502, r#"{"errorType":"Runtime.ExitError","errorMessage":"m"}"#), true),
        (answered(200, "Task timed out after 3.00 seconds"), true),
        (answered(404, r#"{"Message":"Function not found"}"#), false),
        (answered(429, ""), false),
        (answered(500, "oops"), true),
        (answered(502, "Bad Gateway"), false),
        (answered(307, ""), false),
        (Reply::Lost("connection refused".into()), false),
    ] {
        let server = Server::new();
        let (mut function, mut reply) = (recording(&server, json!({"MaximumRetryAttempts": 0})), Some(reply));
        server.write(0..1);
        function.serve(|_| reply.take().unwrap());
        let problem = function.result();
        assert!(problem.starts_with("PROBLEM: "), "{problem}");
        server.pass(500);
        assert_eq!(
            (function.take().len(), given_up(&server).len()),
            (!is_spent as usize, is_spent as usize),
            "{problem}"
        );
    }
}

#[test]
fn a_batch_that_is_given_up_is_recorded_as_the_service_does() {
    let server = Server::new();
    let mut function = recording(&server, json!({"BatchSize": 4, "MaximumRetryAttempts": 1}));
    server.write(0..9);
    assert_eq!(function.serve(poisoned), [[0, 1, 2, 3], [4, 5, 6, 7]]);
    server.pass(500);
    assert_eq!(function.serve(poisoned), [vec![4, 5, 6, 7], vec![8]]);
    assert_eq!(payloads(&server), [[4, 5, 6, 7]]);
    let shard = &server.shards()[0];
    let (record, (changes, _)) = (given_up(&server).remove(0), server.read(shard, "TRIM_HORIZON", json!({})));
    let expected = json!({
        "version": "1.0",
        "timestamp": "2026-10-23T14:00:00.500Z",
        "requestContext": {
            "requestId": record["requestContext"]["requestId"],
            "functionArn": "arn:aws:lambda:us-east-1:000000000000:function:f",
            "condition": "RetryAttemptsExhausted",
            "approximateInvokeCount": 2,
        },
        "responseContext": {"statusCode": 200, "executedVersion": "$LATEST", "functionError": "Unhandled"},
        "DDBStreamBatchInfo": {
            "streamArn": server.arn,
            "shardId": shard["ShardId"],
            "startSequenceNumber": changes[4]["dynamodb"]["SequenceNumber"],
            "endSequenceNumber": changes[7]["dynamodb"]["SequenceNumber"],
            "approximateArrivalOfFirstRecord": "2026-10-23T14:00:00.000Z",
            "approximateArrivalOfLastRecord": "2026-10-23T14:00:00.000Z",
            "batchSize": 4,
        },
        "payload": record["payload"],
    });
    assert_eq!(record, expected);
}

#[test]
fn bisecting_finds_the_one_bad_record_and_spends_no_retry() {
    let server = Server::new();
    let mut function =
        recording(&server, json!({"BisectBatchOnFunctionError": true, "MaximumRetryAttempts": 0}));
    server.write(0..8);
    let batches = [&[0, 1, 2, 3, 4, 5, 6, 7][..], &[0, 1, 2, 3], &[4, 5, 6, 7], &[4, 5], &[4], &[5], &[6, 7]];
    assert_eq!(function.serve(poisoned), batches);
    assert_eq!((payloads(&server), function.result()), (vec![vec![5]], "OK".into()));
}

#[test]
fn a_report_of_failures_moves_on_to_the_lowest_and_a_faulty_one_fails_the_batch() {
    for (report, reports_items, retried) in [
        (r#"{"batchItemFailures":[{"itemIdentifier":"@3"},{"itemIdentifier":"@1"}]}"#, true, &[1, 2, 3][..]),
        (r#"{"batchItemFailures":[{"itemIdentifier":"@1"}]}"#, false, &[]),
        (r#"{"batchItemFailures":[]}"#, true, &[]),
        (r#"{"batchItemFailures":null}"#, true, &[]),
        ("{}", true, &[]),
        ("null", true, &[]),
        ("", true, &[]),
        (r#"{"batchItemFailures":[{"itemIdentifier":""}]}"#, true, &[0, 1, 2, 3]),
        (r#"{"batchItemFailures":[{"itemIdentifier":null}]}"#, true, &[0, 1, 2, 3]),
        (r#"{"batchItemFailures":[{"id":"@2"}]}"#, true, &[0, 1, 2, 3]),
        (r#"{"batchItemFailures":[{"itemIdentifier":"@2"},{"itemIdentifier":"7"}]}"#, true, &[0, 1, 2, 3]),
        ("{", true, &[0, 1, 2, 3]),
    ] {
        let server = Server::new();
        let types = Vec::from_iter(reports_items.then_some("ReportBatchItemFailures"));
        let mut function = Function::new(&server, json!({"FunctionResponseTypes": types}));
        server.write(0..4);
        function.serve(|records| {
            let number = |index: usize| records[index]["dynamodb"]["SequenceNumber"].as_str().unwrap();
            answered(
                200,
                &(0..4)
                    .fold(report.to_owned(), |text, index| text.replace(&format!("@{index}"), number(index))),
            )
        });
        server.pass(500);
        assert_eq!(function.take().concat(), retried, "{report}");
    }
}

#[test]
fn records_past_their_age_are_given_up_and_younger_ones_are_not() {
    let server = Server::new();
    let mut function = recording(&server, json!({"MaximumRecordAgeInSeconds": 60}));
    server.write(0..2);
    server.pass(1);
    server.write(2..4);
    assert_eq!(function.serve(|_| Reply::Lost("down".into())), [[0, 1, 2, 3]]);
    server.pass(60_000);
    assert_eq!((function.take(), payloads(&server)), (vec![vec![2, 3]], vec![vec![0, 1]]));
    assert_eq!(given_up(&server)[0]["requestContext"]["condition"], "RecordAgeExceeded");
}

#[test]
fn records_that_expire_undelivered_are_recorded_even_if_their_shard_is_gone() {
    for hours in [25, 100] {
        let server = Server::new();
        let mut function = recording(&server, json!({}));
        server.write(0..3);
        let lost = function.serve_records(|_| failure()).remove(0);
        server.pass(hours * HOUR_MS);
        server.write(3..4);
        assert_eq!(function.take(), [[3]]);
        let [record] = &given_up(&server)[..] else { panic!("{:?}", given_up(&server)) };
        let range =
            ["startSequenceNumber", "endSequenceNumber"].map(|name| &record["DDBStreamBatchInfo"][name]);
        assert_eq!(range, [0, 2].map(|index| &lost[index]["dynamodb"]["SequenceNumber"]));
    }
}

#[test]
fn a_loss_is_recorded_once_however_many_lanes_come_upon_it() {
    let server = Server::new();
    let mut function = recording(&server, json!({"ParallelizationFactor": 10}));
    server.cut("split");
    function.take();
    server.write(0..1);
    server.pass(25 * HOUR_MS);
    assert_eq!((function.take().len(), given_up(&server).len()), (0, 1));
}

#[test]
fn nothing_is_given_up_while_it_cannot_be_recorded() {
    let server = Server::new();
    let mut function = recording(&server, json!({"BatchSize": 1, "MaximumRetryAttempts": 0}));
    server.http("DELETE", "/v1/streams/failed", Value::Null);
    server.post("/_tailrace/sweep", Value::Null);
    server.write(5..7);
    assert_eq!(function.serve(poisoned), [[5]]);
    assert!(function.result().contains("cannot be written"));
    server.create_s2_stream("failed");
    assert_eq!((function.serve(poisoned), payloads(&server)), (vec![vec![6]], vec![vec![5]]));
}

#[test]
fn a_failing_parent_holds_its_children_back() {
    let server = Server::new();
    let mut function = Function::new(&server, json!({"ParallelizationFactor": 10}));
    server.write(5..6);
    server.cut("split");
    server.write(6..20);
    assert_eq!(function.serve(poisoned), [[5]]);
    server.pass(500);
    assert_eq!(function.take().concat().len(), 15);
}
