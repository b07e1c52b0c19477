//! What each route takes and gives.

use serde_json::{Value, json};

use super::parameters::{self, BASIN_IN_QUERY};
use super::schemas::{array, named};
use crate::api::s2::access::Op;
use crate::api::s2::control::metrics;
use crate::api::s2::routes::{OVERVIEW, Route};
use crate::api::s2::wire::frame;
use crate::catalog::streams::proto;

struct Operation(Value);

pub fn describe(route: &Route) -> Value {
    let (is_ensure, name) = (route.method == "PUT" && route.op != Op::SetDefaultLocation, route.op.name());
    let id = if is_ensure { name.replace("create", "ensure") } else { name.into() };
    let problem = json!({ "description": "An error.", "content": { "application/json": { "schema": named("Error") } } });
    let operation =
        Operation(json!({ "operationId": id, "parameters": [], "responses": { "default": problem } }));
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let basin = route.path.starts_with("/streams").then_some("s2-basin");
    details(operation.takes(&Vec::from_iter(in_path.chain(basin))), route.op, is_ensure).0
}

pub fn describe_overview() -> Value {
    let mut operation = Operation(describe(&OVERVIEW))
        .does("List streams with their tails and sizes. This route is Tailrace's own")
        .takes(&["s2-basin"])
        .gives(200, "A page.", named("StreamSummaryPage"));
    operation.0["operationId"] = "summarize-streams".into();
    operation.0
}

fn details(operation: Operation, op: Op, is_ensure: bool) -> Operation {
    const PAGE: &[&str] = &["prefix", "start_after", "limit"];
    const RECORDS: &[&str] = &["s2-stream-config", "s2-format", "s2-encryption-key"];
    let (hour, auto) =
        (json!({ "retention_policy": { "age": 3600 } }), json!({ "create_stream_on_append": true }));
    match op {
        Op::Append => operation
            .does("Append a batch, or open a session of them")
            .takes(RECORDS)
            .body(
                "AppendInput",
                json!({ "records": [{ "headers": [["k", "v"]], "body": "hello" }], "match_seq_num": 0 }),
            )
            .gives(200, "The batch is durable.", named("AppendAck"))
            .gives(412, "A condition does not hold.", named("ConditionFailed"))
            .also("/requestBody", &[proto::CONTENT_TYPE, frame::CONTENT_TYPE])
            .also("/responses/200", &[proto::CONTENT_TYPE, frame::CONTENT_TYPE]),
        Op::Read => operation
            .does("Read a batch, or follow the stream")
            .takes(RECORDS)
            .takes(&["seq_num", "timestamp", "tail_offset", "clamp", "count", "bytes", "until", "wait"])
            .takes(&["last-event-id", BASIN_IN_QUERY, "access_token"])
            .gives(200, "The records.", named("ReadBatch"))
            .gives(416, "The start is beyond the tail, or at it and the read may not wait.", named("Tail"))
            .also("/responses/200", &[proto::CONTENT_TYPE, "text/event-stream", frame::CONTENT_TYPE]),
        Op::CheckTail => operation.does("Check the tail").gives(200, "The tail.", named("Tail")),

        Op::ListStreams => {
            operation.does("List streams").takes(PAGE).gives(200, "A page.", named("StreamPage"))
        }
        Op::CreateStream if is_ensure => operation
            .does("Create a stream, or replace its config")
            .body("StreamConfig", hour)
            .ensures("StreamInfo"),
        Op::CreateStream => operation
            .does("Create a stream")
            .body("CreateStream", json!({ "stream": "orders", "config": hour }))
            .creates("StreamInfo"),
        Op::GetStreamConfig => {
            operation.does("Get a stream's config").gives(200, "Every leaf is set.", named("StreamConfig"))
        }
        Op::ReconfigureStream => operation
            .does(
                "Change a stream's config: an absent member stays, and a null one takes the basin's default",
            )
            .body("StreamPatch", json!({ "retention_policy": { "infinite": {} }, "timestamping": null }))
            .gives(200, "The new config.", named("StreamConfig")),
        Op::DeleteStream => operation.does("Delete a stream").gives(202, "It is marked.", Value::Null),

        Op::ListBasins => operation.does("List basins").takes(PAGE).gives(200, "A page.", named("BasinPage")),
        Op::CreateBasin if is_ensure => operation
            .does("Create a basin, or replace its config")
            .body("EnsureBasin", json!({ "config": auto }))
            .ensures("BasinInfo"),
        Op::CreateBasin => operation
            .does("Create a basin")
            .body("CreateBasin", json!({ "basin": "my-basin", "config": auto }))
            .creates("BasinInfo"),
        Op::GetBasinConfig => operation.does("Get a basin's config").gives(
            200,
            "What was not set is null.",
            named("BasinConfig"),
        ),
        Op::ReconfigureBasin => operation
            .does("Change a basin's config: an absent member stays, and a null one is unset")
            .body("BasinPatch", json!({ "default_stream_config": hour }))
            .gives(200, "The new config.", named("BasinConfig")),
        Op::DeleteBasin => {
            operation.does("Delete a basin and its streams").gives(202, "It is marked.", Value::Null)
        }

        Op::ListAccessTokens => {
            operation.does("List access tokens").takes(PAGE).gives(200, "A page.", named("AccessTokenPage"))
        }
        Op::IssueAccessToken => {
            let scope =
                json!({ "basins": { "exact": "my-basin" }, "streams": { "prefix": "" }, "ops": ["read"] });
            operation
                .does("Issue an access token")
                .body("IssueAccessToken", json!({ "id": "reader", "scope": scope }))
                .gives(201, "The secret, which is shown only here.", named("AccessToken"))
        }
        Op::RevokeAccessToken => {
            operation.does("Revoke an access token").gives(204, "It is revoked.", Value::Null)
        }

        Op::AccountMetrics => operation.does("Get the server's metrics").measures(metrics::ACCOUNT_SETS),
        Op::BasinMetrics => operation.does("Get a basin's metrics").measures(metrics::BASIN_SETS),
        Op::StreamMetrics => operation.does("Get a stream's metrics").measures(metrics::STREAM_SETS),

        Op::ListLocations => {
            operation.does("List locations").gives(200, "All of them.", array(named("Location")))
        }
        Op::GetDefaultLocation => {
            operation.does("Get the default location").gives(200, "The default.", named("Location"))
        }
        Op::SetDefaultLocation => operation
            .does("Set the default location")
            .body("LocationName", json!("local"))
            .gives(200, "The new default.", named("Location")),
        Op::Trim | Op::Fence => unreachable!("commands are records, and have no route"),
    }
}

impl Operation {
    fn does(mut self, summary: &str) -> Self {
        self.0["summary"] = summary.into();
        self
    }

    fn takes(mut self, names: &[&str]) -> Self {
        let references =
            names.iter().map(|name| json!({ "$ref": format!("#/components/parameters/{name}") }));
        self.0["parameters"].as_array_mut().unwrap().extend(references);
        self
    }

    fn body(mut self, schema: &str, example: Value) -> Self {
        let content = json!({ "application/json": { "schema": named(schema), "example": example } });
        self.0["requestBody"] = json!({ "required": true, "content": content });
        self
    }

    /// A null schema stands for an empty body.
    fn gives(mut self, status: u16, description: &str, schema: Value) -> Self {
        let response = &mut self.0["responses"][status.to_string()];
        response["description"] = description.into();
        if !schema.is_null() {
            response["content"]["application/json"]["schema"] = schema;
        }
        self
    }

    /// Adds media types other than JSON to the body at `pointer`.
    fn also(mut self, pointer: &str, media_types: &[&str]) -> Self {
        for media_type in media_types {
            self.0.pointer_mut(pointer).unwrap()["content"][media_type] = json!({});
        }
        self
    }

    fn provisions(mut self, status: u16, description: &str, info: &str, results: &[&str]) -> Self {
        self.0["responses"][status.to_string()]["headers"]["s2-provision-result"]["schema"] =
            json!({ "type": "string", "enum": results });
        self.gives(status, description, named(info))
    }

    fn creates(self, info: &str) -> Self {
        let description = "It was created, by this request or by an earlier try of it.";
        self.takes(&["s2-request-token"]).provisions(201, description, info, &["created", "noop"])
    }

    fn ensures(mut self, info: &str) -> Self {
        self.0["requestBody"]["required"] = false.into();
        let operation = self.provisions(201, "It was created.", info, &["created"]);
        operation.provisions(200, "It was there.", info, &["updated", "noop"])
    }

    fn measures(mut self, sets: &[&str]) -> Self {
        self.0["parameters"].as_array_mut().unwrap().push(parameters::metric_set(sets));
        self.takes(&["start", "end", "interval"]).gives(200, "The series.", named("Metrics"))
    }
}
