//! The open shards of tables, as the read-only S2 streams of the basin `dynamodb-streams`.
//!
//! A stream is named `<table>`, or `<table>/<n>` if the table's stream has several shards. Its name goes
//! when the table's stream closes. Its log stays for a day, marked closed, so followers can finish.

use super::shard::Shard;
use super::{change, keys};
use crate::Env;
use crate::log::{LogId, Record};
use crate::store::{StoreError, decode_json};

/// How long each record is kept.
pub const RETENTION_SECS: u64 = super::RETENTION_SECS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feed {
    pub name: String,
    pub log: LogId,
    pub created_at_ms: u64,
}

impl Feed {
    fn new(name: String, Shard { log, created_at_ms }: Shard) -> Self {
        Self { name, log, created_at_ms }
    }
}

pub fn find(env: &Env, name: &str) -> Result<Option<Feed>, StoreError> {
    Ok(env.store.get_json(&keys::feed(name))?.map(|shard| Feed::new(name.into(), shard)))
}

/// The first `limit` streams, in the order of their names, that start with `prefix` and sort above `start_after`.
pub fn list(env: &Env, prefix: &str, start_after: &str, limit: u32) -> Result<Vec<Feed>, StoreError> {
    let name_start = keys::feed("").len();
    let entries = env.store.scan(&keys::feed(prefix).range().after(&keys::feed(start_after)).first(limit))?;
    let feeds = entries.iter().map(|entry| {
        let name = String::from_utf8_lossy(entry.key.get(name_start..).unwrap_or_default());
        Ok(Feed::new(name.into_owned(), decode_json(&entry.value)?))
    });
    feeds.collect()
}

/// Appends a record's body: the change record's JSON, exactly as GetRecords gives it.
pub fn write_body(out: &mut Vec<u8>, region: &str, record: &Record) {
    change::write_opening(out, region);
    out.extend_from_slice(record.payload);
}
