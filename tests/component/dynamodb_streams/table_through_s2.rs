//! A table's changes, read through the S2 API in the basin `dynamodb-streams`.

use serde_json::{Value, json};
use tailrace_tests::{START_MS, Server};

use super::source::*;

const FEEDS: &str = "dynamodb-streams";

async fn names(server: &Server, path: &str, member: &str) -> Vec<String> {
    let page = server.s2("GET", path, FEEDS, Value::Null).await.expect(200);
    page[member].as_array().unwrap().iter().map(|entry| text(&entry["name"])).collect()
}

#[tokio::test]
async fn each_body_is_the_change_record_that_get_records_gives() {
    let source = Source::new(Kind::Table).await;
    source.write("a").await;
    source.write_at(START_MS + 7, "b").await;
    let changes = source.all().await.records;

    for (query, changes) in
        [("seq_num=0".into(), &changes[..]), (format!("timestamp={}", START_MS + 7), &changes[1..])]
    {
        let batch =
            source.server.s2("GET", &format!("/streams/orders/records?{query}"), FEEDS, Value::Null).await;
        let batch = batch.expect(200);
        let bodies = batch["records"].as_array().unwrap().iter().map(|record| text(&record["body"]));
        assert_eq!(bodies.map(|body| body.parse().unwrap()).collect::<Vec<Value>>(), changes);
    }
    let append = json!({ "records": [{ "body": "x" }] });
    assert_eq!(source.server.s2("POST", "/streams/orders/records", FEEDS, append).await.status, 403);
    assert_eq!(source.all().await.records, changes);
}

#[tokio::test]
async fn each_open_shard_is_a_stream_and_the_basin_is_listed_while_there_is_one() {
    let server = Server::builder().setting("stream_shards", "2").start();
    assert_eq!(names(&server, "/basins", "basins").await, NOTHING);
    let source = Source::create(&server, Kind::Table, "orders").await;
    assert_eq!(names(&server, "/basins", "basins").await, [FEEDS]);
    assert_eq!(names(&server, "/streams", "streams").await, ["orders/0", "orders/1"]);
    assert_eq!(names(&server, "/streams?prefix=ord&start_after=orders%2F0", "streams").await, ["orders/1"]);
    source.switch(false).await;
    assert_eq!(names(&server, "/basins", "basins").await, NOTHING);
}

#[tokio::test]
async fn a_follower_is_pushed_each_change_and_then_told_that_the_stream_closed() {
    let source = Source::new(Kind::Table).await;
    let headers = [("s2-basin", FEEDS), ("accept", "text/event-stream")];
    let mut session = source.server.session("GET", "/v1/streams/orders/records?seq_num=0", &headers).await;
    assert_eq!(session.status, 200);
    let mut events = String::new();
    source.write("pushed").await;
    while !events.contains("pushed") {
        events += str::from_utf8(&session.receive().await.expect("the session ended early")).unwrap();
    }
    source.write("final").await;
    source.switch(false).await;
    while let Some(piece) = session.receive().await {
        events += str::from_utf8(&piece).unwrap();
    }
    let (_, after_the_last_change) = events.rsplit_once("final").expect("the last change was not delivered");
    assert!(after_the_last_change.contains("stream_deletion_pending"), "{events}");
}
