//! Segments that move to an archive, and objects that are deleted from it.

use handler::limits;
use serde_json::{Value, json};

use crate::bucket::{Bucket, Node};
use crate::client::{DAY_MS, Server, call, seq_num, verify};

const HOUR_MS: u64 = 3_600_000;

/// Appends records that do not compress, a millisecond apart.
fn fill(server: &Server, stream: &str, count: usize, bytes: usize) {
    let mut rng = fastrand::Rng::with_seed(server.now_ms());
    for _ in 0..count {
        server
            .append(stream, &[String::from_iter(std::iter::repeat_with(|| rng.alphanumeric()).take(bytes))]);
        server.0.clock.advance(1);
    }
}

/// A server with the stream `a`, of 40 records in about three segments.
fn filled(retention: Value) -> Server {
    let server = Server::new();
    server.create("a", retention);
    fill(&server, "a", 40, 10_000);
    server
}

fn archive(node: &Node) {
    node.pass(limits::COLD_MS);
    node.pass(2 * 60_000);
}

fn read_all(node: &Node) -> Vec<Value> {
    let mut records: Vec<Value> = Vec::new();
    loop {
        let from = records.last().map_or(0, |last| seq_num(last) + 1);
        match node.call(&format!("GET /v1/streams/a/records?seq_num={from}")) {
            (200, mut batch) if batch["records"] != json!([]) => {
                records.append(batch["records"].as_array_mut().unwrap())
            }
            (200 | 416, _) => return records,
            other => panic!("{other:?}"),
        }
    }
}

#[track_caller]
fn assert_nothing_left(server: &Server, bucket: &Bucket) {
    assert_eq!((bucket.names(), server.entries(b"Xo").len(), server.entries(b"Xq").len()), (vec![], 0, 0));
}

#[test]
fn records_read_the_same_from_the_archive_and_the_database_keeps_little() {
    let (server, bucket) = (Server::new(), Bucket::default());
    let node = Node::new(&server, &bucket, "live", "own");
    server.create("a", json!({"infinite": {}}));
    fill(&server, "a", 100, 50_000);
    let before = server.records("a");
    node.pass(limits::COLD_MS);
    node.pass(limits::COLD_MS);
    assert_eq!((bucket.names().len(), read_all(&node)), (2, before));
    assert_eq!(Vec::from_iter(bucket.successors.take().into_iter().flat_map(<[_; 2]>::from)), bucket.names());
    assert!(server.stored_bytes(b"") < 10_000, "{}", server.stored_bytes(b""));
    assert_eq!(verify(&node.env()).0, [""; 0]);
}

#[test]
fn a_segment_stays_until_its_time_and_a_small_one_until_its_log_has_stood_still() {
    let (server, bucket) = (Server::new(), Bucket::default());
    let node = Node::new(&server, &bucket, "live", "own");
    node.pass(0);
    for (stream, count) in [("large", 20), ("small", 3)] {
        server.create(stream, json!({"infinite": {}}));
        fill(&server, stream, count, 2000);
    }
    for (wait_ms, objects) in
        [(limits::COLD_MS, 0), (59_999, 0), (15_001, 1), (DAY_MS - HOUR_MS, 1), (2 * DAY_MS, 2)]
    {
        node.pass(wait_ms);
        assert_eq!(bucket.names().len(), objects, "after {wait_ms} ms more");
    }
}

#[test]
fn segments_from_a_time_without_an_archive_are_found() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let node = Node::new(&server, &bucket, "live", "own");
    node.pass(0);
    server.cool();
    node.pass(0);
    assert_eq!((bucket.names().len(), read_all(&node).len()), (1, 40));
}

#[test]
fn a_seek_by_either_api_fetches_one_segment() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let (node, time_ms) = (Node::new(&server, &bucket, "live", "own"), server.now_ms() - 20);
    archive(&node);
    bucket.reads.take();
    let (_, batch) = node.call(&format!("GET /v1/streams/a/records?timestamp={time_ms}&count=1"));
    assert_eq!(seq_num(&batch["records"][0]), 20);

    let streams = |operation, body| call(&node.env(), operation, body).1;
    let mut start = streams("ListStreams", json!({}))["Streams"][0].take();
    start["ShardId"] =
        streams("DescribeStream", start.clone())["StreamDescription"]["Shards"][0]["ShardId"].take();
    (start["ShardIteratorType"], start["Timestamp"]) = ("AT_TIMESTAMP".into(), (time_ms as f64 / 1e3).into());
    let mut request = streams("GetShardIterator", start);
    request["Limit"] = 1.into();
    assert_eq!(streams("GetRecords", request)["Records"][0]["dynamodb"]["Keys"]["seq_num"]["N"], "20");
    let mut reads = bucket.reads.take();
    reads.dedup();
    assert!(matches!(&reads[..], [(_, bytes)] if bytes.end - bytes.start < 200_000), "{reads:?}");
}

#[test]
fn while_the_archive_is_down_only_reads_that_need_it_fail_and_segments_stay() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let node = Node::new(&server, &bucket, "live", "own");
    archive(&node);
    bucket.is_down.set(true);
    fill(&server, "a", 20, 10_000);
    node.try_pass(limits::COLD_MS);
    assert!(!node.try_pass(HOUR_MS));
    for (query, status) in [("seq_num=0", 503), ("seq_num=40", 200), ("tail_offset=1", 200)] {
        assert_eq!(node.call(&format!("GET /v1/streams/a/records?{query}")).0, status, "{query}");
    }
    assert_eq!((node.call("GET /health").0, server.entries(b"Xo").len()), (200, 1));
    bucket.is_down.set(false);
    node.pass(limits::ARCHIVE_RETRY_MS);
    assert_eq!((bucket.names().len(), read_all(&node).len()), (2, 60));
}

#[test]
fn the_stream_of_a_table_whose_shards_roll_stays_and_so_needs_no_archive() {
    let (server, bucket) = (Server::new(), Bucket::default());
    let (node, mut rng) = (Node::new(&server, &bucket, "live", "own"), fastrand::Rng::with_seed(0));
    server.create_table("things");
    for _ in 0..100 {
        server.put_item(
            "things",
            &String::from_iter((0..1000).map(|_| rng.alphanumeric())),
            "a",
            u32::MAX.into(),
        );
    }
    archive(&node);
    assert!(bucket.names().is_empty() && server.stored_bytes(b"c") > 2 * limits::ARCHIVE_MIN_BYTES);
}

#[test]
fn trim_retention_deletion_and_reset_remove_objects() {
    let ends: [fn(&Server, &Node); 4] = [
        |server, _| server.trim("a", 40),
        |server, _| server.0.clock.advance(11 * DAY_MS),
        |server, _| _ = server.ok("DELETE /v1/streams/a", Value::Null),
        |_, node| assert_eq!(node.call("POST /_tailrace/reset").0, 200),
    ];
    for end in ends {
        let (server, bucket) = (filled(json!({"age": 10 * DAY_MS / 1000})), Bucket::default());
        let node = Node::new(&server, &bucket, "live", "own");
        archive(&node);
        server.trim("a", 30);
        node.pass(0);
        assert_eq!((bucket.names().len(), seq_num(&read_all(&node)[0])), (1, 30));
        end(&server, &node);
        node.pass(0);
        node.pass(HOUR_MS);
        assert_nothing_left(&server, &bucket);
    }
}

#[test]
fn the_object_of_a_small_stream_goes_with_it() {
    let (server, bucket) = (Server::new(), Bucket::default());
    let node = Node::new(&server, &bucket, "live", "own");
    server.create("a", json!({"infinite": {}}));
    fill(&server, "a", 10, 2000);
    archive(&node);
    assert_eq!(bucket.names().len(), 1);
    server.ok("DELETE /v1/streams/a", Value::Null);
    node.pass(HOUR_MS);
    assert_nothing_left(&server, &bucket);
}

#[test]
fn a_kill_at_any_step_loses_nothing_and_leaves_no_orphan() {
    let original = filled(json!({"infinite": {}}));
    let records = original.records("a");
    original.cool();
    for is_deleting in [false, true] {
        for steps in 0.. {
            let (server, bucket) =
                (Server::holding(&original.entries(b""), original.now_ms()), Bucket::default());
            let [dying, next] = [0, 1].map(|_| Node::new(&server, &bucket, "live", "own"));
            if is_deleting {
                next.pass(0);
                server.ok("DELETE /v1/streams/a", Value::Null);
            }
            dying.steps_left.set(steps);
            let has_survived = dying.try_pass(HOUR_MS);
            if !is_deleting {
                assert_eq!(read_all(&next), records, "after {steps} steps");
            }
            next.pass(limits::ARCHIVE_UPLOAD_MS);
            next.pass(2 * DAY_MS);
            if is_deleting {
                assert_nothing_left(&server, &bucket);
            } else {
                assert_eq!(
                    (bucket.names().len(), server.entries(b"Xo").len()),
                    (1, 1),
                    "after {steps} steps"
                );
                assert!(server.stored_bytes(b"c") < 1000 && read_all(&next) == records);
            }
            if has_survived {
                assert!(steps > 4);
                break;
            }
        }
    }
}

#[test]
fn an_upload_that_is_overtaken_leaves_no_stub_and_no_object() {
    for is_deleted in [false, true] {
        let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
        let records = server.records("a");
        server.cool();
        let other = Node::new(&server, &bucket, "live", "own");
        let slow = Node::new(&server, &bucket, "live", "own");
        slow.meanwhile.replace(Some(Box::new(|| {
            if is_deleted {
                server.ok("DELETE /v1/streams/a", Value::Null);
            }
            other.pass(if is_deleted { 0 } else { limits::ARCHIVE_UPLOAD_MS });
        })));
        slow.pass(0);
        other.pass(2 * DAY_MS);
        if is_deleted {
            assert_nothing_left(&server, &bucket);
        } else {
            assert_eq!((bucket.names().len(), read_all(&other)), (1, records));
        }
    }
}

#[test]
fn two_nodes_that_move_the_same_segments_leave_them_in_the_archive_once() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let other = Node::new(&server, &bucket, "live", "own");
    let slow = Node::new(&server, &bucket, "live", "own");
    other.pass(0);
    other.pass(limits::COLD_MS);
    fill(&server, "a", 20, 10_000);
    // The first job is put off, so the second takes its segments too, and then the first overtakes it.
    bucket.is_down.set(true);
    assert!(!other.try_pass(limits::COLD_MS) && !other.try_pass(75_000));
    bucket.is_down.set(false);
    slow.meanwhile.replace(Some(Box::new(|| other.pass(limits::ARCHIVE_RETRY_MS))));
    slow.pass(0);
    let bytes: usize = bucket.objects.borrow().values().map(Vec::len).sum();
    assert!(bytes < 610_000 && server.stored_bytes(b"c") < 1000, "{bytes}");
    assert_eq!(read_all(&other).len(), 60);
}

#[test]
fn a_copy_of_the_database_deletes_no_object_of_the_original_unless_it_is_told_to() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let live = Node::new(&server, &bucket, "live", "own");
    archive(&live);
    let copy = Server::holding(&server.entries(b""), server.now_ms());
    let restored = Node::new(&copy, &bucket, "restored", "own");
    fill(&copy, "a", 20, 10_000);
    archive(&restored);
    assert_eq!((bucket.names().len(), read_all(&restored).len()), (2, 60));
    copy.ok("DELETE /v1/streams/a", Value::Null);
    restored.pass(HOUR_MS);
    assert_eq!((bucket.names().len(), read_all(&live).len()), (1, 40));
    assert_eq!(copy.call("GET /health", Value::Null).0, 200);

    Node::new(&copy, &bucket, "restored", "all").pass(0);
    assert_nothing_left(&copy, &bucket);
}

#[test]
fn a_server_that_is_told_to_delete_nothing_deletes_nothing() {
    let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
    let usual = Node::new(&server, &bucket, "live", "own");
    archive(&usual);
    server.trim("a", 40);
    Node::new(&server, &bucket, "live", "none").pass(HOUR_MS);
    assert_eq!(bucket.names().len(), 1);
    usual.pass(0);
    assert_nothing_left(&server, &bucket);
}

#[test]
fn an_object_that_is_changed_or_lost_is_never_served_and_verify_names_its_records() {
    let harms: [fn(&mut Vec<u8>); 2] = [|object| object[70_000] ^= 1, Vec::clear];
    for (harm, status_at_the_end) in harms.into_iter().zip([200, 500]) {
        let (server, bucket) = (filled(json!({"infinite": {}})), Bucket::default());
        let node = Node::new(&server, &bucket, "live", "own");
        archive(&node);
        let name = bucket.names().remove(0);
        harm(bucket.objects.borrow_mut().get_mut(&name).unwrap());
        let read = |seq_num| node.call(&format!("GET /v1/streams/a/records?seq_num={seq_num}")).0;
        assert_eq!([read(0), read(39)], [500, status_at_the_end]);
        let problem = verify(&node.env()).0.remove(0);
        assert!(
            problem.contains("stream `a`")
                && problem.contains("records 0 to")
                && problem.ends_with("in the archive"),
            "{problem}"
        );
    }
}

#[test]
fn the_lack_of_the_right_archive_is_named() {
    let (server, bucket, other) = (filled(json!({"infinite": {}})), Bucket::default(), Bucket::default());
    archive(&Node::new(&server, &bucket, "live", "own"));
    for line in ["GET /health", "GET /v1/streams/a/records?seq_num=0", "GET /_tailrace/archive"] {
        let (status, refusal) = server.call(line, Value::Null);
        assert!(
            status > 400 && refusal["message"].as_str().unwrap().contains("--archive"),
            "{line}: {refusal}"
        );
    }
    let page = server.ok("POST /_tailrace/verify", json!({}));
    assert!(page["problems"] == json!([]) && page["archived_unchecked"].as_u64() > Some(1), "{page}");

    let misled = Node::new(&server, &other, "live", "own");
    assert_eq!(misled.call("GET /_tailrace/archive").0, 409);
    fill(&server, "a", 20, 10_000);
    misled.try_pass(limits::COLD_MS);
    assert!(!misled.try_pass(HOUR_MS) && other.objects.borrow().is_empty());
}
