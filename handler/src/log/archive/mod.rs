//! Moves cold segments to the archive, and deletes the objects that no stub leads to any more.
//!
//! This work calls out, so it is no task of the due index and has a queue of its own. The database has an entry for
//! each object from before its upload until after its deletion, so a kill at any step leaves no object unknown.

mod collect;
mod job;
mod keys;
mod object;
mod survey;
mod upload;

use std::ops::Range;

use self::job::{Job, Kind};
pub use self::object::{STORED_BYTES, fault, lacks_archive};
pub use self::survey::restart;
use super::LogId;
pub use super::stub::NO_ARCHIVE;
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits};

/// Has new segments moved once they are cold. Those of about the same time share a job, and so objects.
pub(super) fn note_merged(tx: &mut Tx, log: LogId, records: Range<u64>) -> Result<(), StoreError> {
    if tx.env().archive().is_none() {
        // If an archive comes later, it must look at every log.
        survey::forget(tx, |_| true);
        return Ok(());
    }
    let after_ms = u64::from(tx.env().settings.archive_after_secs) * 1000;
    let due_ms = (tx.now_ms() + after_ms).next_multiple_of((after_ms / 4).max(1));
    Job { due_ms, kind: Kind::Move, log, records }.add(tx)
}

/// Has the objects that held these records looked at, if there may be any.
pub(super) fn note_freed(tx: &mut Tx, log: LogId, records: Range<u64>) -> Result<(), StoreError> {
    // Where there is an archive, an upload may end between a scan and the commit.
    if tx.env().archive().is_none()
        && tx.env().store.scan(&keys::objects_from(log, records.start).first(1))?.is_empty()
    {
        return Ok(());
    }
    Job { due_ms: tx.now_ms(), kind: Kind::Collect, log, records }.add(tx)
}

/// Does the oldest job that is due, and a slice of any survey. Returns whether there was anything to do.
pub fn slice(env: &Env) -> Result<bool, StoreError> {
    if env.archive().is_none() {
        return Ok(false);
    }
    let has_surveyed = survey::slice(env)?;
    let Some(mut job) = Job::first_due(env)? else { return Ok(has_surveyed) };
    let outcome = match job.kind {
        Kind::Move | Kind::MoveOn => upload::run(env, &mut job),
        Kind::Collect => collect::run(env, &job),
    };
    if outcome.is_err() {
        env.transact(|tx| job.put_off(tx, limits::ARCHIVE_RETRY_MS))?;
    }
    outcome.map(|()| true)
}

/// How long the oldest job has been due.
pub fn lag_ms(env: &Env) -> Result<u64, StoreError> {
    let oldest =
        env.list(keys::jobs_until(env.now_ms()), 1)?.pop().and_then(|entry| Job::decode(&entry.key, None));
    Ok(oldest.map_or(0, |job| env.now_ms().saturating_sub(job.due_ms)))
}
