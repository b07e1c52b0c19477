//! An iterator holds its place, outlives a restart, lasts 15 minutes and cannot be altered.

use serde_json::json;
use tailrace_tests::START_MS;

use super::source::*;

const EXPIRED: &str = "ExpiredIteratorException: Shard iterator has expired";

#[tokio::test]
async fn latest_is_fixed_when_it_is_asked_for_and_an_iterator_can_be_used_twice() {
    for source in Source::both().await {
        let on_empty = source.iterator("LATEST", "").await;
        source.write("a").await;
        let latest = source.iterator("LATEST", "").await;
        assert!(latest.starts_with(&format!("{}|1|", source.arn)) && latest.len() <= 2048);
        let after_an_empty_page = source.page(&latest, None).await.next.unwrap();
        source.write("b").await;

        assert_eq!(source.read(&on_empty).await, ["a", "b"]);
        for iterator in [&latest, &latest, &after_an_empty_page] {
            assert_eq!(source.read(iterator).await, ["b"]);
        }
    }
}

#[tokio::test]
async fn iterators_sequence_numbers_and_event_ids_survive_a_restart() {
    for mut source in Source::both().await {
        source.write("a").await;
        source.write_at(START_MS + 1, "b").await;
        let (iterator, before) = (source.iterator_at(START_MS + 1).await, source.all().await);

        source.server = source.server.restart().await;
        assert_eq!(source.all().await.records, before.records);
        source.write("c").await;
        assert_eq!(source.read(&iterator).await, ["b", "c"]);
        assert_eq!(source.read(&before.next.unwrap()).await, ["c"]);
        assert!(source.all().await.numbers().is_sorted_by(|a, b| a < b));
    }
}

#[tokio::test]
async fn each_iterator_lasts_fifteen_minutes_of_its_own() {
    for source in Source::both().await {
        let first = source.iterator("LATEST", "").await;
        source.server.advance_clock(15 * MINUTE_MS);
        let second = source.page(&first, None).await.next.unwrap();
        source.server.advance_clock(1);
        assert_eq!(refusal(&source.get_records(&first, None).await), EXPIRED);

        source.write("a").await;
        source.server.advance_clock(15 * MINUTE_MS - 1);
        assert_eq!(source.read(&second).await, ["a"]);
        // By now its record is gone too, but the expiry is what gets reported.
        source.server.advance_clock(DAY_MS);
        assert_eq!(refusal(&source.get_records(&second, None).await), EXPIRED);
    }
}

#[tokio::test]
async fn an_altered_or_forged_iterator_is_refused() {
    for source in Source::both().await {
        let other = Source::create(&source.server, source.kind, "other").await;
        let iterator = source.iterator("TRIM_HORIZON", "").await;
        // Another database that has the same stream, down to its ARN and shard id.
        let twin = Source::new(source.kind).await;
        assert_eq!((&twin.arn, &twin.shard_id), (&source.arn, &source.shard_id));

        let mut forgeries = vec![
            String::new(),
            "garbage".into(),
            format!("{}|1|", source.arn),
            format!("{iterator}A"),
            iterator[..iterator.len() - 4].into(),
            iterator.replace(&source.arn, &other.arn),
            twin.iterator("TRIM_HORIZON", "").await,
        ];
        forgeries.extend(iterator.char_indices().map(|(index, old)| {
            format!("{}{}{}", &iterator[..index], if old == 'A' { 'B' } else { 'A' }, &iterator[index + 1..])
        }));
        for forgery in forgeries {
            let answer = source.get_records(&forgery, None).await;
            assert_eq!(refusal(&answer), invalid("Invalid ShardIterator"), "{forgery}");
        }
        assert_eq!(
            refusal(&source.server.dynamodb("GetRecords", json!({})).await),
            invalid("Invalid ShardIterator")
        );
        source.get_records(&iterator, None).await.expect(200);
    }
}
