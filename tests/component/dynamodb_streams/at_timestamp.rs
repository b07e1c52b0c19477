//! Where an `AT_TIMESTAMP` iterator starts.

use serde_json::json;
use tailrace_tests::START_MS;

use super::source::*;

const FUTURE: &str = "Timestamp parameter cannot be greater than the current timestamp";

#[tokio::test]
async fn the_seek_goes_by_the_millisecond_with_the_decimal_floored_as_written() {
    for source in Source::both().await {
        for (ms, label) in [(8050, "a"), (8071, "b"), (9389, "c")] {
            source.write_at(START_MS + ms, label).await;
        }
        source.server.advance_clock(MINUTE_MS);
        for (time, labels) in [
            ("0.0004", &["a", "b", "c"][..]),
            ("1792674000", &["a", "b", "c"]),
            ("1792764008", &["a", "b", "c"]),
            ("1792764008.5", &["c"]),
            ("1.792764008071E9", &["b", "c"]),
            ("1792764009.38851", &["c"]),
            ("1792764009.389", &["c"]),
            ("1792764009.3899", &["c"]),
            ("1792764009.38999999999999999999", &["c"]),
            ("1792764009.390", &[]),
        ] {
            let read = source.read_from("AT_TIMESTAMP", &format!(r#""Timestamp":{time}"#)).await;
            assert_eq!(read, labels, "{:?} at {time}", source.kind);
        }
        let records = source.all().await.records;
        let seconds: Vec<_> =
            records.iter().map(|record| &record["dynamodb"]["ApproximateCreationDateTime"]).collect();
        assert_eq!(seconds, [1_792_764_008, 1_792_764_008, 1_792_764_009]);
    }
}

#[tokio::test]
async fn a_record_is_included_at_its_own_millisecond_and_skipped_at_the_next() {
    for source in Source::both().await {
        // Records share milliseconds, within chunks and across their edges.
        let times: Vec<u64> = (0..24).map(|index| START_MS + 10 + index / 3 * 2).collect();
        for (index, time_ms) in times.iter().enumerate() {
            source.server.set_clock(*time_ms);
            source.write_padded(&index.to_string(), if index % 4 == 1 { 2000 } else { 0 }).await;
        }
        for time_ms in times[0] - 1..=times[23] + 1 {
            let wanted: Vec<_> =
                (0..24).filter(|index| times[*index] >= time_ms).map(|i| i.to_string()).collect();
            assert_eq!(source.read_since(time_ms).await, wanted, "{:?} at {time_ms}", source.kind);
        }
    }
}

#[tokio::test]
async fn a_time_past_the_newest_record_gives_nothing_now_and_then_later_writes() {
    for source in Source::both().await {
        let on_empty = source.iterator_at(START_MS - HOUR_MS).await;
        source.write("old").await;
        source.server.advance_clock(5000);
        let (past, ahead) =
            (source.iterator_at(START_MS + 1).await, source.iterator_at(START_MS + 5500).await);
        assert_eq!((source.read(&past).await.len(), source.read(&ahead).await.len()), (0, 0));

        source.write("new").await;
        assert_eq!(source.read(&on_empty).await, ["old", "new"]);
        assert_eq!(source.read(&past).await, ["new"]);
        assert_eq!(source.read(&ahead).await, ["new"], "a write that lands before the time is not withheld");
    }
}

#[tokio::test]
async fn a_second_ahead_is_accepted_and_a_millisecond_more_is_refused() {
    for source in Source::both().await {
        source.server.set_clock(START_MS + 123);
        for time in ["1792764001.123", "1792764001.1239"] {
            source.ask("AT_TIMESTAMP", &format!(r#""Timestamp":{time}"#)).await.expect(200);
        }
        let answer = source.ask("AT_TIMESTAMP", r#""Timestamp":1792764001.124"#).await;
        assert_eq!(refusal(&answer), bad_parameter(FUTURE));
    }
}

#[tokio::test]
async fn an_old_time_reads_the_oldest_retained_record_while_records_expire() {
    for source in Source::both().await {
        for (second, label) in (0..).zip(["a", "b", "c", "d"]) {
            source.server.set_clock(START_MS + second * 1000);
            source.write_padded(label, 2000).await;
        }
        source.server.set_clock(START_MS + DAY_MS);
        let mut iterators = Vec::new();
        // Before all records, at the expired one, and between that and the oldest retained.
        for time_ms in [START_MS - HOUR_MS, START_MS, START_MS + 500] {
            iterators.push(source.iterator_at(time_ms).await);
        }
        for labels in [&["b", "c", "d"][..], &["c", "d"], &["d"], &[]] {
            for iterator in &iterators {
                assert_eq!(source.read(iterator).await, labels, "{:?}", source.kind);
            }
            source.server.advance_clock(1000);
            source.server.sweep().await;
        }
        source.server.advance_clock(HOUR_MS);
        source.server.sweep().await;
        let after_the_sweep = source.iterator_at(START_MS).await;
        source.write("e").await;
        assert_eq!(source.read(&after_the_sweep).await, ["e"]);
    }
}

#[tokio::test]
async fn a_write_that_lands_between_any_two_reads_of_a_seek_is_delivered() {
    for kind in [Kind::S2, Kind::Table] {
        for (old_padding, new_padding, seek_ms, older) in [
            (0, 0, START_MS + 500, &[][..]),
            (2000, 0, START_MS + 500, &[]),
            (2000, 2000, START_MS + 500, &[]),
            (2000, 2000, START_MS, &["old"]),
        ] {
            let server = tailrace_tests::Server::start();
            for nth in 0.. {
                server.set_clock(START_MS);
                let source = Source::create(&server, kind, &format!("race-{nth}")).await;
                source.write_padded("old", old_padding).await;
                server.advance_clock(1000);

                let writer = source.clone();
                server.store.after_read(nth, async move { writer.write_padded("new", new_padding).await });
                let iterator = source.iterator_at(seek_ms).await;
                if server.store.unhook() {
                    assert!(nth >= 2, "the seek read neither the stream nor its tip");
                    break;
                }
                assert_eq!(source.read(&iterator).await, [older, &["new"]].concat(), "{kind:?}, read {nth}");
            }
        }
    }
}

#[tokio::test]
async fn a_seek_takes_at_most_six_reads_wherever_it_lands() {
    for source in Source::both().await {
        for index in 0..40 {
            source.server.set_clock(START_MS + index);
            source.write_padded(&index.to_string(), 2000).await;
        }
        // The first iterator of a database may have to make the secret.
        source.iterator("LATEST", "").await;
        for index in [0, 1, 20, 39, 40] {
            source.server.store.after_read(6, async {});
            source.iterator_at(START_MS + index).await;
            assert!(source.server.store.unhook(), "{:?} made a seventh read to find {index}", source.kind);
        }
    }
}

#[tokio::test]
async fn a_clock_that_steps_back_leaves_the_seek_a_clean_cut() {
    for source in Source::both().await {
        for (ms, label) in [(1000, "a"), (5000, "b"), (2000, "c"), (6000, "d")] {
            source.write_at(START_MS + ms, label).await;
        }
        assert_eq!(source.read_since(START_MS + 3000).await, ["b", "c", "d"]);
        assert_eq!(source.read_since(START_MS + 5001).await, ["d"]);
        let stepped_back = &source.all().await.records[2];
        assert_eq!(stepped_back["dynamodb"]["ApproximateCreationDateTime"], START_MS / 1000 + 5);
    }
}

#[tokio::test]
async fn an_s2_record_is_found_by_the_timestamp_that_its_client_gave() {
    let source = Source::new(Kind::S2).await;
    source
        .append(
            json!([{ "body": "a", "timestamp": 1000 }, { "body": "b", "timestamp": 2000 }, { "body": "c" }]),
        )
        .await;
    assert_eq!(source.read_since(1001).await, ["b", "c"]);
    assert_eq!(source.read_since(2001).await, ["c"]);
}
