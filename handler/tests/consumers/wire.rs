//! The caller's region, and compressed bodies.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder, ZlibEncoder};
use handler::limits::DYNAMODB_BODY_BYTES;
use serde_json::{Value, json};

use crate::client::{Server, TABLE, class};

fn send(
    server: &Server,
    target: &str,
    header: (&str, &str),
    body: impl AsRef<[u8]>,
) -> http::Response<Vec<u8>> {
    server.native.call(
        http::Request::post("/")
            .header("x-amz-target", target)
            .header(header.0, header.1)
            .body(body)
            .unwrap(),
    )
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn arns_and_records_carry_the_region_that_the_caller_signed_for() {
    let server = Server::new();
    server.write(0..1);
    let call = |region: &str, target: &str, body: Value| {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential=a/20261023/{region}/dynamodb/aws4_request, Signature=0");
        serde_json::from_slice::<Value>(
            send(&server, target, ("authorization", &signature), body.to_string()).body(),
        )
        .unwrap()
    };
    let describe =
        |region, name: &Value| call(region, "DynamoDB_20120810.DescribeTable", json!({"TableName": name}));
    let table = describe("eu-west-2", &TABLE.into())["Table"].take();
    assert_eq!(table["LatestStreamArn"], server.arn.replace("us-east-1", "eu-west-2"));
    assert_eq!(describe("eu-west-2", &table["TableArn"])["Table"], table);
    assert_eq!(class(&describe("eu-west-1", &table["TableArn"])), "ResourceNotFoundException");
    assert_eq!(describe("a\"b", &TABLE.into())["Table"]["LatestStreamArn"], server.arn);
    // The second is the ARN that every caller got from the first release.
    for arn in [table["LatestStreamArn"].as_str().unwrap(), &server.arn] {
        let start = json!({"StreamArn": arn, "ShardId": server.shards()[0]["ShardId"], "ShardIteratorType": "TRIM_HORIZON"});
        let iterator = call("eu-west-2", "DynamoDBStreams_20120810.GetShardIterator", start);
        assert_eq!(
            call("eu-west-2", "DynamoDBStreams_20120810.GetRecords", iterator)["Records"][0]["awsRegion"],
            "eu-west-2"
        );
    }
}

#[test]
fn a_compressed_request_is_read_within_the_limit_of_a_plain_one() {
    let server = Server::new();
    let gzip = |body: &[u8]| all(GzEncoder::new(body, Compression::fast()));
    let too_large = vec![b' '; DYNAMODB_BODY_BYTES + 1];
    for (encoding, body, status) in [
        ("gzip", gzip(b"{}"), 200),
        ("GZIP", gzip(b"{}"), 200),
        ("deflate", all(ZlibEncoder::new(&b"{}"[..], Compression::fast())), 200),
        ("identity", b"{}".to_vec(), 200),
        ("gzip", b"{}".to_vec(), 400),
        ("gzip", gzip(b"{}")[..12].to_vec(), 400),
        ("br", b"{}".to_vec(), 400),
        ("gzip", gzip(&too_large), 413),
        ("identity", too_large, 413),
    ] {
        let response = send(&server, "DynamoDB_20120810.ListTables", ("content-encoding", encoding), body);
        assert_eq!(response.status(), status, "{encoding}: {}", String::from_utf8_lossy(response.body()));
    }
}

#[test]
fn a_large_answer_is_compressed_if_asked_for_and_its_checksum_is_of_what_is_sent() {
    let server = Server::new();
    let scan = |accepted| {
        send(
            &server,
            "DynamoDB_20120810.Scan",
            ("accept-encoding", accepted),
            json!({"TableName": TABLE}).to_string(),
        )
    };
    assert!(!scan("gzip").headers().contains_key("content-encoding"));
    server.ok(
        "PutItem",
        json!({"TableName": TABLE, "Item": {"k": {"S": "a"}, "text": {"S": "x".repeat(20_000)}}}),
    );
    let (plain, packed) = (scan("identity, gzip;q=0"), scan("deflate, gzip;q=0.5"));
    assert_eq!(packed.headers()["content-encoding"], "gzip");
    assert_eq!(all(GzDecoder::new(&packed.body()[..])), *plain.body());
    assert_eq!(packed.headers()["x-amz-crc32"], crc32fast::hash(packed.body()).to_string());
}
