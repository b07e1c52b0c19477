//! Finds and lists streams, whether tables' or S2's. All of the first kind are listed before the second.

use serde_json::Value;

use super::arn::StreamArn;
use super::lifecycle::StoredStream;
use super::shard::Shard;
use super::{ViewType, bridge, keys};
use crate::Env;
use crate::store::{Range, StoreError, decode_json};

pub struct Stream {
    pub table: String,
    pub created_at_ms: u64,
    pub view_type: ViewType,
    pub key_schema: Value,
    pub shards: Vec<Shard>,
    pub is_closed: bool,
}

impl From<StoredStream> for Stream {
    fn from(StoredStream { table, key_schema, stream, closed_at_ms }: StoredStream) -> Self {
        Self {
            table,
            created_at_ms: stream.created_at_ms,
            view_type: stream.view_type,
            key_schema,
            shards: stream.shards().collect(),
            is_closed: closed_at_ms.is_some(),
        }
    }
}

pub fn find(env: &Env, arn: &StreamArn, now_ms: u64) -> Result<Option<Stream>, StoreError> {
    let Some(created_at_ms) = arn.created_at_ms() else { return Ok(None) };
    if bridge::claims(arn.table) {
        return Ok(bridge::find(env, arn.table)?.filter(|stream| stream.created_at_ms == created_at_ms));
    }
    let stored: Option<StoredStream> = env.store.get_json(&keys::stream(arn.table, created_at_ms))?;
    Ok(stored.filter(|stored| now_ms < stored.gone_at_ms()).map(Stream::from))
}

/// The first `limit` streams after a cursor, of one table or of all.
pub fn list(
    env: &Env,
    table: Option<&str>,
    after: Option<&StreamArn>,
    limit: usize,
) -> Result<Vec<Stream>, StoreError> {
    let after_time = |arn: &StreamArn| arn.created_at_ms().unwrap_or(0);
    let within = |range: Range| match after {
        Some(arn) => range.after(&keys::stream(arn.table, after_time(arn))),
        None => range,
    };
    match (table, after) {
        (Some(table), _) if bridge::claims(table) => {
            let is_ahead = |stream: &Stream| after.is_none_or(|arn| stream.created_at_ms < after_time(arn));
            Ok(bridge::find(env, table)?.into_iter().filter(is_ahead).collect())
        }
        (Some(table), _) => of_tables(env, within(keys::streams_of(table).range()), limit),
        (None, Some(arn)) if bridge::claims(arn.table) => bridge::list(env, Some(arn.table), limit),
        (None, _) => {
            let mut streams = of_tables(env, within(keys::streams().range()), limit)?;
            streams.extend(bridge::list(env, None, limit - streams.len())?);
            Ok(streams)
        }
    }
}

fn of_tables(env: &Env, mut range: Range, limit: usize) -> Result<Vec<Stream>, StoreError> {
    let now_ms = env.now_ms();
    let mut streams = Vec::new();
    loop {
        let entries = env.store.scan(&range.clone().first(limit as u32))?;
        for entry in &entries {
            let stored: StoredStream = decode_json(&entry.value)?;
            if now_ms < stored.gone_at_ms() && streams.len() < limit {
                streams.push(stored.into());
            }
        }
        match entries.last() {
            Some(last) if entries.len() == limit && streams.len() < limit => range = range.after(&last.key),
            _ => return Ok(streams),
        }
    }
}
