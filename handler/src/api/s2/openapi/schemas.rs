//! The schemas of JSON bodies.

use serde_json::{Value, json};

use crate::api::s2::access::Op;
use crate::catalog::streams::names::{self, Rule};
use crate::catalog::streams::payload::BATCH_RECORDS;
use crate::catalog::streams::{Cipher, TimestampingMode};

pub fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

pub fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

pub fn unsigned() -> Value {
    json!({ "type": "integer", "format": "uint64", "minimum": 0 })
}

pub fn choice(values: &[impl serde::Serialize]) -> Value {
    json!({ "type": "string", "enum": values })
}

pub fn array(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn pair(items: Value) -> Value {
    json!({ "type": "array", "items": items, "minItems": 2, "maxItems": 2 })
}

fn nullable(schema: Value) -> Value {
    json!({ "oneOf": [schema, of_type("null")] })
}

fn name(rule: Rule, alphabet: &str) -> Value {
    let description = format!("{} to {} bytes of {alphabet}.", rule.min_bytes, rule.max_bytes);
    json!({ "type": "string", "maxLength": rule.max_bytes, "description": description })
}

/// A member whose name ends in `?` may be left out.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let required: Vec<_> =
        members.iter().map(|(name, _)| *name).filter(|name| !name.ends_with('?')).collect();
    let properties: Value =
        members.into_iter().map(|(name, schema)| (name.trim_end_matches('?'), schema)).collect();
    let mut schema = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

/// An object that has exactly one of these members.
fn either<const N: usize>(members: [(&str, Value); N]) -> Value {
    json!({ "oneOf": members.map(|member| object([member])).as_slice() })
}

fn text() -> Value {
    of_type("string")
}

fn flag() -> Value {
    of_type("boolean")
}

fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

fn page(list: &str, item: &str) -> Value {
    object([(list, array(named(item))), ("has_more", flag())])
}

pub fn all() -> Value {
    [records(), configs(), resources(), tokens(), metrics()].into_iter().flatten().collect()
}

type Schemas = Vec<(&'static str, Value)>;

fn records() -> Schemas {
    let (position, headers) = (|| named("Position"), || ("headers?", array(pair(text()))));
    let records =
        json!({ "type": "array", "items": named("AppendRecord"), "minItems": 1, "maxItems": BATCH_RECORDS });
    vec![
        ("Error", object([("code", text()), ("message", text())])),
        ("Position", object([("seq_num", unsigned()), ("timestamp", unsigned())])),
        ("Tail", object([("tail", position())])),
        ("AppendRecord", object([("timestamp?", unsigned()), headers(), ("body?", text())])),
        (
            "AppendInput",
            object([("records", records), ("match_seq_num?", unsigned()), ("fencing_token?", text())]),
        ),
        ("AppendAck", object([("start", position()), ("end", position()), ("tail", position())])),
        ("ConditionFailed", either([("fencing_token_mismatch", text()), ("seq_num_mismatch", unsigned())])),
        (
            "Record",
            object([("seq_num", unsigned()), ("timestamp", unsigned()), headers(), ("body?", text())]),
        ),
        ("ReadBatch", object([("records", array(named("Record"))), ("tail?", position())])),
    ]
}

fn configs() -> Schemas {
    use TimestampingMode::{Arrival, ClientPrefer, ClientRequire};
    let mode = choice(&[ClientPrefer, ClientRequire, Arrival]);
    let stream = |min_age_secs| {
        object([
            ("storage_class?", nullable(text())),
            ("retention_policy?", nullable(named("RetentionPolicy"))),
            ("timestamping?", nullable(named("Timestamping"))),
            ("delete_on_empty?", nullable(object([("min_age_secs?", min_age_secs)]))),
        ])
    };
    let basin = |defaults| {
        object([
            ("default_stream_config?", nullable(named(defaults))),
            ("stream_cipher?", nullable(named("Cipher"))),
            ("create_stream_on_append?", flag()),
            ("create_stream_on_read?", flag()),
        ])
    };
    let age = json!({ "type": "integer", "format": "uint64", "minimum": 1, "description": "Seconds." });
    vec![
        ("Cipher", choice(&[Cipher::Aegis256, Cipher::Aes256Gcm])),
        ("RetentionPolicy", either([("age", age), ("infinite", object([]))])),
        ("Timestamping", object([("mode?", nullable(mode)), ("uncapped?", nullable(flag()))])),
        ("StreamConfig", stream(unsigned())),
        ("StreamPatch", stream(nullable(unsigned()))),
        ("BasinConfig", basin("StreamConfig")),
        ("BasinPatch", basin("StreamPatch")),
    ]
}

fn resources() -> Schemas {
    let (config, location) =
        (|name| ("config?", nullable(named(name))), || ("location?", nullable(named("LocationName"))));
    let (created_at, deleted_at) = (|| ("created_at", time()), || ("deleted_at", nullable(time())));
    let (state, cipher) = (("state", choice(&["active", "deleting"])), ("cipher", nullable(named("Cipher"))));
    vec![
        ("BasinName", name(names::BASIN, "`a-z`, `0-9` and inner hyphens")),
        ("StreamName", name(names::STREAM, "UTF-8 without NUL, other than `.` and `..`")),
        ("LocationName", name(names::LOCATION, "ASCII letters, digits, `:`, `-` and `.`")),
        ("CreateBasin", object([("basin", named("BasinName")), config("BasinConfig"), location()])),
        ("EnsureBasin", object([config("BasinConfig"), location()])),
        ("CreateStream", object([("stream", named("StreamName")), config("StreamConfig")])),
        ("BasinInfo", object([("name", text()), ("location", text()), created_at(), deleted_at(), state])),
        ("StreamInfo", object([("name", text()), created_at(), deleted_at(), cipher])),
        ("BasinPage", page("basins", "BasinInfo")),
        ("StreamPage", page("streams", "StreamInfo")),
        (
            "StreamSummary",
            object([
                ("name", text()),
                ("tail", named("Position")),
                ("stored_bytes", unsigned()),
                created_at(),
            ]),
        ),
        ("StreamSummaryPage", page("streams", "StreamSummary")),
        (
            "Location",
            object([
                ("name", text()),
                ("is_private", flag()),
                ("storage_classes", array(text())),
                ("default_storage_class", text()),
            ]),
        ),
    ]
}

fn tokens() -> Schemas {
    let (reach, modes) = (|| nullable(named("Resources")), || nullable(named("Modes")));
    let (id, scope) = (|| ("id", named("AccessTokenId")), || ("scope", named("Scope")));
    vec![
        ("AccessTokenId", name(names::TOKEN_ID, "UTF-8 without NUL, other than `.` and `..`")),
        ("Resources", either([("exact", text()), ("prefix", text())])),
        ("Modes", object([("read?", flag()), ("write?", flag())])),
        (
            "Scope",
            object([
                ("basins?", reach()),
                ("streams?", reach()),
                ("access_tokens?", reach()),
                (
                    "op_groups?",
                    nullable(object([("account?", modes()), ("basin?", modes()), ("stream?", modes())])),
                ),
                ("ops?", nullable(array(choice(Op::ALL)))),
            ]),
        ),
        (
            "IssueAccessToken",
            object([id(), scope(), ("expires_at?", nullable(time())), ("auto_prefix_streams?", flag())]),
        ),
        ("AccessToken", object([("access_token", text())])),
        (
            "AccessTokenInfo",
            object([id(), scope(), ("expires_at", nullable(time())), ("auto_prefix_streams", flag())]),
        ),
        ("AccessTokenPage", page("access_tokens", "AccessTokenInfo")),
    ]
}

fn metrics() -> Schemas {
    let (name, unit) = (|| ("name", text()), || ("unit", choice(&["bytes", "operations"])));
    let series = || ("values", array(pair(unsigned())));
    let metric = either([
        (
            "accumulation",
            object([name(), unit(), ("interval", choice(&["minute", "hour", "day"])), series()]),
        ),
        ("gauge", object([name(), unit(), series()])),
        ("label", object([name(), ("values", array(text()))])),
    ]);
    vec![("Metric", metric), ("Metrics", object([("values", array(named("Metric")))]))]
}
