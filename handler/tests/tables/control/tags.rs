//! Tags, and the ARNs that name what they are on.

use serde_json::{Value, json};

use crate::client::*;

fn tag(key: &str, value: &str) -> Value {
    json!({"Key": key, "Value": value})
}

fn listed(server: &Server, arn: &str) -> Value {
    server.ok("ListTagsOfResource", json!({"ResourceArn": arn}))["Tags"].take()
}

#[test]
fn tags_are_added_replaced_and_removed() {
    let server = Server::with_table("pk:S", json!({"Tags": [tag("a", "1"), tag("b", "2")]}));
    let signs = tag("ключ\u{a0}表", "a+b-c=d.e_f:g/h@i 1");
    server.ok("TagResource", json!({"ResourceArn": ARN, "Tags": [tag("b", ""), signs]}));
    server.ok("UntagResource", json!({"ResourceArn": ARN, "TagKeys": ["a", "absent"]}));
    let many: Value = (0..49).map(|key| tag(&key.to_string(), "")).collect();
    server.refuses("TagResource", json!({"ResourceArn": ARN, "Tags": many}), "exceed the current limit");
    assert_eq!(listed(&server, ARN), json!([tag("b", ""), signs]));
}

#[test]
fn a_tag_that_the_service_forbids_is_refused_with_the_rest_of_its_request() {
    let server = Server::simple();
    let large = (0..40).map(|key| tag(&key.to_string(), &"v".repeat(256))).collect();
    let mut cases = vec![
        (vec![tag("", "v")], "The Tag Key provided is invalid, Key: ".to_owned()),
        (vec![tag(&"k".repeat(129), "v")], "The Tag Key provided is invalid, Key: kkk".into()),
        (vec![tag("k", &"v".repeat(257))], "The Tag Value provided is invalid, Value: vvv".into()),
        (vec![json!({"Key": "k"})], "The Tag Value provided is invalid, Value: null".into()),
        (vec![tag("aws:k", "v")], "Tag Key cannot be prefixed with aws:, Key: aws:k".into()),
        (vec![tag("good", "again")], "Duplicate Tag Key found good".into()),
        (large, "Tag set size 10314 bytes is above max size limit".into()),
    ];
    for sign in "#%,'\"()[]{}&*;?|\\<>~!$\n\t🔑".chars() {
        cases.push((vec![tag(&format!("a{sign}"), "v")], format!("provided is invalid, Key: a{sign}")));
        cases.push((vec![tag("k", &format!("a{sign}"))], format!("provided is invalid, Value: a{sign}")));
    }
    for (mut tags, expected) in cases {
        tags.insert(0, tag("good", ""));
        server.refuses("TagResource", json!({"ResourceArn": ARN, "Tags": tags}), &expected);
        server.refuses(
            "CreateTable",
            definition("pk:S", json!({"TableName": "new", "Tags": tags})),
            &expected,
        );
    }
    server.refuses("TagResource", json!({"ResourceArn": ARN, "Tags": []}), "Atleast one Tag needs");
    for (keys, expected) in [
        (json!([]), "Atleast one Tag Key needs"),
        (json!(["a,b"]), "The Tag Key provided is invalid, Key: a,b"),
        (json!(vec!["k"; 51]), "exceed the current limit"),
    ] {
        server.refuses("UntagResource", json!({"ResourceArn": ARN, "TagKeys": keys}), expected);
    }
    assert_eq!(listed(&server, ARN), json!([]));
}

#[test]
fn an_arn_must_name_a_table_or_a_stream_that_is_here() {
    let server = Server::with_table("pk:S", json!({"Tags": [tag("a", "1")]}));
    for (arn, expected) in [
        (TABLE.to_owned(), "ARNs must start with 'arn:': things"),
        (format!("{ARN}2"), "ResourceNotFoundException"),
        (format!("{ARN}/index/global"), "only table or stream is accepted"),
        (format!("{ARN}/backup/1"), "Provided Arn is not a DynamoDB resource arn"),
        (
            format!("{ARN}/stream/2000-01-01T00:00:00.000"),
            "Exception: Requested resource not found: Stream: 2000",
        ),
        (ARN.replace("dynamodb", "kinesis"), "Provided Arn is not a DynamoDB resource arn"),
        (ARN.replace("aws", "aws-cn"), "Invalid TableArn"),
        (ARN.replace("000000000000", "111111111111"), "AccessDeniedException"),
    ] {
        for operation in ["ListTagsOfResource", "GetResourcePolicy"] {
            server.refuses(operation, json!({"ResourceArn": arn}), expected);
        }
    }
    let stream = server.describe()["LatestStreamArn"].take();
    assert_eq!(listed(&server, stream.as_str().unwrap()), json!([]));
    let on_stream = json!({"ResourceArn": stream, "Tags": [tag("b", "2")], "TagKeys": ["a"]});
    for operation in ["TagResource", "UntagResource"] {
        server.refuses(operation, on_stream.clone(), "Tailrace does not support tags on streams");
    }
}
