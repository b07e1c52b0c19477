//! Finds and lists what each API can read: its own streams, and the feeds of the other's.

use super::changes::{ChangeStream, Lineage, Shard, ShardId, StoredStream, keys};
use super::feeds::{of_streams, of_tables};
use super::streams::Stream;
use super::streams::names::Address;
use crate::base::Env;
use crate::base::store::{Range, StoreError, parse_json};
use crate::log::{self, LogId, ReadError, Reader};

/// The S2 stream at an address, as it is durably stored.
pub fn stream(env: &Env, address: &Address) -> Result<Option<Stream>, StoreError> {
    if of_tables::is_basin(&address.basin) {
        of_tables::find(env, &address.stream)
    } else {
        Stream::get_durable(env, address)
    }
}

/// A reader of a log that a look-up has just given. `look_up` repeats that, and says whether it still would.
///
/// A log goes no sooner than its name, so one that is gone without it has lost its head to damage.
fn reader<'a>(
    env: &'a Env<'a>,
    log: LogId,
    look_up: impl FnOnce() -> Result<bool, StoreError>,
) -> Result<Reader<'a>, ReadError> {
    match Reader::open(env, log) {
        Err(ReadError::Deleted) if look_up()? => Err(env.damaged(&log::head_key(log)).into()),
        outcome => outcome,
    }
}

/// A reader of the S2 stream that `stream` has just given.
pub fn stream_reader<'a>(env: &'a Env<'a>, address: &Address, log: LogId) -> Result<Reader<'a>, ReadError> {
    reader(env, log, || {
        Ok(stream(env, address)?.is_some_and(|now| now.log == log && now.deleted_at_ms.is_none()))
    })
}

/// A reader of a log of a stream that `change_stream` has just given.
pub fn log_reader<'a>(env: &'a Env<'a>, stream: &ChangeStream, log: LogId) -> Result<Reader<'a>, ReadError> {
    reader(env, log, || {
        let now = change_stream(env, &stream.table, stream.created_at_ms, env.now_ms())?;
        Ok(now.is_some_and(|now| now.logs.iter().any(|kept| kept.log == log)))
    })
}

/// A shard that is still listed, with a reader of its log.
pub fn open_shard<'a>(
    env: &'a Env<'a>,
    stream: &ChangeStream,
    id: ShardId,
    now_ms: u64,
) -> Result<Option<(Shard, Reader<'a>)>, ReadError> {
    let Some(log) = stream.log_of(id) else { return Ok(None) };
    let reader = log_reader(env, stream, log.log)?;
    let shard = Lineage::of(env, stream, [&reader], now_ms)?.find(id)?;
    Ok(shard.map(|shard| (shard, reader)))
}

/// The change stream of a table that was created at `created_at_ms`.
pub fn change_stream(
    env: &Env,
    table: &str,
    created_at_ms: u64,
    now_ms: u64,
) -> Result<Option<ChangeStream>, StoreError> {
    if of_streams::claims(table) {
        return Ok(of_streams::find(env, table)?.filter(|stream| stream.created_at_ms == created_at_ms));
    }
    let stored: Option<StoredStream> = env.get_json(&keys::stream(table, created_at_ms))?;
    Ok(stored.filter(|stored| now_ms < stored.gone_at_ms()).map(ChangeStream::from))
}

/// The first `limit` change streams, of one table or of all, `after` a table's name and a creation time.
///
/// Those of tables come before all the feeds.
pub fn change_streams(
    env: &Env,
    table: Option<&str>,
    after: Option<(&str, u64)>,
    limit: usize,
) -> Result<Vec<ChangeStream>, StoreError> {
    let within = |range: Range| match after {
        Some((table, created_at_ms)) => range.after(&keys::stream(table, created_at_ms)),
        None => range,
    };
    match (table, after) {
        (Some(table), _) if of_streams::claims(table) => {
            let is_ahead =
                |stream: &ChangeStream| after.is_none_or(|(_, at_ms)| stream.created_at_ms < at_ms);
            Ok(of_streams::find(env, table)?.into_iter().filter(is_ahead).collect())
        }
        (Some(table), _) => stored(env, within(keys::streams_of(table).range()), limit),
        (None, Some((table, _))) if of_streams::claims(table) => of_streams::list(env, Some(table), limit),
        (None, _) => {
            let mut streams = stored(env, within(keys::streams().range()), limit)?;
            streams.extend(of_streams::list(env, None, limit - streams.len())?);
            Ok(streams)
        }
    }
}

fn stored(env: &Env, mut range: Range, limit: usize) -> Result<Vec<ChangeStream>, StoreError> {
    let now_ms = env.now_ms();
    let mut streams = Vec::new();
    loop {
        let entries = env.list(range.clone(), limit as u32)?;
        for entry in &entries {
            let stored: StoredStream = parse_json(&entry.value)?;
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
