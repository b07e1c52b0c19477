//! Carries out the work that is due, and any upgrade of the format, in bounded slices.
//!
//! Readers hide what has expired by looking at the clock, so nothing is wrong while the sweep is late.

use super::{census, damage, upgrade};
use crate::api::aws::access_key;
use crate::api::dynamodb::tables;
use crate::api::s2::control::{delete_on_empty, deletion, empty_check, token_expiry};
use crate::base::due::{self, Progress, Task};
use crate::base::format::Format;
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{Env, limits, usage};
use crate::catalog::{changes, orphans};
use crate::log;

pub const PATH: &str = "/_tailrace/sweep";

/// The server's total of the times that a task, or a slice of an upgrade, has failed.
pub const FAILURES: &str = "sweep-failures";
/// The same for the work on the archive.
pub const ARCHIVE_FAILURES: &str = "archive-failures";

/// The copies of the format's record, which every scan of the due index starts with.
const FORMAT_ENTRIES: u32 = 2;

/// Does one bounded slice of a task, given its subject.
type Work = fn(&Env, &mut Tx, &[u8]) -> Result<Progress, StoreError>;

const TASKS: [(Task, &str, Work); 11] = [
    (log::RECLAIM, "freeing records", log::reclaim),
    (usage::PRUNE, "dropping usage counts", usage::prune),
    (log::MERGE, "merging cold records", log::merge),
    (orphans::COLLECT, "freeing what a damaged stream or table left", census::collect),
    (deletion::PURGE_STREAM, "deleting a stream", deletion::purge_stream),
    (deletion::PURGE_BASIN, "deleting a basin", deletion::purge_basin),
    (empty_check::TASK, "deleting an empty stream", delete_on_empty::run),
    (token_expiry::PRUNE, "removing an expired access token", token_expiry::prune),
    (tables::TASK, "an expiry, a backfill or a purge in a table", tables::run_task),
    (changes::DROP_CLOSED, "dropping a table's closed stream", changes::drop_closed),
    (access_key::PRUNE, "removing an expired access key", access_key::prune),
];

/// Runs slices until nothing is due or the time is up. Returns whether more may be due.
pub fn run(env: &Env) -> Result<bool, StoreError> {
    repeat(env, slice)
}

/// As `run`, for the work on the archive.
pub fn run_archive(env: &Env) -> Result<bool, StoreError> {
    let counted = |_: &StoreError| env.usage.borrow_mut().add_total(usage::SERVER, ARCHIVE_FAILURES, 1);
    repeat(env, log::archive::slice).inspect_err(counted)
}

fn repeat(env: &Env, slice: fn(&Env) -> Result<bool, StoreError>) -> Result<bool, StoreError> {
    let deadline_ms = env.clock.monotonic_ms() + limits::SWEEP_REQUEST_MS;
    while slice(env)? {
        if env.clock.monotonic_ms() >= deadline_ms || env.must_wind_up() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Runs a slice, if it is left to requests. The request goes on whatever comes of it.
pub fn in_passing(env: &Env) {
    if env.settings.sweep_on_request
        && let Err(error) = slice(env)
    {
        eprintln!("the sweep failed: {error}");
    }
}

/// Runs the oldest due tasks, and a slice of any upgrade. Returns whether there was anything to do.
pub fn slice(env: &Env) -> Result<bool, StoreError> {
    let now_ms = env.now_ms();
    let scan =
        |share| env.store.scan(&due::until(now_ms).first(limits::SWEEP_SLICE_TASKS * share + FORMAT_ENTRIES));
    let mut entries = scan(1)?;
    let (format, is_whole) =
        Format::among(&entries).inspect_err(|newer| _ = env.refusal.set(newer.clone()))?;
    let share = 1
        + (lag_ms(now_ms, entries.iter().map(|entry| &entry.key)) / 1000)
            .min((limits::SWEEP_SHARES - 1).into()) as u32;
    if share > 1 && entries.len() >= limits::SWEEP_SLICE_TASKS as usize {
        entries = scan(share)?;
    }
    let keys: Vec<&[u8]> =
        entries.iter().map(|entry| &*entry.key).filter(|key| !Format::is_key(key)).collect();
    let batch = Batch { env, share, is_crowded: keys.len() >= (limits::SWEEP_SLICE_TASKS * share) as usize };
    // Merging takes long, so it must not share a transaction with work that appends conflict with.
    // Nor does it take more for being late: nothing grows faster for that.
    let (merges, others): (Vec<_>, Vec<_>) = keys.iter().partition(|key| is_merge(key));
    let outcome = batch.run(&others).and_then(|()| Batch { share: 1, ..batch }.run(&merges));
    let must_upgrade = !(is_whole && format.is_current());
    let upgraded = if must_upgrade { upgrade::slice(env, &format) } else { Ok(()) };
    if let Err(error) = &upgraded {
        report_failure(env, &format!("the upgrade failed {}: {error}", upgrade::place(&format)));
    }
    damage::report(env);
    outcome?;
    match upgraded {
        Err(error) if keys.is_empty() => Err(error),
        _ => Ok(must_upgrade || !keys.is_empty()),
    }
}

fn report_failure(env: &Env, line: &str) {
    eprintln!("{line}");
    env.usage.borrow_mut().add_total(usage::SERVER, FAILURES, 1);
}

fn is_merge(key: &[u8]) -> bool {
    matches!(Task::parse(key), Ok((log::MERGE, _)))
}

/// How long the first of these entries of the due index has been due.
fn lag_ms<'a>(now_ms: u64, mut keys: impl Iterator<Item = &'a Vec<u8>>) -> u64 {
    keys.find_map(|key| due::time_ms(key)).map_or(0, |due_ms| now_ms.saturating_sub(due_ms))
}

/// How far behind the sweep is.
pub struct Backlog {
    /// The tasks that are due, counted up to `SWEEP_COUNTED_TASKS`.
    pub tasks: usize,
    pub lag_ms: u64,
    pub format: Format,
}

pub fn backlog(env: &Env) -> Result<Backlog, StoreError> {
    let now_ms = env.now_ms();
    let entries = env.store.scan(&due::until(now_ms).first(limits::SWEEP_COUNTED_TASKS + FORMAT_ENTRIES))?;
    let keys = || entries.iter().map(|entry| &entry.key).filter(|key| !Format::is_key(key));
    Ok(Backlog { tasks: keys().count(), lag_ms: lag_ms(now_ms, keys()), format: Format::among(&entries)?.0 })
}

/// Whether a key of the due index names a task that this release has.
pub fn knows(key: &[u8]) -> bool {
    find(key).is_ok()
}

fn find(key: &[u8]) -> Result<(Task, &'static str, Work, &[u8]), StoreError> {
    let (task, subject) = Task::parse(key)?;
    let (_, name, work) =
        TASKS.iter().find(|known| known.0 == task).ok_or_else(|| StoreError::corrupt("task"))?;
    Ok((task, name, *work, subject))
}

/// Runs tasks in one transaction, as many as its share allows.
struct Batch<'a> {
    env: &'a Env<'a>,
    share: u32,
    /// More tasks may be due than the slice has seen.
    is_crowded: bool,
}

impl Batch<'_> {
    fn run(&self, keys: &[&[u8]]) -> Result<(), StoreError> {
        if keys.is_empty() {
            return Ok(());
        }
        match self.commit(keys, None) {
            // The store has failed, perhaps on the data of one task. Halving finds that one.
            Err(StoreError::Failed(_)) if keys.len() > 1 => {
                let (first, second) = keys.split_at(keys.len() / 2);
                self.run(first).and_then(|()| self.run(second))
            }
            Err(error @ StoreError::Failed(_)) => self.commit(keys, Some(&error)),
            outcome => outcome,
        }
    }

    /// With `failure`, the tasks are not run but put off for that reason.
    fn commit(&self, keys: &[&[u8]], failure: Option<&StoreError>) -> Result<(), StoreError> {
        let failures = self.env.transact(|tx| {
            let deadline_ms = self.env.clock.monotonic_ms() + limits::SWEEP_SLICE_MS * u64::from(self.share);
            let (mut failures, mut is_spent) = (Vec::new(), false);
            tx.prefetch(keys)?;
            // The clock may have stepped back since the scan. A task that ran early would be spent for nothing.
            let still_due = due::until(tx.now_ms());
            for key in keys.iter().filter(|key| still_due.contains(key)) {
                if !is_spent {
                    failures.extend(self.take(tx, key, failure)?);
                    is_spent = tx.held_bytes >= limits::SWEEP_SLICE_BYTES * self.share as usize
                        || tx.freed_bytes >= limits::SWEEP_TASK_BYTES * u64::from(self.share)
                        || self.env.clock.monotonic_ms() >= deadline_ms;
                } else if self.is_crowded && is_merge(key) && tx.get(key).intact()? != Some(None) {
                    // Merging can wait, and what is queued behind it may not.
                    tx.delete(*key);
                    log::MERGE.schedule(tx, tx.now_ms(), Task::parse(key)?.1);
                }
            }
            Ok::<_, StoreError>(failures)
        })?;
        failures.iter().for_each(|line| report_failure(self.env, line));
        Ok(())
    }

    /// Runs a slice of one task. If that fails, it puts the task off, and returns the line for the log.
    fn take(
        &self,
        tx: &mut Tx,
        key: &[u8],
        failure: Option<&StoreError>,
    ) -> Result<Option<String>, StoreError> {
        let value = tx.get(key).intact()?;
        // Another sweep may have got here first.
        if value == Some(None) {
            return Ok(None);
        }
        tx.delete(key);
        let outcome = tx.all_or_nothing(|tx| {
            failure.map_or(Ok(()), |failure| Err(failure.clone()))?;
            let (task, _, work, subject) = find(key)?;
            // What goes on goes to the back of the queue, so that one long job holds up no other.
            match work(self.env, tx, subject)? {
                Progress::Done => {}
                Progress::More => task.schedule(tx, tx.now_ms(), subject),
                Progress::Next(subject) => task.schedule(tx, tx.now_ms(), &subject),
            }
            Ok(())
        });
        let Err(error @ StoreError::Failed(_)) = outcome else { return outcome.map(|()| None) };
        let name = find(key).map_or("a task of an unknown kind", |(_, name, ..)| name);
        // A damaged entry has had its try. If it makes no sense, it never will.
        let Some((task, subject)) = Task::parse(key).ok().filter(|_| value.is_some() || !error.is_damage())
        else {
            return Ok(Some(format!("the sweep failed at {name}, and dropped its damaged entry: {error}")));
        };
        let earlier = value.flatten().and_then(|value| value.first().copied()).unwrap_or(0);
        let wait_ms = (limits::SWEEP_RETRY_MS << earlier.min(32)).min(limits::SWEEP_RETRY_MAX_MS);
        task.retry(tx, tx.now_ms().saturating_add(wait_ms), subject, earlier.saturating_add(1));
        Ok(Some(format!("the sweep failed at {name}, and tries again in {} s: {error}", wait_ms / 1000)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_task_keeps_the_number_that_it_is_stored_under() {
        assert_eq!(super::TASKS.map(|(task, ..)| task.0), [1, 2, 3, 4, 16, 17, 18, 19, 32, 33, 48]);
    }
}
