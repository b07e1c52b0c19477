//! S2 streams, read through the DynamoDB Streams API.

use serde_json::{Value, json};
use tailrace_tests::{START_MS, Server};

use super::source::*;

#[tokio::test]
async fn an_s2_record_is_an_insert_of_its_position_body_and_headers() {
    let source = Source::create(&Server::start(), Kind::S2, "tenant-42/events").await;
    assert!(source.arn.contains(":table/s2.my-basin.tenant-42.events/stream/"));
    source.write("first").await;
    source.server.advance_clock(1234);
    let headers = [("s2-basin", BASIN), ("s2-format", "base64"), ("content-type", "application/json")];
    let records =
        json!({ "records": [{ "body": "/w==", "headers": [["aw==", "Ig=="], ["aw==", "gIE="]] }, {}] });
    let path = "/v1/streams/tenant-42%2Fevents/records";
    source.server.send("POST", path, &headers, records.to_string()).await.expect(200);

    let page = source.all().await;
    let numbers = page.numbers();
    let item = json!({
        "seq_num": { "N": "1" },
        "timestamp": { "N": "1792764001234" },
        "body": { "B": "/w==" },
        "headers": { "L": [{ "L": [{ "S": "k" }, { "S": "\"" }] }, { "L": [{ "S": "k" }, { "B": "gIE=" }] }] },
    });
    let record = json!({
        "awsRegion": "us-east-1",
        "eventID": page.records[1]["eventID"],
        "eventName": "INSERT",
        "eventSource": "aws:dynamodb",
        "eventVersion": "1.1",
        "dynamodb": {
            "ApproximateCreationDateTime": 1_792_764_001,
            "Keys": { "seq_num": { "N": "1" } },
            "NewImage": item,
            "SequenceNumber": (numbers[0] + 1).to_string(),
            "SizeBytes": 9 + (9 + 17 + 5 + 27),
            "StreamViewType": "NEW_IMAGE",
        },
    });
    assert_eq!(page.records[1], record);
    let empty = &page.records[2]["dynamodb"]["NewImage"];
    assert_eq!((&empty["body"], &empty["headers"]), (&json!({ "S": "" }), &json!({ "L": [] })));
    assert_eq!(
        source.describe().await["KeySchema"],
        json!([{ "AttributeName": "seq_num", "KeyType": "HASH" }])
    );
}

#[tokio::test]
async fn commands_are_skipped_and_do_not_count_towards_the_limit() {
    let source = Source::new(Kind::S2).await;
    let fence = json!({ "headers": [["", "fence"]], "body": "token" });
    source.append(json!([fence, { "body": "a" }, fence, fence, { "body": "b" }, fence])).await;
    let page = source.page(&source.iterator("TRIM_HORIZON", "").await, Some(2)).await;
    assert_eq!(page.labels(), ["a", "b"]);
    assert_eq!(page.numbers()[1] - page.numbers()[0], 3);
    assert_eq!(source.read(&page.next.unwrap()).await, NOTHING);
}

#[tokio::test]
async fn a_creation_time_that_sdks_could_not_parse_is_clamped() {
    let source = Source::new(Kind::S2).await;
    let config = json!({ "timestamping": { "uncapped": true } });
    source.server.s2("PATCH", "/streams/orders", BASIN, config).await.expect(200);
    source.append(json!([{ "body": "far", "timestamp": u64::MAX }])).await;
    assert_eq!(source.read_since(START_MS).await, ["far"]);
    let record = &source.all().await.records[0]["dynamodb"];
    assert_eq!(record["ApproximateCreationDateTime"], 253_402_214_399_u64);
    assert_eq!(record["NewImage"]["timestamp"]["N"], u64::MAX.to_string());
}

#[tokio::test]
async fn only_plain_streams_under_their_one_spelling_are_offered() {
    let server = Server::start();
    let encrypted = json!({ "basin": "encrypted", "config": { "stream_cipher": "aegis-256" } });
    server.s2("POST", "/basins", BASIN, encrypted).await.expect(201);
    server.s2("POST", "/basins", BASIN, json!({ "basin": BASIN })).await.expect(201);
    let longest = "x".repeat(255 - "s2.my-basin.".len());
    for (basin, stream) in
        [("encrypted", "a"), (BASIN, "a.é"), (BASIN, &longest), (BASIN, &format!("{longest}x"))]
    {
        server.s2("POST", "/streams", basin, json!({ "stream": stream })).await.expect(201);
    }
    let names = async |table: Option<&str>| {
        let page = server.dynamodb("ListStreams", json!({ "TableName": table })).await.expect(200);
        page["Streams"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stream| text(&stream["TableName"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(names(None).await, ["s2.my-basin.a_2E_C3_A9".into(), format!("s2.my-basin.{longest}")]);
    assert_eq!(names(Some("s2.my-basin.a_2E_C3_A9")).await.len(), 1);
    for table in
        ["s2.encrypted.a", "s2.my-basin.a_2e_C3_A9", "s2.my-basin._61_2E_C3_A9", "s2.my-basin", "s2."]
    {
        assert_eq!(names(Some(table)).await, NOTHING, "{table}");
    }
}

#[tokio::test]
async fn an_iterator_never_enters_a_new_stream_of_the_same_name() {
    for (pause_ms, wanted) in [(0, NO_SHARD), (1, NO_STREAM)] {
        let old = Source::new(Kind::S2).await;
        let iterator = old.iterator("TRIM_HORIZON", "").await;
        old.server.s2("DELETE", "/streams/orders", BASIN, Value::Null).await.expect(202);
        assert_eq!(refusal(&old.get_records(&iterator, None).await), NO_STREAM);

        old.server.sweep().await;
        old.server.advance_clock(pause_ms);
        Source::create(&old.server, Kind::S2, "orders").await.write("new").await;
        assert_eq!(refusal(&old.get_records(&iterator, None).await), wanted);
    }
}
