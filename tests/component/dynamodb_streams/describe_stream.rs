//! DescribeStream, and streams of several shards.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tailrace_tests::{START_MS, Server};

use super::source::*;

async fn four_shards() -> (Source, Vec<String>) {
    let server = Server::builder().setting("stream_shards", "4").start();
    let source = Source::create(&server, Kind::Table, "orders").await;
    let ids = shard_ids(&source.describe().await);
    (source, ids)
}

fn shard_ids(description: &Value) -> Vec<String> {
    description["Shards"].as_array().unwrap().iter().map(|shard| text(&shard["ShardId"])).collect()
}

#[tokio::test]
async fn a_stream_is_described_open_and_then_closed() {
    let server = Server::builder().setting("region", "eu-west-1").start();
    server.set_clock(START_MS + 871);
    let source = Source::create(&server, Kind::Table, "orders").await;
    let open = source.describe().await;
    let start = &open["Shards"][0]["SequenceNumberRange"]["StartingSequenceNumber"];
    let mut wanted = json!({
        "StreamArn": "arn:aws:dynamodb:eu-west-1:000000000000:table/orders/stream/2026-10-23T14:00:00.871",
        "StreamLabel": "2026-10-23T14:00:00.871",
        "StreamStatus": "ENABLED",
        "StreamViewType": "NEW_IMAGE",
        "CreationRequestDateTime": 1_792_764_000.871,
        "TableName": "orders",
        "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }],
        "Shards": [{ "ShardId": source.shard_id, "SequenceNumberRange": { "StartingSequenceNumber": start } }],
    });
    assert_eq!(open, wanted);
    assert_eq!(source.shard_id.strip_prefix("shardId-00000001792764000871-").map(str::len), Some(8));
    assert!((21..=40).contains(&text(start).len()));

    source.switch(false).await;
    wanted["StreamStatus"] = "DISABLED".into();
    wanted["Shards"][0]["SequenceNumberRange"]["EndingSequenceNumber"] = start.clone();
    assert_eq!(source.describe().await, wanted);
}

#[tokio::test]
async fn shards_are_paged_in_order_and_only_a_page_that_has_a_successor_has_a_cursor() {
    let (source, ids) = four_shards().await;
    assert!(ids.len() == 4 && ids.is_sorted_by(|a, b| a < b));
    let between = format!("{}-", ids[0]);
    for (mut body, shards, cursor) in [
        (json!({ "Limit": 2 }), &ids[..2], Some(&ids[1])),
        (json!({ "Limit": 2, "ExclusiveStartShardId": ids[1] }), &ids[2..], None),
        (json!({ "ExclusiveStartShardId": between }), &ids[1..], None),
        (json!({ "ExclusiveStartShardId": ids[3] }), &[], None),
        (json!({ "ShardFilter": { "Type": "CHILD_SHARDS", "ShardId": ids[0] } }), &[], None),
    ] {
        body["StreamArn"] = source.arn.clone().into();
        let page = &source.server.dynamodb("DescribeStream", &body).await.expect(200)["StreamDescription"];
        assert_eq!(shard_ids(page), shards, "{body}");
        assert_eq!(page.get("LastEvaluatedShardId").map(text).as_ref(), cursor, "{body}");
    }
}

#[tokio::test]
async fn all_the_changes_of_an_item_go_to_one_shard() {
    let (source, ids) = four_shards().await;
    for round in 0..2 {
        for item in 0..32 {
            source.write_padded(&format!("item-{item}"), round).await;
        }
    }
    let mut seen = BTreeSet::new();
    for shard_id in ids {
        let labels = Source { shard_id, ..source.clone() }.all().await.labels();
        let (inserted, modified) = labels.split_at(labels.len() / 2);
        assert!(!inserted.is_empty() && inserted == modified, "{labels:?}");
        seen.extend(labels);
    }
    assert_eq!(seen.len(), 32);
}

#[tokio::test]
async fn a_bad_request_is_refused_in_this_operations_own_words() {
    let Source { server, arn, shard_id, .. } = Source::new(Kind::Table).await;
    let unknown = arn.replace("orders", "absent");
    let short = "have length greater than or equal to 28";
    let incomplete = bad_parameter("ShardFilter must have both a Type and a ShardId");
    for (member, value, wanted) in [
        ("Limit", json!(0), broken("limit", "have value greater than or equal to 1")),
        ("Limit", json!(101), bad_parameter("Limit cannot be greater than the maximum: 100")),
        ("ExclusiveStartShardId", json!("short"), broken("exclusiveStartShardId", short)),
        ("StreamArn", json!(null), invalid("Invalid StreamArn")),
        ("StreamArn", json!(arn.replace("us-east-1", "eu-west-1")), invalid("Invalid StreamArn")),
        (
            "StreamArn",
            json!(unknown),
            format!("ResourceNotFoundException: Requested resource not found: Stream: {unknown} not found"),
        ),
        ("ShardFilter", json!({ "Type": "CHILD_SHARDS" }), incomplete.clone()),
        ("ShardFilter", json!({ "ShardId": shard_id }), incomplete),
        (
            "ShardFilter",
            json!({ "Type": "CHILD_SHARDS", "ShardId": "x" }),
            broken("shardFilter.shardId", short),
        ),
        (
            "ShardFilter",
            json!({ "Type": "OTHER", "ShardId": shard_id }),
            broken("shardFilter.type", "satisfy enum value set: [CHILD_SHARDS]"),
        ),
    ] {
        let mut body = json!({ "StreamArn": arn });
        body[member] = value;
        assert_eq!(refusal(&server.dynamodb("DescribeStream", &body).await), wanted, "{body}");
    }
}
