//! The change records that writes leave, and the life of a table's stream.

use serde_json::{Value, json};

use crate::client::*;

fn stream(view_type: Option<&str>) -> Value {
    json!({"StreamSpecification": {"StreamEnabled": view_type.is_some(), "StreamViewType": view_type}})
}

#[test]
fn the_view_type_picks_the_images_and_size_bytes_counts_them() {
    let (key, named) = (json!({"id": "Fred"}), json!({"id": "Fred", "name": "Fred"}));
    for (view_type, shows_old, shows_new, sizes) in [
        ("KEYS_ONLY", false, false, [6, 6, 6]),
        ("NEW_IMAGE", false, true, [12, 20, 6]),
        ("OLD_IMAGE", true, false, [6, 12, 20]),
        ("NEW_AND_OLD_IMAGES", true, true, [12, 26, 20]),
    ] {
        let server = Server::with_table("id:S", stream(Some(view_type)));
        server.put(key.clone());
        server.put(named.clone());
        server.ok("DeleteItem", json!({"Key": key}));
        assert_eq!(server.events(), json!(["INSERT", "MODIFY", "REMOVE"]));

        let images = [(None, Some(&key)), (Some(&key), Some(&named)), (Some(&named), None)];
        for ((record, (old, new)), size_bytes) in server.records().iter().zip(images).zip(sizes) {
            let mut expected = json!({
                "ApproximateCreationDateTime": NOW_SECS,
                "Keys": key,
                "OldImage": old.filter(|_| shows_old),
                "NewImage": new.filter(|_| shows_new),
                "SequenceNumber": record["dynamodb"]["SequenceNumber"],
                "SizeBytes": size_bytes,
                "StreamViewType": view_type,
            });
            expected.as_object_mut().unwrap().retain(|_, member| !member.is_null());
            assert_eq!((&record["dynamodb"], record.get("userIdentity")), (&expected, None));
        }
    }
}

#[test]
fn a_write_that_changes_nothing_leaves_no_record() {
    let server = Server::with_table("pk:S", stream(Some("KEYS_ONLY")));
    server.put(json!({"pk": "a", "n": 1, "ns": {"NS": ["1", "2"]}, "m": {"x": 1, "y": 2}}));
    let respelled = r#"{"TableName": "things", "Item": {"m": {"M": {"y": {"N": "2"}, "x": {"N": "1"}}},
        "ns": {"NS": ["2.0", "1"]}, "n": {"N": "10E-1"}, "pk": {"S": "\u0061"}}}"#;
    send(&server.0.env(), "PutItem", respelled).unwrap();
    for expression in ["SET n = :1", "ADD n :0", "ADD ns :had", "DELETE ns :lacked", "REMOVE absent"] {
        let values = json!({":0": 0, ":1": 1, ":had": {"NS": ["1"]}, ":lacked": {"NS": ["3"]}});
        server.ok("UpdateItem", using(&values, json!({"Key": {"pk": "a"}, "UpdateExpression": expression})));
    }
    server.ok("DeleteItem", json!({"Key": {"pk": "absent"}}));
    assert_eq!(server.events(), json!(["INSERT"]));
}

#[test]
fn a_partition_keeps_to_one_shard_and_every_shard_is_used() {
    let server = Server::with_shards(4);
    server.ok("CreateTable", definition("pk:N sk:N", json!({})));
    (0..120).for_each(|count| server.put(json!({"pk": count % 40, "sk": count / 40})));
    let shards = server.shards(&server.describe()["LatestStreamArn"]);
    assert_eq!((shards.len(), shards.concat().len()), (4, 120));
    for records in shards {
        let keys = pluck(pluck(&records, "dynamodb").as_array().unwrap(), "Keys");
        let partitions = &keys.as_array().unwrap()[..records.len() / 3];
        let expected =
            (0..3).flat_map(|sk| partitions.iter().map(move |key| json!({"pk": key["pk"], "sk": sk})));
        assert!(!partitions.is_empty());
        assert_eq!(keys, expected.collect::<Value>());
    }
}

#[test]
fn each_enabling_is_a_new_stream_and_closed_ones_stay_for_a_day() {
    let server = Server::with_table("pk:S", stream(None));
    assert_eq!(server.describe().get("LatestStreamArn"), None);
    server.refuses("UpdateTable", stream(None), "Table has no stream to disable: TableName: things");
    let switch = |view_type| server.ok("UpdateTable", stream(view_type))["TableDescription"].take();

    let first = switch(Some("KEYS_ONLY"))["LatestStreamArn"].take();
    server.put(json!({"pk": "first"}));
    let disabled = switch(None);
    assert_eq!((&disabled["LatestStreamArn"], disabled.get("StreamSpecification")), (&first, None));
    server.put(json!({"pk": "unrecorded"}));
    let second = switch(Some("NEW_IMAGE"))["LatestStreamArn"].take();
    server.put(json!({"pk": "second"}));
    server.ok("DeleteTable", json!({}));
    server.pass(DAY_MS - 1);

    for (arn, key) in [(&first, "first"), (&second, "second")] {
        let described = server.ok("DescribeStream", json!({"StreamArn": arn}))["StreamDescription"].take();
        let [record] = &server.shards(arn).concat()[..] else { panic!("{key} has not one record") };
        assert_eq!(record["dynamodb"]["Keys"]["pk"], key);
        assert_eq!(described["StreamStatus"], "DISABLED");
        let range = &described["Shards"][0]["SequenceNumberRange"];
        assert_eq!(range["EndingSequenceNumber"], record["dynamodb"]["SequenceNumber"]);
    }
    server.pass(1);
    assert_eq!(server.ok("ListStreams", json!({})), json!({"Streams": []}));
}
