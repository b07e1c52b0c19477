//! Deleting basins and streams: a request marks one, and a task of the sweep then frees its name.

use super::basin::Basin;
use super::{empty_check, subject};
use crate::api::s2::counters;
use crate::base::due::{Progress, Task};
use crate::base::keyspace::Fields;
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{Env, ids, limits, usage};
use crate::catalog::orphans;
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys};
use crate::log::Writer;

pub const PURGE_STREAM: Task = Task(16);
pub const PURGE_BASIN: Task = Task(17);

/// The log goes at once, which wakes the stream's followers.
pub fn mark_stream(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    if stream.deleted_at_ms.is_none() {
        drop_log(tx, address, stream)?;
        Stream { deleted_at_ms: Some(tx.now_ms()), ..stream.clone() }.put(tx, address);
        PURGE_STREAM.schedule(tx, tx.now_ms(), &subject::of(address, stream.log));
    }
    Ok(())
}

/// Deletes a stream, marked or not, and frees its name.
pub fn remove_stream(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    tx.delete(keys::stream(address));
    if stream.deleted_at_ms.is_none() { drop_log(tx, address, stream) } else { Ok(()) }
}

fn drop_log(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    Writer::delete_by_id(tx, stream.log)?;
    counters::stream_deleted(tx, &address.basin, stream.basin_id);
    empty_check::cancel(tx, address, stream)
}

pub fn purge_stream(_env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    if let Some((address, stream)) = subject::stream(tx, subject)?
        && stream.deleted_at_ms.is_some()
    {
        remove_stream(tx, &address, &stream)?;
    }
    Ok(Progress::Done)
}

/// Frees the name of a stream whose entry is damaged. Returns the id of its basin, if that can be read.
pub fn remove_damaged_stream(tx: &mut Tx, address: &Address) -> Result<Option<u64>, StoreError> {
    orphans::delete_owner(tx, &keys::stream(address));
    let basin = Basin::get(tx, &address.basin).intact()?.flatten();
    Ok(basin.map(|basin| basin.id).inspect(|id| counters::stream_deleted(tx, &address.basin, *id)))
}

/// What stands in for a basin whose entry is damaged, while it is being deleted. Its streams go by its name.
pub fn stand_in(tx: &mut Tx) -> Result<Basin, StoreError> {
    Ok(Basin {
        id: ids::next(tx)?,
        location: tx.env().settings.locations[0].clone(),
        created_at_ms: tx.now_ms(),
        deleted_at_ms: None,
        config: Default::default(),
        replay: None,
    })
}

pub fn mark_basin(tx: &mut Tx, name: &str, basin: Basin) -> Result<(), StoreError> {
    if basin.deleted_at_ms.is_none() {
        PURGE_BASIN.schedule(tx, tx.now_ms(), &[&basin.id.to_be_bytes(), name.as_bytes()].concat());
        Basin { deleted_at_ms: Some(tx.now_ms()), ..basin }.put(tx, name)?;
    }
    Ok(())
}

/// Removes some of a marked basin's streams, or the basin itself once it has none. The subject is its id
/// and its name.
///
/// The mark is durable by now, and no stream is created after it, so the scan misses none.
pub fn purge_basin(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (id, name) = (fields.number()?, String::from_utf8_lossy(fields.rest()));
    if Basin::get(tx, &name)?.is_none_or(|basin| basin.id != id || basin.deleted_at_ms.is_none()) {
        return Ok(Progress::Done);
    }
    let entries = env.store.scan(&keys::streams(&name).range().first(limits::SWEEP_TASK_STREAMS))?;
    if entries.is_empty() {
        tx.delete(keys::basin(&name));
        usage::forget_totals(tx, id);
        return Ok(Progress::Done);
    }
    tx.prefetch(&entries.iter().map(|entry| entry.key.as_slice()).collect::<Vec<_>>())?;
    for entry in &entries {
        let found = keys::address(&entry.key).and_then(|address| Ok((Stream::get(tx, &address)?, address)));
        match found.intact()? {
            Some((Some(stream), address)) => remove_stream(tx, &address, &stream)?,
            Some((None, _)) => {}
            None => orphans::delete_owner(tx, &entry.key),
        }
    }
    Ok(Progress::More)
}
