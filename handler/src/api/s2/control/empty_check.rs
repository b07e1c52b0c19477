//! When a stream is next checked for being empty. It has at most one check pending.
//!
//! An append can only make the time later, so it leaves the check alone. A trim or a new config can make
//! it earlier, and so brings the check forward.

use super::subject;
use crate::base::due::Task;
use crate::base::store::{Intact, StoreError, Tx};
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys};

pub const TASK: Task = Task(18);

const NEVER: u64 = u64::MAX;

/// Makes sure of a check at `due_ms` or sooner, if the stream is one to be deleted when empty.
pub fn set_by(tx: &mut Tx, address: &Address, stream: &Stream, due_ms: u64) -> Result<(), StoreError> {
    let key = keys::empty_check(stream.log);
    if stream.config.min_age_secs == 0 || tx.get_json(&key).intact()?.flatten().unwrap_or(NEVER) <= due_ms {
        return Ok(());
    }
    cancel(tx, address, stream)?;
    TASK.schedule(tx, due_ms, &subject::of(address, stream.log));
    tx.put_json(key, &due_ms)
}

/// For a stream that has just been created or trimmed.
pub fn set_after_min_age(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    set_by(tx, address, stream, old_enough_at_ms(stream, tx.now_ms()))
}

pub fn cancel(tx: &mut Tx, address: &Address, stream: &Stream) -> Result<(), StoreError> {
    let key = keys::empty_check(stream.log);
    match tx.get_json(&key).intact()? {
        Some(None) => return Ok(()),
        Some(Some(due_ms)) => TASK.cancel(tx, due_ms, &subject::of(address, stream.log)),
        // The check stays, and does no harm.
        None => {}
    }
    tx.delete(key);
    Ok(())
}

pub fn old_enough_at_ms(stream: &Stream, last_append_ms: u64) -> u64 {
    last_append_ms.saturating_add(stream.config.min_age_secs.saturating_mul(1000))
}
