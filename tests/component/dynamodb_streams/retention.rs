//! Records last a day, and a consumer is told when it has lost one.

use serde_json::json;
use tailrace_tests::START_MS;

use super::source::*;

#[tokio::test]
async fn a_record_lasts_exactly_a_day_whether_or_not_the_sweep_has_come() {
    for source in Source::both().await {
        source.write("a").await;
        source.write_at(START_MS + 2 * HOUR_MS, "b").await;
        source.server.set_clock(START_MS + DAY_MS - 1);
        source.server.sweep().await;
        assert_eq!(source.all().await.labels(), ["a", "b"]);
        source.server.advance_clock(1);
        assert_eq!(source.all().await.labels(), ["b"]);
    }
}

#[tokio::test]
async fn a_position_is_trimmed_only_if_its_next_record_is_gone() {
    for source in Source::both().await {
        for (hour, label) in [(0, "a"), (0, "b"), (2, "c")] {
            source.server.set_clock(START_MS + hour * HOUR_MS);
            source.write_padded(label, 2000).await;
        }
        let [a, b, c] = source.all().await.numbers()[..] else { panic!("three records were written") };
        source.server.set_clock(START_MS + DAY_MS + HOUR_MS);
        for _before_and_after_the_sweep in 0..2 {
            for (kind, number) in [("AT_SEQUENCE_NUMBER", b), ("AFTER_SEQUENCE_NUMBER", a)] {
                assert_eq!(refusal(&source.ask(kind, &sequence_number(number)).await), TRIMMED);
            }
            assert_eq!(source.read_from("AFTER_SEQUENCE_NUMBER", &sequence_number(b)).await, ["c"]);
            source.server.sweep().await;
        }

        // With every record gone, a consumer that had read them all has lost nothing.
        source.server.advance_clock(DAY_MS);
        source.server.sweep().await;
        let caught_up = source.iterator("AFTER_SEQUENCE_NUMBER", &sequence_number(c)).await;
        assert_eq!(source.read_from("LATEST", "").await, NOTHING);
        source.write("d").await;
        assert_eq!(source.read(&caught_up).await, ["d"]);
        assert!(source.all().await.numbers()[0] > c);
    }
}

#[tokio::test]
async fn an_iterator_whose_next_record_expires_is_refused_unless_it_stands_for_the_oldest() {
    for source in Source::both().await {
        for (ms, label) in [(0, "a"), (1, "b"), (1000, "c")] {
            source.write_at(START_MS + ms, label).await;
        }
        source.server.set_clock(START_MS + DAY_MS - 1);
        let horizon = source.iterator("TRIM_HORIZON", "").await;
        let after_a = source.page(&horizon, Some(1)).await.next.unwrap();
        let at_b = source.iterator_at(START_MS + 1).await;

        for labels in [&["c"][..], &[]] {
            source.server.advance_clock(600);
            assert_eq!(source.read(&horizon).await, labels);
            assert_eq!(refusal(&source.get_records(&after_a, None).await), TRIMMED);
            assert_eq!(refusal(&source.get_records(&at_b, None).await), TRIMMED);
        }
    }
}

#[tokio::test]
async fn an_s2_trim_is_reported_like_expiry() {
    let source = Source::new(Kind::S2).await;
    let (latest, at_time) = (source.iterator("LATEST", "").await, source.iterator_at(START_MS).await);
    source.append(json!([{ "body": "a" }, { "body": "b" }, { "body": "c" }])).await;
    let after_b = source.page(&latest, Some(2)).await.next.unwrap();
    source.trim(2).await;

    assert_eq!(refusal(&source.get_records(&latest, None).await), TRIMMED);
    assert_eq!(refusal(&source.get_records(&at_time, None).await), TRIMMED);
    assert_eq!(source.read(&after_b).await, ["c"]);
    assert_eq!(source.read_since(START_MS).await, ["c"]);
}

#[tokio::test]
async fn a_sweep_that_lands_inside_get_records_never_makes_it_skip_a_record() {
    for nth in 0.. {
        let source = Source::new(Kind::S2).await;
        let iterator = source.iterator("LATEST", "").await;
        for label in ["a", "b", "c"] {
            source.write_padded(label, 2000).await;
        }
        let trimmer = source.clone();
        source.server.store.after_read(nth, async move {
            trimmer.trim(2).await;
            trimmer.server.sweep().await;
        });
        let answer = source.get_records(&iterator, None).await;
        if answer.status == 200 {
            assert_eq!(answer.json()["Records"].as_array().unwrap().len(), 3, "read {nth}");
        } else {
            assert_eq!(refusal(&answer), TRIMMED, "read {nth}");
        }
        if source.server.store.unhook() {
            break;
        }
    }
}

#[tokio::test]
async fn a_hole_that_a_shortened_s2_retention_leaves_is_passed_over() {
    let source = Source::new(Kind::S2).await;
    source.write("lasting").await;
    let config = json!({ "retention_policy": { "age": 60 } });
    source.server.s2("PATCH", "/streams/orders", BASIN, config).await.expect(200);
    source.write("brief").await;
    source.write_at(START_MS + 2 * MINUTE_MS, "new").await;
    source.server.sweep().await;
    assert_eq!(source.all().await.labels(), ["lasting", "new"]);
}

#[tokio::test]
async fn a_closed_stream_disappears_a_day_after_it_closed() {
    let source = Source::new(Kind::Table).await;
    source.write("a").await;
    source.server.dynamodb("DeleteTable", json!({ "TableName": "orders" })).await.expect(200);
    source.server.advance_clock(DAY_MS - 1);
    source.server.sweep().await;
    let iterator = source.iterator("TRIM_HORIZON", "").await;
    assert_eq!(source.read(&iterator).await, ["a"]);

    source.server.advance_clock(1);
    for _before_and_after_the_sweep in 0..2 {
        assert_eq!(refusal(&source.get_records(&iterator, None).await), NO_STREAM);
        assert_eq!(refusal(&source.ask("LATEST", "").await), NO_STREAM);
        assert_eq!(source.server.dynamodb("ListStreams", "{}").await.expect(200), json!({ "Streams": [] }));
        source.server.sweep().await;
    }
}
