//! PutItem on a table with a stream, and GetRecords of that stream.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{Call, Client, Load, call};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, s2};

/// Neither server checks the signature, but one wants the headers.
const AUTHORIZATION: &str = "AWS4-HMAC-SHA256 Credential=any/20260101/us-east-1/dynamodb/aws4_request, \
    SignedHeaders=host;x-amz-date, Signature=0";

pub fn request(operation: &str, body: impl ToString) -> Call {
    let service = if matches!(operation, "CreateTable" | "PutItem") { "DynamoDB" } else { "DynamoDBStreams" };
    let headers = [
        ("x-amz-target", &*format!("{service}_20120810.{operation}")),
        ("content-type", "application/x-amz-json-1.0"),
        ("x-amz-date", "20260101T000000Z"),
        ("authorization", AUTHORIZATION),
    ];
    call("POST", "/", &headers, body.to_string())
}

/// The members of a GetShardIterator request that name the first shard of a table's stream.
pub async fn first_shard(client: &mut Client, table: &str) -> Result<Value> {
    let streams = client.json(request("ListStreams", json!({ "TableName": table }))).await?;
    let arn = &streams["Streams"][0]["StreamArn"];
    let described = client.json(request("DescribeStream", json!({ "StreamArn": arn }))).await?;
    Ok(json!({ "StreamArn": arn, "ShardId": described["StreamDescription"]["Shards"][0]["ShardId"] }))
}

/// Makes the table `bench`, and returns the ARN of its stream.
pub async fn create_table(client: &mut Client) -> Result<Value> {
    let table = json!({
        "TableName": "bench",
        "KeySchema": [{ "AttributeName": "id", "KeyType": "HASH" }],
        "AttributeDefinitions": [{ "AttributeName": "id", "AttributeType": "S" }],
        "BillingMode": "PAY_PER_REQUEST",
        "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES" },
    });
    Ok(client.json(request("CreateTable", table)).await?["TableDescription"]["LatestStreamArn"].take())
}

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    let kinds = report.available(&[Kind::Tailrace, Kind::Dynoxide]);
    for _ in 0..plan.rounds {
        for &kind in &kinds {
            let server = Server::start(kind, &[]).await?;
            let mut client = server.client().await?;
            create_table(&mut client).await?;

            let body = s2::record_body();
            let put = move |n| {
                let item = format!(r#"{{"id":{{"S":"item-{n}"}},"body":{{"S":"{body}"}}}}"#);
                Some(request("PutItem", format!(r#"{{"TableName":"bench","Item":{item}}}"#)))
            };
            let puts = Load::run(server.port, 16, plan.duration, put).await?;
            report.add("PutItem/s with a stream, 16 clients", kind, puts.rate());

            let mut shard = first_shard(&mut client, "bench").await?;
            shard["ShardIteratorType"] = "TRIM_HORIZON".into();
            let start = client.json(request("GetShardIterator", shard)).await?["ShardIterator"].take();
            let pages = read_back(&mut client, start.clone()).await?;
            ensure!(
                pages.iter().sum::<u64>() == puts.succeeded,
                "{kind} has {pages:?} of {}",
                puts.succeeded
            );
            ensure!(pages.first() == Some(&1000), "{kind} gave no page of 1,000");
            let gets = Load::run(server.port, 1, plan.duration, move |_| Some(get_records(&start))).await?;
            report.add("GetRecords/s of 1,000 records, 1 client", kind, gets.rate());
        }
    }
    Ok(())
}

fn get_records(iterator: &Value) -> Call {
    request("GetRecords", json!({ "ShardIterator": iterator, "Limit": 1000 }))
}

/// Checks every record from `iterator` on, and returns the length of each page.
async fn read_back(client: &mut Client, mut iterator: Value) -> Result<Vec<u64>> {
    let (body, mut pages) = (s2::record_body(), Vec::new());
    loop {
        let mut page = client.json(get_records(&iterator)).await?;
        iterator = page["NextShardIterator"].take();
        let records = page["Records"].as_array().context("a page has no Records")?;
        if records.is_empty() {
            return Ok(pages);
        }
        let is_whole = |record: &Value| record["dynamodb"]["NewImage"]["body"]["S"] == body;
        ensure!(records.iter().all(is_whole), "a record has changed");
        pages.push(records.len() as u64);
    }
}
