//! ListStreams.

use serde_json::{Value, json};

use super::input::{self, Kind, Shape, Shaped};
use crate::api::aws::Constraints;
use crate::api::aws::stream_arn::{self, StreamArn};
use crate::api::aws::{Error, scope};
use crate::base::Env;
use crate::base::caller::{Access, Tables};
use crate::catalog::changes::ChangeStream;
use crate::catalog::feeds::of_streams;
use crate::catalog::{changes, directory};

const MAX_LIMIT: usize = 100;
const SHAPE: Shape =
    &[("TableName", Kind::String), ("Limit", Kind::Integer), ("ExclusiveStartStreamArn", Kind::String)];

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    let members = Shaped::parse(body, SHAPE)?;
    let (table, start) = (members.string("TableName"), members.string("ExclusiveStartStreamArn"));
    let mut checks = Constraints::unquoted();
    let limit = input::check_limit(&mut checks, &members).unwrap_or(MAX_LIMIT);
    checks.length("exclusiveStartStreamArn", start, stream_arn::MIN_CHARS..=stream_arn::MAX_CHARS);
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
    let streams = visible(env, table, after, limit)?.into_iter().map(|stream| {
        json!({
            "StreamArn": changes::arn(&env.region(), &stream.table, stream.created_at_ms),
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

/// The first `limit` streams that the caller may see.
fn visible(
    env: &Env,
    table: Option<&str>,
    after: Option<(&str, u64)>,
    limit: usize,
) -> Result<Vec<ChangeStream>, Error> {
    table.map_or(Ok(()), |table| scope::require(env, table, Access::Read))?;
    let (Some(grant), None) = (env.grant(), table) else {
        return Ok(directory::change_streams(env, table, after, limit)?);
    };
    let (Tables::Exact(start) | Tables::Prefix(start)) = grant.tables;
    let of_tables = !of_streams::claims(&start);
    // Tables come in the order of their names, so the key's are together. S2 streams do not.
    let mut after = after.map(|(table, at_ms)| (table.to_owned(), at_ms));
    if of_tables && after.as_ref().is_none_or(|(table, _)| *table < start) {
        after = Some((start.clone(), u64::MAX));
    }
    let mut streams = Vec::new();
    while streams.len() < limit {
        let cursor = after.as_ref().map(|(table, at_ms)| (table.as_str(), *at_ms));
        let page = directory::change_streams(env, None, cursor, MAX_LIMIT)?;
        after = page.get(MAX_LIMIT - 1).map(|last| (last.table.clone(), last.created_at_ms));
        streams.extend(page.into_iter().filter(|stream| scope::may_see(env, &stream.table)));
        if after.as_ref().is_none_or(|(table, _)| of_tables && !scope::may_see(env, table)) {
            break;
        }
    }
    streams.truncate(limit);
    Ok(streams)
}
