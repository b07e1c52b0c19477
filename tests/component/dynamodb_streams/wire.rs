//! What all requests share: targets, headers, the shape of errors, and faults that outrank a signature.

use serde_json::json;
use tailrace_tests::Server;

use super::source::*;

const LIST: &str = "DynamoDBStreams_20120810.ListStreams";

#[tokio::test]
async fn successes_and_errors_carry_a_checksum_and_a_request_id() {
    let server = Server::start();
    let (success, error) =
        (server.dynamodb("ListStreams", "{}").await, server.dynamodb("ListStreams", "{").await);
    // The checksums are zlib's.
    for (answer, status, body, checksum) in [
        (&success, 200, r#"{"Streams":[]}"#, "1490112021"),
        (&error, 400, r#"{"__type":"com.amazon.coral.service#SerializationException"}"#, "3948637019"),
    ] {
        assert_eq!((answer.status, answer.text()), (status, body));
        assert_eq!(answer.headers["x-amz-crc32"], checksum);
        assert_eq!(answer.headers["content-type"], "application/x-amz-json-1.0");
    }
    assert_ne!(success.headers["x-amzn-requestid"], error.headers["x-amzn-requestid"]);
}

#[tokio::test]
async fn each_class_of_error_has_its_namespace() {
    let source = Source::new(Kind::Table).await;
    let iterator = source.iterator("LATEST", "").await;
    source.server.advance_clock(HOUR_MS);
    let unknown = json!({ "StreamArn": source.arn.replace("orders", "absent") });
    for (answer, wanted) in [
        (source.get_records("", None).await, "com.amazon.coral.validate#ValidationException"),
        (
            source.get_records(&iterator, None).await,
            "com.amazonaws.dynamodb.streams.v20120810#ExpiredIteratorException",
        ),
        (
            source.server.dynamodb("DescribeStream", unknown).await,
            "com.amazonaws.dynamodb.v20120810#ResourceNotFoundException",
        ),
    ] {
        assert_eq!(answer.expect(400)["__type"], wanted);
    }
}

#[tokio::test]
async fn a_bad_body_or_target_is_reported_even_if_the_request_is_unsigned() {
    let server = Server::builder().setting("root_token", "secret").start();
    for (target, body, wanted) in [
        (LIST, "not JSON", "SerializationException"),
        ("DynamoDBStreams_20120810.PutItem", "{}", "UnknownOperationException"),
        ("DynamoDB_20120810.ListStreams", "{}", "UnknownOperationException"),
        ("", "{}", "UnknownOperationException"),
        (LIST, "{}", "MissingAuthenticationTokenException: Request is missing Authentication Token"),
    ] {
        assert_eq!(
            refusal(&server.send("POST", "/", &[("x-amz-target", target)], body).await),
            wanted,
            "{target}"
        );
    }
}

#[tokio::test]
async fn a_body_that_is_not_one_json_object_is_a_serialization_error() {
    let server = Server::start();
    for body in ["", "null", "[]", "5", "{} {}", &"[".repeat(100_000), &r#"{"a":"#.repeat(100_000)] {
        for operation in ["ListStreams", "DescribeStream", "GetShardIterator", "GetRecords"] {
            assert_eq!(refusal(&server.dynamodb(operation, body).await), "SerializationException");
        }
    }
}
