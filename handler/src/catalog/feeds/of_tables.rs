//! The logs of tables' open streams, as the read-only S2 streams of the basin `dynamodb-streams`.
//!
//! A stream is named `<table>`, or `<table>/<n>` if the table's stream has several logs. Its name goes
//! when the table's stream closes. Its log stays for a day, marked closed, so followers can finish.

use crate::base::Env;
use crate::base::store::{StoreError, parse_json};
use crate::catalog::Payloads;
use crate::catalog::changes::{ChangeLog, RETENTION_SECS, keys};
use crate::catalog::streams::{DEFAULT_STORAGE_CLASS, Stream, StreamConfig, TimestampingMode};
use crate::log::Retention;

pub const BASIN: &str = "dynamodb-streams";
/// Stands for this basin's id in usage counts. The counter of ids never gets here.
pub const BASIN_ID: u64 = u64::MAX;

pub fn is_basin(name: &str) -> bool {
    name == BASIN
}

pub fn find(env: &Env, name: &str) -> Result<Option<Stream>, StoreError> {
    Ok(env.get_json(&keys::feed(name))?.map(offer))
}

/// The first `limit` streams, in the order of their names, that start with `prefix` and sort above `start_after`.
pub fn list(
    env: &Env,
    prefix: &str,
    start_after: &str,
    limit: u32,
) -> Result<Vec<(String, Stream)>, StoreError> {
    let name_start = keys::feed("").len();
    let entries = env.list(keys::feed(prefix).range().after(&keys::feed(start_after)), limit)?;
    let feeds = entries.iter().map(|entry| {
        let name = String::from_utf8_lossy(entry.key.get(name_start..).unwrap_or_default());
        Ok((name.into_owned(), offer(parse_json(&entry.value)?)))
    });
    feeds.collect()
}

fn offer(ChangeLog { log, created_at_ms }: ChangeLog) -> Stream {
    let config = StreamConfig {
        storage_class: DEFAULT_STORAGE_CLASS.into(),
        retention: Retention::AgeSecs(RETENTION_SECS),
        mode: TimestampingMode::Arrival,
        uncapped: false,
        min_age_secs: 0,
    };
    Stream {
        log,
        payloads: Payloads::Changes,
        basin_id: BASIN_ID,
        created_at_ms,
        deleted_at_ms: None,
        cipher: None,
        config,
        replay: None,
    }
}
