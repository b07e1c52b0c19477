//! Frees the space of records that have expired, or were trimmed or deleted.
//!
//! Records that expire at about the same time share one task, which names the first of them. It frees
//! chunks from there until it meets a live one, so a shortened retention leaves a hole.

use super::keys::{self, Summary};
use super::{Head, LogId, Position, Retention, Writer, chunk};
use crate::base::due::{Progress, Task};
use crate::base::keyspace::Fields;
use crate::base::store::{Range, StoreError, Tx};
use crate::base::{Env, limits};

pub const RECLAIM: Task = Task(1);

const NEVER: u64 = u64::MAX;

/// When a record expires, and when its space is freed: within a sixteenth of its age, or an hour.
pub(super) fn expiry(written_ms: u64, retention: Retention) -> (u64, u64) {
    let Retention::AgeSecs(age_secs) = retention else { return (NEVER, NEVER) };
    let expires_at_ms = written_ms.saturating_add(age_secs.saturating_mul(1000));
    let step_ms = (age_secs / 16).clamp(1, 3600) * 1000;
    (expires_at_ms, expires_at_ms.checked_next_multiple_of(step_ms).unwrap_or(NEVER))
}

pub(super) fn schedule(tx: &mut Tx, due_ms: u64, log: LogId, from: Position) {
    if due_ms != NEVER {
        let subject = [log.0, from.timestamp, from.seq_num].map(u64::to_be_bytes);
        RECLAIM.schedule(tx, due_ms, subject.as_flattened());
    }
}

pub fn reclaim(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (log, timestamp, seq_num) = (LogId(fields.number()?), fields.number()?, fields.number()?);
    let durable = env.store.get(&keys::head(log))?.map(|value| Head::decode(&value)).transpose()?;
    // Readers count on a deleted log being freed from the front.
    let from = if durable.is_some() { Position { seq_num, timestamp } } else { Position::default() };
    let range = keys::summaries(log).from(&keys::summary(log, from));
    let entries = env.store.scan(&range.first(limits::SWEEP_TASK_CHUNKS))?;

    let writer = Writer::open(tx, log)?;
    let head = writer.as_ref().map(Writer::head);
    // The scan does not show what this slice or another has just freed, which must not be counted twice.
    if head.map(|head| head.reclaimed_bytes) != durable.as_ref().map(|head| head.reclaimed_bytes) {
        return Ok(Progress::More);
    }
    let (now_ms, trim_point) = (tx.now_ms(), head.map_or(u64::MAX, |head| head.trim_point));
    let summaries = entries.iter().map(Summary::decode).collect::<Result<Vec<_>, _>>()?;
    let dead = &summaries[..summaries.iter().take_while(|chunk| is_dead(chunk, now_ms, trim_point)).count()];
    if let (Some(first), Some(last)) = (dead.first(), dead.last()) {
        let end = Position { seq_num: last.last.seq_num + 1, ..last.last };
        tx.delete_range(Range::new(keys::chunk(log, first.last.seq_num), keys::chunk(log, end.seq_num)));
        tx.delete_range(Range::new(keys::summary(log, first.last), keys::summary(log, end)));
    }
    // Nor does it show a chunk that has just been sealed, which this task may be the only one to free.
    let is_scan_whole = head.map(Head::open_seq_num) == durable.as_ref().map(Head::open_seq_num);
    let may_be_more =
        dead.len() == summaries.len() && (dead.len() == limits::SWEEP_TASK_CHUNKS as usize || !is_scan_whole);
    if let Some(writer) = writer {
        update_head(tx, writer, dead.iter().map(|chunk| chunk.metered_bytes).sum())?;
    }
    Ok(if may_be_more { Progress::More } else { Progress::Done })
}

fn is_dead(chunk: &Summary, now_ms: u64, trim_point: u64) -> bool {
    chunk.expires_at_ms <= now_ms || chunk.last.seq_num < trim_point
}

/// Counts the bytes that sealed chunks freed, and frees the open chunk too if it is dead.
fn update_head(tx: &mut Tx, mut writer: Writer, mut freed_bytes: u64) -> Result<(), StoreError> {
    let head = &mut writer.head;
    let open = chunk::summarize(&head.open_chunk)?;
    if is_dead(&open, tx.now_ms(), head.trim_point) {
        head.open_chunk.clear();
        freed_bytes += open.metered_bytes;
    }
    head.reclaimed_bytes += freed_bytes;
    // An append that read the clock long ago must not count on a task that has already run.
    let is_last_task_spent = (1..=tx.now_ms()).contains(&head.reclaim_due_ms);
    if is_last_task_spent {
        head.reclaim_due_ms = 0;
    }
    if freed_bytes > 0 || is_last_task_spent { writer.save(tx) } else { Ok(()) }
}
