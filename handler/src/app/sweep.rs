//! Carries out the work that is due, in bounded slices.
//!
//! Readers hide what has expired by looking at the clock, so nothing is wrong while the sweep is late.

use crate::api::dynamodb::tables;
use crate::api::s2::control::{delete_on_empty, deletion, empty_check};
use crate::base::due::{self, Progress, Task};
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits, usage};
use crate::catalog::changes;
use crate::log;

/// Does one bounded slice of a task, given its subject.
type Work = fn(&Env, &mut Tx, &[u8]) -> Result<Progress, StoreError>;

const TASKS: [(Task, Work); 7] = [
    (log::RECLAIM, log::reclaim),
    (usage::PRUNE, usage::prune),
    (deletion::PURGE_STREAM, deletion::purge_stream),
    (deletion::PURGE_BASIN, deletion::purge_basin),
    (empty_check::TASK, delete_on_empty::run),
    (tables::TASK, tables::run_task),
    (changes::DROP_CLOSED, changes::drop_closed),
];

/// Runs slices until nothing is due or the time is up. Returns whether more may be due.
pub fn run(env: &Env) -> Result<bool, StoreError> {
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

/// Runs the oldest due tasks in one transaction. Returns whether there were any.
pub fn slice(env: &Env) -> Result<bool, StoreError> {
    let entries = env.store.scan(&due::until(env.now_ms()).first(limits::SWEEP_SLICE_TASKS))?;
    if entries.is_empty() {
        return Ok(false);
    }
    let keys: Vec<&[u8]> = entries.iter().map(|entry| entry.key.as_slice()).collect();
    env.transact(|tx| {
        tx.prefetch(&keys)?;
        // The clock may have stepped back since the scan. A task that ran early would be spent for nothing.
        let still_due = due::until(tx.now_ms());
        for key in keys.iter().filter(|key| still_due.contains(key)) {
            // Another sweep may have got here first.
            if tx.get(key)?.is_none() {
                continue;
            }
            tx.delete(*key);
            let (task, subject) = Task::parse(key)?;
            if perform(env, tx, task, subject)? == Progress::More {
                // It goes to the back of the queue, so that one long job holds up no other.
                task.schedule(tx, tx.now_ms(), subject);
                break;
            }
        }
        Ok(true)
    })
}

fn perform(env: &Env, tx: &mut Tx, task: Task, subject: &[u8]) -> Result<Progress, StoreError> {
    let (_, work) =
        TASKS.iter().find(|(known, _)| *known == task).ok_or_else(|| StoreError::corrupt("task"))?;
    work(env, tx, subject)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_task_keeps_the_number_that_it_is_stored_under() {
        assert_eq!(super::TASKS.map(|(task, _)| task.0), [1, 2, 16, 17, 18, 32, 33]);
    }
}
