//! ListStreams.

use serde_json::{Value, json};
use tailrace_tests::Server;

use super::source::*;

async fn list(server: &Server, body: Value) -> (Vec<String>, Option<String>) {
    let page = server.dynamodb("ListStreams", body).await.expect(200);
    let arns = page["Streams"].as_array().unwrap().iter().map(|stream| text(&stream["StreamArn"]));
    (arns.collect(), page.get("LastEvaluatedStreamArn").map(text))
}

#[tokio::test]
async fn pages_of_any_size_list_every_stream_once_and_a_full_page_has_a_cursor() {
    let server = Server::start();
    let old = Source::create(&server, Kind::Table, "orders").await;
    server.dynamodb("DeleteTable", json!({ "TableName": "orders" })).await.expect(200);
    let mut all = vec![Source::create(&server, Kind::Table, "orders").await.arn, old.arn];
    for (kind, name) in [(Kind::Table, "users"), (Kind::S2, "a/b"), (Kind::S2, "a0"), (Kind::S2, "c")] {
        all.push(Source::create(&server, kind, name).await.arn);
    }
    // This one is not offered, and sorts among those that are.
    server.s2("POST", "/streams", BASIN, json!({ "stream": "b".repeat(300) })).await.expect(201);

    for limit in 1..=7 {
        let mut cursor = None;
        for wanted in all.chunks(limit).chain(all.len().is_multiple_of(limit).then_some(&[][..])) {
            let (arns, next) =
                list(&server, json!({ "Limit": limit, "ExclusiveStartStreamArn": cursor })).await;
            assert_eq!((&arns[..], next.as_ref()), (wanted, wanted.get(limit - 1)), "limit {limit}");
            cursor = next;
        }
    }
    for (body, wanted) in [
        (json!({ "TableName": "orders" }), &all[..2]),
        (json!({ "TableName": "orders", "ExclusiveStartStreamArn": all[0] }), &all[1..2]),
        (json!({ "TableName": "order" }), &[]),
        (json!({ "TableName": "s2.my-basin.c", "ExclusiveStartStreamArn": all[5] }), &[]),
        (json!({ "ExclusiveStartStreamArn": all[0].replace("us-east-1:0", "other:1") }), &all[1..]),
        (json!({ "ExclusiveStartStreamArn": all[0].replace("orders", "things") }), &all[2..]),
    ] {
        assert_eq!(list(&server, body.clone()).await, (wanted.to_vec(), None), "{body}");
    }
}

#[tokio::test]
async fn a_bad_request_is_refused_in_this_operations_own_words() {
    let Source { server, arn, .. } = Source::new(Kind::Table).await;
    let table_arn = arn.split_once("/stream/").unwrap().0;
    for (body, wanted) in [
        (
            json!({ "Limit": 0, "ExclusiveStartStreamArn": table_arn }),
            broken("limit", "have value greater than or equal to 1"),
        ),
        (
            json!({ "Limit": 101 }),
            bad_parameter("Limit cannot be greater than the maximum allowed size: 100"),
        ),
        (
            json!({ "ExclusiveStartStreamArn": "short" }),
            broken("exclusiveStartStreamArn", "have length greater than or equal to 37"),
        ),
        (json!({ "ExclusiveStartStreamArn": table_arn }), invalid("Invalid StreamArn")),
        (json!({ "ExclusiveStartStreamArn": format!("{arn}/") }), invalid("Invalid StreamArn")),
        (
            json!({ "TableName": "other", "ExclusiveStartStreamArn": arn }),
            bad_parameter(&format!("ExclusiveStartStreamArn provided is invalid: {arn}")),
        ),
        (json!({ "TableName": "ab" }), broken("tableName", "have length greater than or equal to 3")),
        (
            json!({ "TableName": "a b" }),
            broken("tableName", "satisfy regular expression pattern: [a-zA-Z0-9_.-]+"),
        ),
    ] {
        assert_eq!(refusal(&server.dynamodb("ListStreams", &body).await), wanted, "{body}");
    }
}
