//! Retention bounds the database file, and not only what a reader sees.

use serde_json::json;

use super::client::Client;

/// The most that one usage count takes in the file, its entry in the index included.
const COUNT_BYTES: u64 = 128;

#[derive(Debug)]
struct Size {
    file_bytes: u64,
    /// The counts behind `/v1/metrics`, a few for each minute. They have a retention of their own.
    usage_rows: u64,
    other_rows: u64,
}

/// Restarts the server, since closing the store folds its write-ahead log into the file.
async fn measure(client: Client) -> (Client, Size) {
    let client = Client(client.0.restart().await);
    let file_bytes = std::fs::metadata(client.0.database()).unwrap().len();
    let query = "SELECT sum(key >= x'75' AND key < x'76'), count(*) FROM tailrace_entries";
    let file = rusqlite::Connection::open(client.0.database()).unwrap();
    let (usage_rows, rows): (u32, u32) = file.query_row(query, [], |row| row.try_into()).unwrap();
    (client, Size { file_bytes, usage_rows: usage_rows.into(), other_rows: (rows - usage_rows).into() })
}

#[tokio::test]
async fn a_stream_with_an_hour_of_retention_written_for_ten_hours_stops_growing_its_file() {
    // Records that compressed well would leave too little in the file to measure.
    let mut rng = fastrand::Rng::with_seed(0);
    let bodies: Vec<String> = (0..150).map(|_| (0..1000).map(|_| rng.alphanumeric()).collect()).collect();
    let (mut client, batch) = (Client::start().await, Vec::from_iter(bodies.iter().map(String::as_str)));
    client.call("PUT", "/streams/s", json!({ "retention_policy": { "age": 3600 } })).await.expect(201);
    let mut sizes = Vec::new();
    for _hour in 0..10 {
        for _minute in 0..60 {
            client.append(&batch).await;
            client.append(&["small"]).await;
            client.0.advance_clock(60_000);
            client.0.sweep().await;
        }
        let measured = measure(client).await;
        client = measured.0;
        sizes.push(measured.1);
    }
    println!("after each hour: {sizes:?}");
    // Pages come into reuse in the second hour, so the third is the first that is like all the later ones.
    let (hour_bytes, second, third) = (60 * bodies.concat().len() as u64, &sizes[1], &sizes[2]);
    for size in &sizes[1..] {
        assert!((hour_bytes * 59 / 60..hour_bytes * 5 / 4).contains(&size.file_bytes));
        assert_eq!(size.other_rows, second.other_rows);
    }
    for later in &sizes[3..] {
        assert!(later.file_bytes <= third.file_bytes + (later.usage_rows - third.usage_rows) * COUNT_BYTES);
    }
    let oldest = &client.get("/streams/s/records?seq_num=0&count=1").await["records"][0];
    assert_eq!(oldest["seq_num"], (9 * 60 + 1) * 151);

    client.0.advance_clock((handler::limits::USAGE_DAYS + 2) * 86_400_000);
    client.0.sweep().await;
    let (_, idle) = measure(client).await;
    assert!(idle.usage_rows + idle.other_rows < 20, "{idle:?}");
}
