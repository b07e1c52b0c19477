//! Deleting basins and streams: a request marks one, and a task of the sweep then frees its name.
//!
//! A task's subject is an id and then a key. The id keeps it off anything newer that has the same name.

use super::entries::{Basin, Stream};
use super::names::Address;
use super::{counters, empty, keys};
use crate::due::{Progress, Task};
use crate::keyspace::Fields;
use crate::log::{LogId, Writer};
use crate::store::{StoreError, Tx};
use crate::{Env, limits, usage};

/// The subject of a task about a stream.
pub fn subject(address: &Address, log: LogId) -> Vec<u8> {
    [&log.0.to_be_bytes(), &*keys::stream(address)].concat()
}

/// The stream that `subject` named, unless it is gone.
pub fn stream_of(tx: &mut Tx, subject: &[u8]) -> Result<Option<(Address, Stream)>, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (log, address) = (LogId(fields.number()?), keys::address(fields.rest())?);
    Ok(Stream::get(tx, &address)?.filter(|stream| stream.log == log).map(|stream| (address, stream)))
}

/// The log goes at once, which wakes the stream's followers.
pub fn mark_stream(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    if stream.deleted_at_ms.is_none() {
        drop_log(tx, address, stream)?;
        Stream { deleted_at_ms: Some(tx.now_ms()), ..stream.clone() }.put(tx, address);
        Task::PurgeStream.schedule(tx, tx.now_ms(), &subject(address, stream.log));
    }
    Ok(())
}

/// Deletes a stream, marked or not, and frees its name.
pub fn remove_stream(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    tx.delete(keys::stream(address));
    if stream.deleted_at_ms.is_none() { drop_log(tx, address, stream) } else { Ok(()) }
}

fn drop_log(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    if let Some(writer) = Writer::open(tx, stream.log)? {
        writer.delete(tx);
    }
    counters::stream_deleted(tx, &address.basin, stream.basin_id);
    empty::cancel_check(tx, address, stream)
}

pub fn purge_stream(_env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    if let Some((address, stream)) = stream_of(tx, subject)? {
        remove_stream(tx, &address, &stream)?;
    }
    Ok(Progress::Done)
}

pub fn mark_basin(tx: &mut Tx, name: &str, basin: Basin) -> Result<(), StoreError> {
    if basin.deleted_at_ms.is_none() {
        Task::PurgeBasin.schedule(tx, tx.now_ms(), &[&basin.id.to_be_bytes(), name.as_bytes()].concat());
        Basin { deleted_at_ms: Some(tx.now_ms()), ..basin }.put(tx, name)?;
    }
    Ok(())
}

/// Removes some of a marked basin's streams, or the basin itself once it has none.
///
/// The mark is durable by now, and no stream is created after it, so the scan misses none.
pub fn purge_basin(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (id, name) = (fields.number()?, String::from_utf8_lossy(fields.rest()));
    if Basin::get(tx, &name)?.is_none_or(|basin| basin.id != id) {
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
        let address = keys::address(&entry.key)?;
        if let Some(stream) = Stream::get(tx, &address)? {
            remove_stream(tx, &address, &stream)?;
        }
    }
    Ok(Progress::More)
}
