//! What GetShardIterator refuses, and which fault it reports when a request has several.

use serde_json::json;
use tailrace_tests::START_MS;

use super::source::*;

const TS_NEEDED: &str = "Valid timestamp must be provided when the iterator type is AT_TIMESTAMP";
const TS_EXTRA: &str = "Timestamp should not be passed for this iterator type";
const SEQ_NEEDED: &str = "SequenceNumber cannot be null";
const SEQ_EXTRA: &str = "SequenceNumber should not be passed for this iterator type";
const FUTURE: &str = "Timestamp parameter cannot be greater than the current timestamp";
const SEQ_BAD: &str = "Invalid SequenceNumber for the shard";
const ENUM: &str =
    "satisfy enum value set: [AFTER_SEQUENCE_NUMBER, LATEST, AT_TIMESTAMP, AT_SEQUENCE_NUMBER, TRIM_HORIZON]";

const BY_TIME: &[&str] = &["AT_TIMESTAMP"];
const BY_END: &[&str] = &["TRIM_HORIZON", "LATEST"];
const BY_NUMBER: &[&str] = &["AT_SEQUENCE_NUMBER", "AFTER_SEQUENCE_NUMBER"];
const NUMBER: &str = r#""SequenceNumber":"100000000000000000001""#;

fn unknown_shard(source: &Source) -> Source {
    Source { shard_id: "shardId-00000001792764241200-b719fef1".into(), ..source.clone() }
}

fn unknown_stream(source: &Source) -> Source {
    Source { arn: source.arn.replace("/2026-", "/2025-"), ..unknown_shard(source) }
}

#[tokio::test]
async fn the_parameter_rules_come_in_order_and_before_any_lookup() {
    let (past, future) = ("1792763999", "1792764002");
    // The types, the timestamps ("" for none), and the answers without and with a sequence number.
    let cases = [
        (BY_TIME, &["", "null", "0", "0.0", "-1", "-0.0004"][..], Some(TS_NEEDED), Some(TS_NEEDED)),
        (BY_TIME, &[future, "1792764000000", "1e18", "1e400"], Some(FUTURE), Some(SEQ_EXTRA)),
        (BY_TIME, &[past, "0.0004"], None, Some(SEQ_EXTRA)),
        (BY_END, &[past, future, "0"], Some(TS_EXTRA), Some(TS_EXTRA)),
        (BY_END, &["", "null"], None, Some(SEQ_EXTRA)),
        (BY_NUMBER, &[past, future, "0"], Some(TS_EXTRA), Some(TS_EXTRA)),
        (BY_NUMBER, &["", "null"], Some(SEQ_NEEDED), None),
    ];
    let mut requests = Vec::new();
    for (kinds, times, without_number, with_number) in cases {
        for (kind, time) in kinds.iter().flat_map(|kind| times.iter().map(move |time| (kind, time))) {
            let time =
                if time.is_empty() { r#""Unknown":1"#.into() } else { format!(r#""Timestamp":{time}"#) };
            requests.push((kind, format!("{NUMBER},{time}"), with_number));
            requests.push((kind, time, without_number));
        }
    }
    for source in Source::both().await {
        for (kind, members, fault) in &requests {
            let case = format!("{:?} {kind} {members}", source.kind);
            if let Some(fault) = fault {
                assert_eq!(refusal(&source.ask(kind, members).await), bad_parameter(fault), "{case}");
            }
            for (target, missing) in
                [(unknown_shard(&source), NO_SHARD), (unknown_stream(&source), NO_STREAM)]
            {
                let wanted = fault.map_or(missing.into(), bad_parameter);
                assert_eq!(refusal(&target.ask(kind, members).await), wanted, "{case}");
            }
        }
    }
}

#[tokio::test]
async fn constraints_come_first_then_json_types_in_body_order_then_the_arn() {
    let ill_typed = |message: &str| format!("SerializationException: {message}");
    let (not_date, not_string) = (
        ill_typed("STRING_VALUE cannot be converted to Date"),
        ill_typed("NUMBER_VALUE cannot be converted to String"),
    );
    let structure = ill_typed("Start of structure or map found where not expected");
    let too_long = format!(r#""SequenceNumber":"{}""#, "1".repeat(41));
    let cases = [
        ("BOGUS", "", broken("shardIteratorType", ENUM)),
        ("at_timestamp", "", broken("shardIteratorType", ENUM)),
        ("BOGUS", r#""Timestamp":"1792764248""#, broken("shardIteratorType", ENUM)),
        ("LATEST", &too_long, broken("sequenceNumber", "have length less than or equal to 40")),
        ("LATEST", r#""SequenceNumber":5,"Timestamp":"x""#, not_string.clone()),
        ("LATEST", r#""Timestamp":"x","SequenceNumber":5"#, not_date.clone()),
        ("AT_TIMESTAMP", r#""Timestamp":"""#, not_date.clone()),
        ("AT_TIMESTAMP", r#""Timestamp":"1792763999""#, not_date),
        ("AT_TIMESTAMP", r#""Timestamp":true"#, ill_typed("TRUE_VALUE cannot be converted to Date")),
        ("AT_TIMESTAMP", r#""Timestamp":false"#, ill_typed("FALSE_VALUE cannot be converted to Date")),
        ("AT_TIMESTAMP", r#""Timestamp":{}"#, structure.clone()),
        ("AT_TIMESTAMP", r#""Timestamp":[1]"#, "SerializationException".into()),
        ("AT_SEQUENCE_NUMBER", r#""SequenceNumber":5"#, not_string),
        (
            "AT_SEQUENCE_NUMBER",
            r#""SequenceNumber":true"#,
            ill_typed("TRUE_VALUE cannot be converted to String"),
        ),
        ("AT_SEQUENCE_NUMBER", r#""SequenceNumber":{}"#, structure),
        ("AT_SEQUENCE_NUMBER", r#""SequenceNumber":[]"#, "SerializationException".into()),
    ];
    for source in Source::both().await {
        let no_arn = Source { arn: String::new(), ..source.clone() };
        for (kind, members, wanted) in &cases {
            assert_eq!(&refusal(&source.ask(kind, members).await), wanted, "{kind} {members}");
            assert_eq!(&refusal(&no_arn.ask(kind, members).await), wanted, "{kind} {members}");
        }
        assert_eq!(refusal(&no_arn.ask("AT_TIMESTAMP", "").await), invalid("Invalid StreamArn"));
        let foreign = Source { arn: source.arn.replace("000000000000", "111111111111"), ..source };
        assert_eq!(
            refusal(&foreign.ask("AT_TIMESTAMP", "").await),
            "AccessDeniedException: Access is denied"
        );
    }
}

#[tokio::test]
async fn missing_members_and_bad_lengths_are_gathered_in_one_envelope() {
    let three = [
        clause("sequenceNumber", "have length greater than or equal to 21"),
        clause("shardIteratorType", "not be null"),
        clause("shardId", "have length greater than or equal to 28"),
    ];
    for Source { server, arn, shard_id, .. } in Source::both().await {
        for (body, wanted) in [
            (json!({ "StreamArn": arn, "ShardId": shard_id }), broken("shardIteratorType", "not be null")),
            (
                json!({ "StreamArn": arn, "ShardId": shard_id, "ShardIteratorType": null }),
                broken("shardIteratorType", "not be null"),
            ),
            (json!({ "StreamArn": arn, "ShardIteratorType": "LATEST" }), broken("shardId", "not be null")),
            (
                json!({ "StreamArn": arn, "ShardIteratorType": "LATEST", "ShardId": "s".repeat(66) }),
                broken("shardId", "have length less than or equal to 65"),
            ),
            (
                json!({ "StreamArn": arn, "SequenceNumber": "0", "ShardId": "shardId-short" }),
                invalid(&format!("3 validation errors detected: {}", three.join("; "))),
            ),
            (json!({ "ShardId": shard_id, "ShardIteratorType": "LATEST" }), invalid("Invalid StreamArn")),
        ] {
            assert_eq!(refusal(&server.dynamodb("GetShardIterator", &body).await), wanted, "{body}");
        }
    }
}

#[tokio::test]
async fn a_sequence_number_must_be_of_the_shard() {
    for source in Source::both().await {
        let other = Source::create(&source.server, source.kind, "other").await;
        other.write("elsewhere").await;
        source.write("a").await;
        source.write("b").await;
        let [a, b] = source.all().await.numbers()[..] else { panic!("two records were written") };
        let start =
            number(&source.describe().await["Shards"][0]["SequenceNumberRange"]["StartingSequenceNumber"]);

        for (kind, number, labels) in [
            ("AT_SEQUENCE_NUMBER", start - 1, &["a", "b"][..]),
            ("AT_SEQUENCE_NUMBER", start, &["a", "b"]),
            ("AFTER_SEQUENCE_NUMBER", start - 1, &["a", "b"]),
            ("AT_SEQUENCE_NUMBER", a, &["a", "b"]),
            ("AFTER_SEQUENCE_NUMBER", a, &["b"]),
            ("AT_SEQUENCE_NUMBER", b, &["b"]),
            ("AFTER_SEQUENCE_NUMBER", b, &[]),
        ] {
            assert_eq!(source.read_from(kind, &sequence_number(number)).await, labels, "{kind} {number}");
        }
        let foreign = other.all().await.numbers()[0].to_string();
        let far_above = (b + 1_000_000).to_string();
        for text in ["0".repeat(21), "x".repeat(21), "9".repeat(40), format!("+{a}"), foreign, far_above] {
            for kind in BY_NUMBER {
                let answer = source.ask(kind, &format!(r#""SequenceNumber":"{text}""#)).await;
                assert_eq!(refusal(&answer), invalid(SEQ_BAD), "{kind} {text}");
            }
        }
        let with_other_shard = Source { shard_id: other.shard_id, ..source };
        assert_eq!(refusal(&with_other_shard.ask("AT_TIMESTAMP", &timestamp(START_MS)).await), NO_SHARD);
    }
}
