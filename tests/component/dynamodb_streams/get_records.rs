//! Pages, their limits, and the end of a closed shard.

use std::collections::BTreeSet;

use serde_json::json;
use tailrace_tests::START_MS;

use super::source::*;

#[tokio::test]
async fn pages_of_any_limit_deliver_each_record_once() {
    for source in Source::both().await {
        let labels: Vec<String> = (0..12).map(|index| index.to_string()).collect();
        for label in &labels {
            source.write_padded(label, 400).await;
        }
        for limit in [1, 5, 12, 1000] {
            let mut iterator = source.iterator("TRIM_HORIZON", "").await;
            for wanted in labels.chunks(limit).chain([&[][..]]) {
                let page = source.page(&iterator, Some(limit as i64)).await;
                assert_eq!(page.labels(), wanted);
                iterator = page.next.expect("an open shard always goes on");
            }
        }
        let ids: BTreeSet<_> =
            source.all().await.records.iter().map(|record| text(&record["eventID"])).collect();
        assert_eq!(ids.len(), labels.len());
        assert!(
            ids.iter().all(|id| id.len() == 32 && id.bytes().all(|byte| b"0123456789abcdef".contains(&byte)))
        );
    }
}

#[tokio::test]
async fn a_limit_out_of_range_is_refused() {
    let source = Source::new(Kind::Table).await;
    let iterator = source.iterator("LATEST", "").await;
    for (limit, wanted) in [
        (0, broken("limit", "have value greater than or equal to 1")),
        (-1, broken("limit", "have value greater than or equal to 1")),
        (1001, bad_parameter("Limit should be less than or equal to 1000")),
        (i64::MAX, bad_parameter("Limit should be less than or equal to 1000")),
    ] {
        assert_eq!(refusal(&source.get_records(&iterator, Some(limit)).await), wanted);
    }
}

#[tokio::test]
async fn a_page_stops_at_a_thousand_records() {
    let source = Source::new(Kind::S2).await;
    source.append(vec![json!({ "body": "first" }); 1000].into()).await;
    source.write("last").await;
    let page = source.all().await;
    assert_eq!(page.records.len(), 1000);
    assert_eq!(source.read(&page.next.unwrap()).await, ["last"]);
}

#[tokio::test]
async fn a_page_stops_at_a_mebibyte() {
    for source in Source::both().await {
        for label in ["a", "b", "c"] {
            source.write_padded(label, 390_000).await;
        }
        let page = source.all().await;
        assert_eq!(page.labels(), ["a", "b"]);
        assert_eq!(source.read(&page.next.unwrap()).await, ["c"]);
    }
}

#[tokio::test]
async fn a_record_larger_than_a_page_is_delivered_alone() {
    let source = Source::new(Kind::S2).await;
    let escaped = "\"".repeat(600_000);
    source.append(json!([{ "body": escaped }, { "body": "next" }])).await;
    let page = source.all().await;
    assert_eq!(page.labels(), [escaped]);
    assert_eq!(source.read(&page.next.unwrap()).await, ["next"]);
}

#[tokio::test]
async fn the_page_that_reaches_the_end_of_a_closed_shard_has_no_next_iterator() {
    let source = Source::new(Kind::Table).await;
    source.write("a").await;
    source.write_at(START_MS + 1, "b").await;
    source.switch(false).await;
    let end = number(&source.describe().await["Shards"][0]["SequenceNumberRange"]["EndingSequenceNumber"]);
    assert_eq!(Some(&end), source.all().await.numbers().last());

    for (kind, members, limit, labels, is_final) in [
        ("TRIM_HORIZON", String::new(), 1, &["a"][..], false),
        ("TRIM_HORIZON", String::new(), 2, &["a", "b"], true),
        ("LATEST", String::new(), 9, &[], true),
        ("AFTER_SEQUENCE_NUMBER", sequence_number(end), 9, &[], true),
        ("AT_SEQUENCE_NUMBER", sequence_number(end), 9, &["b"], true),
        ("AT_TIMESTAMP", timestamp(START_MS + 1), 9, &["b"], true),
        ("AT_TIMESTAMP", timestamp(START_MS + 2), 9, &[], true),
    ] {
        let page = source.page(&source.iterator(kind, &members).await, Some(limit)).await;
        assert_eq!(page.labels(), labels, "{kind} {members}");
        assert_eq!(page.next.is_none(), is_final, "{kind} {members}");
    }
}

#[tokio::test]
async fn enabling_again_makes_a_new_stream_that_old_iterators_never_enter() {
    let old = Source::new(Kind::Table).await;
    let iterator = old.iterator("LATEST", "").await;
    old.write("before").await;
    old.switch(false).await;
    old.write("unrecorded").await;
    old.switch(true).await;
    old.write("after").await;

    // The clock has not moved, and yet the label must rise.
    let new = Source::find(&old.server, Kind::Table, "orders").await;
    assert!(new.arn > old.arn && new.shard_id != old.shard_id);
    assert_eq!(new.all().await.labels(), ["after"]);
    let page = old.page(&iterator, None).await;
    assert_eq!((page.labels(), page.next), (vec!["before".into()], None));
    assert_eq!(refusal(&Source { shard_id: old.shard_id, ..new }.ask("LATEST", "").await), NO_SHARD);
}
