//! The life of a table's stream: created with all its logs, closed at once, and dropped a day later.

use serde::Deserialize;
use serde_json::Value;

use super::key_names::KeyNames;
use super::secret::Secret;
use super::stream::{StoredStream, StreamRef, ViewType};
use super::{era, keys};
use crate::base::due::{Progress, Task};
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{Env, usage};
use crate::catalog::orphans;
use crate::log::Writer;

pub const DROP_CLOSED: Task = Task(33);

/// Starts a stream for a table that has no open one.
pub fn create(
    env: &Env,
    tx: &mut Tx,
    table: &str,
    key_schema: KeyNames,
    view_type: ViewType,
) -> Result<StreamRef, StoreError> {
    // The creation time is the label, which must rise even within a millisecond or when the clock steps back.
    let previous_ms: Option<u64> = tx.get_json(&keys::newest(table)).intact()?.flatten();
    let created_at_ms = tx.now_ms().max(previous_ms.map_or(0, |ms| ms.saturating_add(1)));
    tx.put_json(keys::newest(table), &created_at_ms)?;

    // Made here, the secret spares readers a write.
    Secret::ensure(tx)?;
    usage::keep_pruned(tx);
    let mut stream = StreamRef { created_at_ms, view_type, logs: Vec::new() };
    for _ in 0..env.settings.stream_shards {
        let writer = Writer::create(tx, usage::SERVER)?;
        stream.logs.push(writer.id());
        writer.save(tx)?;
    }
    for (name, log) in stream.feed_names(table).iter().zip(stream.logs()) {
        tx.put_json(keys::feed(name), &log)?;
    }
    let stored = StoredStream { table: table.into(), key_schema, stream: stream.clone(), closed_at_ms: None };
    tx.put_json(keys::stream(table, created_at_ms), &stored)?;
    era::begin(tx, &stored.into())?;
    Ok(stream)
}

/// Starts a stream for a table that has no open one. `key_schema` is the table's `KeySchema` member.
pub fn create_from_json(
    env: &Env,
    tx: &mut Tx,
    table: &str,
    key_schema: &Value,
    view_type: ViewType,
) -> Result<StreamRef, StoreError> {
    let names = KeyNames::deserialize(key_schema).map_err(|error| StoreError::Failed(error.to_string()))?;
    create(env, tx, table, names, view_type)
}

/// Closes a stream and all its shards. A closed one is left as it is.
pub fn close(tx: &mut Tx, table: &str, stream: &StreamRef) -> Result<(), StoreError> {
    let key = keys::stream(table, stream.created_at_ms);
    let Some(stored) = tx.get_json::<StoredStream>(&key).intact()? else {
        // Nobody can read it without its entry, so it goes at once.
        stream.feed_names(table).iter().for_each(|name| tx.delete(keys::feed(name)));
        tx.delete_range(keys::lineage(&key).range());
        tx.delete(key);
        return stream.logs.iter().try_for_each(|&log| Writer::delete_by_id(tx, log));
    };
    let Some(mut stored) = stored.filter(|stored| stored.closed_at_ms.is_none()) else { return Ok(()) };
    for &log in &stream.logs {
        if let Some(mut writer) = Writer::open(tx, log).intact()?.flatten() {
            writer.close();
            writer.save(tx)?;
        }
    }
    for name in stream.feed_names(table) {
        tx.delete(keys::feed(&name));
    }
    stored.closed_at_ms = Some(tx.now_ms());
    DROP_CLOSED.schedule(tx, stored.gone_at_ms(), &key);
    tx.put_json(key, &stored)
}

/// Closes the newest stream of a table whose own entry is damaged.
pub fn close_newest(tx: &mut Tx, table: &str) -> Result<(), StoreError> {
    let newest = tx.env().list(keys::streams_of(table).range(), 1)?.pop();
    let stored = newest.map(|entry| tx.get_json::<StoredStream>(&entry.key)).transpose()?.flatten();
    stored.map_or(Ok(()), |stored| close(tx, table, &stored.stream))
}

/// The task that deletes a closed stream. Its subject is the stream's key.
pub fn drop_closed(_env: &Env, tx: &mut Tx, key: &[u8]) -> Result<Progress, StoreError> {
    if !key.starts_with(&keys::streams()) {
        return Err(StoreError::corrupt("task"));
    }
    let Some(stored) = tx.get_json::<StoredStream>(key).intact()? else {
        tx.delete_range(keys::lineage(key).range());
        orphans::delete_owner(tx, key);
        return Ok(Progress::Done);
    };
    let Some(stored) = stored.filter(|stored| stored.closed_at_ms.is_some()) else {
        return Ok(Progress::Done);
    };
    if tx.now_ms() < stored.gone_at_ms() {
        DROP_CLOSED.schedule(tx, stored.gone_at_ms(), key);
        return Ok(Progress::Done);
    }
    let StoredStream { table, stream, .. } = stored;
    stream.logs.iter().try_for_each(|&log| Writer::delete_by_id(tx, log))?;
    if tx.get_json(&keys::newest(&table)).intact()?.is_none_or(|newest| newest == Some(stream.created_at_ms))
    {
        tx.delete(keys::newest(&table));
    }
    tx.delete_range(keys::lineage(key).range());
    tx.delete(key);
    Ok(Progress::Done)
}
