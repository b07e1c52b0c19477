//! Makes `docs/openapi.json` from the table of routes, and holds it against the server's real answers.
//!
//! It is compiled only for tests. `UPDATE_OPENAPI=1 cargo test -p tailrace-handler openapi` rewrites the file.

mod operations;
mod parameters;
mod schemas;

use serde_json::{Value, json};

use super::routes::{OVERVIEW, ROUTES};
use crate::app::testing::Native;
use crate::base::Settings;

fn document() -> Value {
    let mut paths = json!({});
    for route in &ROUTES {
        paths[format!("/v1{}", route.path)][route.method.to_lowercase()] = operations::describe(route);
    }
    paths[OVERVIEW.path]["get"] = operations::describe_overview();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Tailrace: the S2 API",
            "version": "1",
            "description": "Basins, streams and records. `s2.md` has the rules, and the layout of protobuf and frames.",
            "license": { "name": "Apache License 2.0", "identifier": "Apache-2.0" },
        },
        "servers": [{ "url": "http://127.0.0.1:3000" }],
        "security": [{ "access_token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "access_token": { "type": "http", "scheme": "bearer" } },
            "parameters": parameters::all(),
            "schemas": schemas::all(),
        },
    })
}

fn resolve<'a>(document: &'a Value, part: &'a Value) -> &'a Value {
    part["$ref"].as_str().map_or(part, |target| document.pointer(&target[1..]).expect(target))
}

/// Stricter than JSON Schema: an object may have no member that its schema does not name.
fn fits(document: &Value, schema: &Value, value: &Value) -> bool {
    let schema = resolve(document, schema);
    let list = |keyword: &str| schema[keyword].as_array();
    if let Some(choices) = list("oneOf") {
        return choices.iter().filter(|choice| fits(document, choice, value)).count() == 1;
    }
    match (schema["type"].as_str().unwrap_or("undocumented"), value) {
        ("object", Value::Object(members)) => {
            list("required").into_iter().flatten().all(|name| members.contains_key(name.as_str().unwrap()))
                && members.iter().all(|(name, member)| fits(document, &schema["properties"][name], member))
        }
        ("array", Value::Array(items)) => items.iter().all(|item| fits(document, &schema["items"], item)),
        ("string", Value::String(_)) => list("enum").is_none_or(|choices| choices.contains(value)),
        ("integer", Value::Number(number)) => number.is_u64(),
        ("boolean", Value::Bool(_)) | ("null", Value::Null) => true,
        _ => false,
    }
}

/// Sends an operation with the examples of its body and its parameters, and returns the status.
fn try_example(server: &Native, document: &Value, line: &str, query: &str) -> u16 {
    let (method, path) = line.split_once(' ').unwrap();
    let path = if path == OVERVIEW.path { path.into() } else { format!("/v1{path}") };
    let operation = &document["paths"][&path][method.to_lowercase()];
    let (mut uri, mut request) = (format!("{path}?{query}"), http::Request::builder().method(method));
    for parameter in operation["parameters"].as_array().unwrap().iter().map(|part| resolve(document, part)) {
        let (name, example) = (parameter["name"].as_str().unwrap(), &parameter["example"]);
        let text = example.as_str().map_or(example.to_string(), Into::into);
        match parameter["in"].as_str().unwrap() {
            _ if example.is_null() => {}
            "path" => uri = uri.replace(&format!("{{{name}}}"), &text),
            "query" => uri += &format!("&{name}={text}"),
            _ => request = request.header(name, text),
        }
    }
    let body = &operation["requestBody"]["content"]["application/json"];
    assert!(body.is_null() || fits(document, &body["schema"], &body["example"]), "the example of {line}");
    let request = request.header("authorization", "Bearer secret").header("content-type", "application/json");
    let answer = server.call(request.uri(uri).body(body["example"].to_string()).unwrap());

    let response =
        operation["responses"].get(answer.status().as_str()).unwrap_or(&operation["responses"]["default"]);
    let (schema, text) =
        (&response["content"]["application/json"]["schema"], String::from_utf8_lossy(answer.body()));
    let is_documented = if schema.is_null() {
        text.is_empty()
    } else {
        fits(document, schema, &serde_json::from_str(&text).unwrap())
    };
    assert!(is_documented, "{line} answered {} {text}", answer.status());
    answer.status().as_u16()
}

#[test]
fn the_file_is_what_the_code_makes() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, format!("{:#}\n", document())).unwrap();
    }
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(file == document(), "docs/openapi.json is out of date: run this test with UPDATE_OPENAPI=1");
}

#[test]
fn every_example_works_and_every_answer_fits_its_schema() {
    let settings = Settings::parse([("root_token", "secret"), ("sweep_on_request", "false")]).unwrap();
    let (server, document) = (Native { settings, ..Native::default() }, document());
    for (line, query, status) in [
        ("GET /streams", "", 404),
        ("POST /basins", "", 201),
        ("POST /streams/{stream}/records", "", 200),
        ("POST /streams/{stream}/records", "", 412),
        ("GET /streams/{stream}/records", "seq_num=0", 200),
        ("GET /streams/{stream}/records", "", 416),
        ("POST /streams", "", 201),
        ("GET /_tailrace/streams", "", 200),
        ("POST /access-tokens", "", 201),
    ] {
        assert_eq!(try_example(&server, &document, line, query), status, "{line}");
    }
    let others = ROUTES.iter().filter(|route| route.method != "POST" && !route.path.ends_with("/records"));
    let (deletions, others): (Vec<_>, Vec<_>) = others.partition(|route| route.method == "DELETE");
    for route in others.iter().chain(&deletions) {
        let line = format!("{} {}", route.method, route.path);
        assert_eq!(try_example(&server, &document, &line, "") / 100, 2, "{line}");
    }
}
