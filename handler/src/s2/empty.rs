//! Delete-on-empty. A stream has at most one check pending, which deletes it or sets the next.
//!
//! An append can only make the time later, so it leaves the check alone. A trim or a new config can make
//! it earlier, and so brings the check forward.

use std::ops::ControlFlow;

use super::entries::Stream;
use super::names::Address;
use super::{deletion, keys};
use crate::Env;
use crate::due::{Progress, Task};
use crate::log::{Head, LogId, ReadError, Reader, Want, Writer};
use crate::store::{StoreError, Tx};

const NEVER: u64 = u64::MAX;
/// How soon to look again at a stream that changed during its check.
const RETRY_MS: u64 = 1000;

/// Makes sure of a check at `due_ms` or sooner, if the stream is one to be deleted when empty.
pub fn check_by(tx: &mut Tx, address: &Address, stream: &Stream, due_ms: u64) -> Result<(), StoreError> {
    let key = keys::empty_check(stream.log);
    if stream.config.min_age_secs == 0 || tx.get_json(&key)?.unwrap_or(NEVER) <= due_ms {
        return Ok(());
    }
    cancel_check(tx, address, stream)?;
    Task::DeleteIfEmpty.schedule(tx, due_ms, &deletion::subject(address, stream.log));
    tx.put_json(key, &due_ms)
}

/// For a stream that has just been created or trimmed.
pub fn check_after_min_age(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    check_by(tx, address, stream, old_enough_at_ms(stream, tx.now_ms()))
}

pub fn cancel_check(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    let key = keys::empty_check(stream.log);
    if let Some(due_ms) = tx.get_json(&key)? {
        Task::DeleteIfEmpty.cancel(tx, due_ms, &deletion::subject(address, stream.log));
        tx.delete(key);
    }
    Ok(())
}

/// The transaction reads the config and the head, so an append or a new config that races with it wins.
pub fn delete_if_empty(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let Some((address, stream)) = deletion::stream_of(tx, subject)? else { return Ok(Progress::Done) };
    cancel_check(tx, &address, &stream)?;
    let Some(writer) = Writer::open(tx, stream.log)?.filter(|_| stream.config.min_age_secs > 0) else {
        return Ok(Progress::Done);
    };
    let now_ms = tx.now_ms();
    let mut due_ms = old_enough_at_ms(&stream, writer.head().last_append_ms);
    if due_ms <= now_ms {
        due_ms = match occupied_until_ms(env, stream.log, writer.head(), now_ms) {
            Ok(until_ms) => until_ms,
            Err(ReadError::Deleted) => now_ms + RETRY_MS,
            Err(ReadError::Store(error)) => return Err(error),
        };
    }
    if due_ms <= now_ms {
        deletion::remove_stream(tx, &address, &stream)?;
    } else {
        check_by(tx, &address, &stream, due_ms)?;
    }
    Ok(Progress::Done)
}

fn old_enough_at_ms(stream: &Stream, last_append_ms: u64) -> u64 {
    last_append_ms.saturating_add(stream.config.min_age_secs.saturating_mul(1000))
}

/// A time before which the log with this head cannot be empty, short of a trim. Zero if it is empty now.
fn occupied_until_ms(env: &Env, log: LogId, head: &Head, now_ms: u64) -> Result<u64, ReadError> {
    let reader = Reader::open(env, log)?;
    if reader.head().tail != head.tail {
        return Ok(now_ms + RETRY_MS);
    }
    // The newest record usually lives longest, but not after the retention has been shortened.
    let mut until_ms = 0;
    for seq_num in [head.tail.seq_num.saturating_sub(1), 0] {
        reader.read(seq_num, now_ms, Want { records: 1, metered_bytes: 1 }, |record| {
            until_ms = until_ms.max(record.expires_at_ms);
            Ok::<_, ReadError>(ControlFlow::Break(()))
        })?;
    }
    Ok(until_ms)
}
