//! A PartiQL statement, sent to each of the three operations. A refused one must change nothing.

#![no_main]

use serde_json::json;
use tailrace_fuzz::Server;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parameters = json!([{ "S": "a" }, { "N": "1" }, { "B": "AA==" }, { "SS": ["a"] }, { "L": [] }]);
    let one = json!({ "Statement": text, "Parameters": parameters, "Limit": 2 });
    let server = Server::start();
    let scan = || server.dynamodb("Scan", json!({ "TableName": "items" }).to_string()).unwrap();
    for (operation, mut body) in [
        ("ExecuteStatement", one.clone()),
        ("BatchExecuteStatement", json!({ "Statements": [one] })),
        ("ExecuteTransaction", json!({ "TransactStatements": [one] })),
    ] {
        let before = scan();
        match server.dynamodb(operation, body.to_string()) {
            // A token must be good for the request that it came from.
            Ok(mut answer) if answer["NextToken"].is_string() => {
                body["NextToken"] = answer["NextToken"].take();
                server.dynamodb(operation, body.to_string()).unwrap();
            }
            Ok(answer) if answer["Responses"][0]["Error"].is_null() => {}
            _ => assert_eq!(scan(), before),
        }
    }
});
