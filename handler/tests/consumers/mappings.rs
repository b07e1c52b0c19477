//! The Lambda API.

use serde_json::{Value, json};

use crate::client::{MAPPINGS, Server, class};

#[test]
fn a_mapping_is_described_changed_and_deleted() {
    let server = Server::new();
    server.create_s2_stream("failed");
    let (status, made) = server.http("POST", &format!("{MAPPINGS}/"), server.mapping(json!({})));
    let uuid = made["UUID"].as_str().unwrap();
    let expected = json!({
        "UUID": uuid,
        "EventSourceMappingArn": format!("arn:aws:lambda:us-east-1:000000000000:event-source-mapping:{uuid}"),
        "EventSourceArn": server.arn,
        "FunctionArn": "arn:aws:lambda:us-east-1:000000000000:function:f",
        "StartingPosition": "TRIM_HORIZON",
        "BatchSize": 100,
        "MaximumBatchingWindowInSeconds": 0,
        "ParallelizationFactor": 1,
        "FunctionResponseTypes": [],
        "BisectBatchOnFunctionError": false,
        "MaximumRetryAttempts": -1,
        "MaximumRecordAgeInSeconds": -1,
        "DestinationConfig": {"OnFailure": {}},
        "TumblingWindowInSeconds": 0,
        "State": "Enabled",
        "StateTransitionReason": "User action",
        "LastModified": server.now_secs(),
        "LastProcessingResult": "No records processed",
    });
    assert_eq!((status, &made), (202, &expected));
    let path = format!("{MAPPINGS}/{uuid}");
    let changes = json!({
        "BatchSize": 7,
        "MaximumBatchingWindowInSeconds": 2,
        "ParallelizationFactor": 3,
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "BisectBatchOnFunctionError": true,
        "MaximumRetryAttempts": 0,
        "MaximumRecordAgeInSeconds": 60,
        "DestinationConfig": {"OnFailure": {"Destination": "s2://my-basin/failed"}},
        "FilterCriteria": {"Filters": [{"Pattern": r#"{"eventName": ["INSERT"]}"#}]},
    });
    assert_eq!(server.http("PUT", &path, changes.clone()).0, 202);
    assert_eq!(server.http("PUT", &path, json!({"Enabled": false})).1["State"], "Disabled");
    let changed = server.http("GET", &path, Value::Null).1;
    let mut undo = json!({"Enabled": true, "KMSKeyArn": "", "MetricsConfig": {"Metrics": []}, "TumblingWindowInSeconds": 0});
    for (name, value) in changes.as_object().unwrap() {
        assert_eq!(changed[name], *value);
        undo[name] = expected.get(name).cloned().unwrap_or(json!({}));
    }
    assert_eq!(server.http("PUT", &path, undo), (202, expected));
    assert_eq!(server.http("DELETE", &path, Value::Null).1["State"], "Deleting");
    for method in ["GET", "PUT", "DELETE"] {
        let (status, error) = server.http(method, &path, json!({}));
        assert_eq!((status, class(&error)), (404, "ResourceNotFoundException"));
    }
}

#[test]
fn a_faulty_mapping_is_refused_with_its_fault() {
    let server = Server::new();
    let own_source = server.create_s2_stream("own");
    let sending_to = |text: &Value| json!({"OnFailure": {"Destination": text}});
    for (members, fault) in [
        (json!({"BatchSize": 0}), "'batchSize' failed"),
        (json!({"BatchSize": "1"}), "invalid type"),
        (json!({"ParallelizationFactor": 11}), "'parallelizationFactor' failed"),
        (json!({"MaximumRecordAgeInSeconds": 59}), "at least 60"),
        (json!({"FunctionResponseTypes": ["Other"]}), "enum value set"),
        (json!({"FunctionName": null}), "FunctionName is required"),
        (json!({"FunctionName": "../../other"}), "FunctionName is not"),
        (json!({"StartingPosition": null}), "'startingPosition' failed"),
        (json!({"StartingPosition": "AT_TIMESTAMP"}), "must be given"),
        (json!({"StartingPositionTimestamp": 1}), "only with it"),
        (json!({"StartingPosition": "AT_TIMESTAMP", "StartingPositionTimestamp": 1e12}), "future"),
        (
            json!({"StartingPosition": "AT_TIMESTAMP", "StartingPositionTimestamp": "noon"}),
            "number of seconds",
        ),
        (
            json!({"EventSourceArn": "arn:aws:sqs:us-east-1:000000000000:queue"}),
            "only the ARN of one of its own streams",
        ),
        (json!({"EventSourceArn": server.arn.replace("things", "absent")}), "Stream not found"),
        (json!({"FilterCriteria": {"Filters": [{"Pattern": "{"}]}}), "Invalid filter pattern definition"),
        (json!({"TumblingWindowInSeconds": 5}), "does not support TumblingWindowInSeconds"),
        (json!({"ScalingConfig": {"MaximumConcurrency": 2}}), "does not support ScalingConfig"),
        (json!({"DestinationConfig": {"OnSuccess": {"Destination": "a"}}}), "does not support OnSuccess"),
        (
            json!({"DestinationConfig": sending_to(&"arn:aws:sqs:us-east-1:000000000000:q".into())}),
            "only an S2 stream",
        ),
        (json!({"DestinationConfig": sending_to(&"s2://my-basin/absent".into())}), "must exist"),
        (json!({"DestinationConfig": sending_to(&own_source), "EventSourceArn": own_source}), "own source"),
        (json!({"Tags": {"aws:a": ""}}), "not allowed"),
    ] {
        let (status, error) = server.http("POST", MAPPINGS, server.mapping(members.clone()));
        assert!(
            status == 400 && error["message"].as_str().unwrap().contains(fault),
            "{members}: {status} {error}"
        );
    }
    assert_eq!(server.http("GET", MAPPINGS, Value::Null).1, json!({"EventSourceMappings": []}));

    let (first, second) = (server.map(json!({})), server.map(json!({"FunctionName": "g"})));
    let (status, twin) = server.http("POST", MAPPINGS, server.mapping(json!({})));
    assert!(status == 409 && twin["message"].as_str().unwrap().ends_with(&first));
    assert_eq!(server.http("PUT", &format!("{MAPPINGS}/{second}"), json!({"FunctionName": "f"})).0, 409);
    assert_eq!(
        server.http("PUT", &format!("{MAPPINGS}/{second}"), json!({"StartingPosition": "LATEST"})).0,
        400
    );
    assert_eq!(
        class(&server.http("GET", "/2015-03-31/functions", Value::Null).1),
        "UnknownOperationException"
    );
}

#[test]
fn without_an_endpoint_the_refusal_names_the_setting() {
    for endpoint in ["", "http://none.invalid"] {
        let server = Server::with(&[("lambda_endpoint", endpoint)]);
        let (_, error) = server.http("POST", MAPPINGS, server.mapping(json!({})));
        assert!(error["message"].as_str().unwrap().contains("--lambda-endpoint"), "{error}");
    }
}

#[test]
fn the_list_pages_and_narrows() {
    let server = Server::new();
    let other_arn = server.create("others");
    let mut all = ["f", "g", "h"].map(|name| server.map(json!({"FunctionName": name}))).to_vec();
    all.push(server.map(json!({"EventSourceArn": other_arn})));
    let list = |query: String| {
        let (_, page) = server.http("GET", &format!("{MAPPINGS}?{query}"), Value::Null);
        let mappings = page["EventSourceMappings"].as_array().unwrap().iter();
        (
            Vec::from_iter(mappings.map(|mapping| mapping["UUID"].as_str().unwrap().to_owned())),
            page["NextMarker"].clone(),
        )
    };
    assert_eq!(list("FunctionName=g".into()).0, all[1..2]);
    assert_eq!(list(format!("FunctionName=f&EventSourceArn={other_arn}")).0, all[3..]);
    all.sort();
    assert_eq!(list("MaxItems=3".into()), (all[..3].to_vec(), all[2].clone().into()));
    assert_eq!(list(format!("MaxItems=3&Marker={}", all[2])), (all[3..].to_vec(), Value::Null));
}

#[test]
fn tags_are_kept() {
    let server = Server::new();
    let uuid = server.map(json!({"Tags": {"a": "1", "b": "2"}}));
    let path = format!(
        "/2017-03-31/tags/arn%3Aaws%3Alambda%3Aus-east-1%3A000000000000%3Aevent-source-mapping%3A{uuid}"
    );
    assert_eq!(server.http("POST", &path, json!({"Tags": {"b": "3", "c d": ""}})).0, 204);
    assert_eq!(server.http("DELETE", &format!("{path}?tagKeys=a&tagKeys=c%20d"), Value::Null).0, 204);
    assert_eq!(server.http("GET", &path, Value::Null).1, json!({"Tags": {"b": "3"}}));
}
