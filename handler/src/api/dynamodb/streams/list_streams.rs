//! ListStreams.

use serde_json::{Value, json};

use super::arn::{self, StreamArn};
use super::input::{self, Kind, Shape, Shaped};
use crate::api::aws::Constraints;
use crate::api::aws::Error;
use crate::base::Env;
use crate::catalog::{changes, directory};

const MAX_LIMIT: usize = 100;
const SHAPE: Shape =
    &[("TableName", Kind::String), ("Limit", Kind::Integer), ("ExclusiveStartStreamArn", Kind::String)];

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    let members = Shaped::parse(body, SHAPE)?;
    let (table, start) = (members.string("TableName"), members.string("ExclusiveStartStreamArn"));
    let mut checks = Constraints::unquoted();
    let limit = input::check_limit(&mut checks, &members).unwrap_or(MAX_LIMIT);
    checks.length("exclusiveStartStreamArn", start, arn::MIN_CHARS..=arn::MAX_CHARS);
    checks.name("tableName", table);
    members.check(checks)?;

    if limit > MAX_LIMIT {
        return Err(Error::invalid_parameter("Limit cannot be greater than the maximum allowed size: 100"));
    }
    let start = start.map(StreamArn::parse).transpose()?;
    if let Some(start) = start.filter(|start| table.is_some_and(|table| table != start.table)) {
        let message = format!("ExclusiveStartStreamArn provided is invalid: {}", start.text);
        return Err(Error::invalid_parameter(message));
    }

    let after = start.map(|arn| (arn.table, arn.created_at_ms().unwrap_or(0)));
    let streams = directory::change_streams(env, table, after, limit)?.into_iter().map(|stream| {
        json!({
            "StreamArn": changes::arn(&env.settings.region, &stream.table, stream.created_at_ms),
            "StreamLabel": changes::label(stream.created_at_ms),
            "TableName": stream.table,
        })
    });
    let streams: Vec<Value> = streams.collect();
    let mut answer = json!({ "Streams": streams });
    // A full page has a cursor even if nothing follows.
    if let Some(last) = streams.get(limit - 1) {
        answer["LastEvaluatedStreamArn"] = last["StreamArn"].clone();
    }
    Ok(answer.to_string().into_bytes())
}
