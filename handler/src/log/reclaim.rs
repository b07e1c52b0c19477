//! Frees the space of records that have expired, or were trimmed or deleted.
//!
//! Records that expire at about the same time share one task, which names the first of them. It frees
//! chunks from there until it meets a live one, so a shortened retention leaves a hole.

use super::keys::{self, Summary};
use super::piece::Piece;
use super::{Head, LogId, Position, Retention, Writer, archive, chunk};
use crate::base::due::{Progress, Task};
use crate::base::keyspace::Fields;
use crate::base::store::{Found, Intact, Range, StoreError, Tx};
use crate::base::{Env, limits};

pub const RECLAIM: Task = Task(1);

const NEVER: u64 = u64::MAX;
/// About the metered size of a chunk of the smallest records.
const SMALLEST_CHUNK_BYTES: u64 = 512;
/// Index entries in one slice: the most for a log that is being written, and for a deleted one.
const MAX_ENTRIES: u32 = 8192;
const PURGE_ENTRIES: u32 = 1024;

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

/// Deletes a log whose head cannot be trusted, or is gone.
pub(super) fn discard(tx: &mut Tx, log: LogId) {
    tx.delete(keys::head(log));
    schedule(tx, tx.now_ms(), log, Position::default());
}

/// The log that a task with this subject frees whole, if it has been deleted.
pub fn purged_by(subject: &[u8]) -> Option<LogId> {
    let (log, rest) = subject.split_first_chunk()?;
    rest.starts_with(&[0; 16]).then(|| LogId(u64::from_be_bytes(*log)))
}

/// The subject is the log and a position. Once a slice has left some, it also has the log's size by then.
pub fn reclaim(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (log, timestamp, seq_num) = (LogId(fields.number()?), fields.number()?, fields.number()?);
    let from = Position { seq_num, timestamp };
    let Some(durable) = env.get(&keys::head(log))?.map(|value| Head::decode(&value)).transpose()? else {
        // A deletion has a task of its own, from the front.
        return if from == Position::default() { purge(env, tx, log) } else { Ok(Progress::Done) };
    };
    // A slice frees twice what was written since the last on top of its share, so no writer outruns it.
    let written_bytes = fields.number().map_or(0, |then| durable.written_bytes.saturating_sub(then));
    let extra_bytes = written_bytes.saturating_mul(2).min(limits::SWEEP_CATCH_UP_BYTES);
    let max_entries =
        (limits::SWEEP_TASK_CHUNKS + (extra_bytes / SMALLEST_CHUNK_BYTES) as u32).min(MAX_ENTRIES);
    let page = env.scan(&keys::summaries(log).from(&keys::summary(log, from)).first(max_entries))?;

    let (mut dead, mut freed_bytes, mut has_met_live) = (Vec::new(), 0, false);
    let mut entries = page.entries.iter();
    while freed_bytes < limits::SWEEP_TASK_BYTES + extra_bytes
        && let Some(entry) = entries.next()
    {
        let Some(summary) = summary_at(env, log, entry, durable.trim_point)? else { continue };
        has_met_live = !is_dead(&summary, tx.now_ms(), durable.trim_point);
        if has_met_live {
            break;
        }
        freed_bytes += summary.metered_bytes;
        dead.push((summary, entry));
    }
    // The scan does not show what has just been freed or merged, which must not be counted twice.
    tx.prefetch(&dead.iter().map(|(_, entry)| entry.key.as_slice()).collect::<Vec<_>>())?;
    for (_, entry) in &dead {
        if tx.get(&entry.key).intact()? != entry.value.clone().ok().map(Some) {
            return Ok(Progress::More);
        }
    }
    // The head comes last, since appends conflict with the transaction from here on.
    let Some(mut writer) = Writer::open(tx, log)? else { return Ok(Progress::More) };
    let dead: Vec<Summary> = dead.into_iter().map(|(summary, _)| summary).collect();
    if let Some(last) = dead.last() {
        writer.head.freed_below = writer.head.freed_below.max(last.end());
    }
    // Nor does it show a chunk that has just been sealed, which this task may be the only one to free.
    let is_scan_whole = page.is_last && writer.head.open_seq_num() == durable.open_seq_num();
    let is_done =
        has_met_live || (entries.len() == 0 && (is_scan_whole || (dead.is_empty() && !page.is_last)));
    // A trim in the same millisecond as this task's has this task too.
    let is_trim_new = writer.head.trim_point != durable.trim_point;
    let reached = if is_done { u64::MAX } else { dead.last().map_or(0, Summary::end) };
    free(tx, log, from, &dead, durable.trim_point.min(reached));
    if let Some(last) = dead.last() {
        archive::note_freed(tx, log, from.seq_num.min(dead[0].last.seq_num)..last.end())?;
    }
    update_head(tx, writer, &dead)?;
    if is_done && !is_trim_new {
        return Ok(Progress::Done);
    }
    let from = dead.last().map_or(from, Summary::after);
    Ok(Progress::Next(
        [log.0, from.timestamp, from.seq_num, durable.written_bytes].map(u64::to_be_bytes).concat(),
    ))
}

/// What an entry of the index says. For a damaged one, the piece that its key names speaks instead, or
/// else its key alone, if that lies below the trim point.
fn summary_at(env: &Env, log: LogId, entry: &Found, trim_point: u64) -> Result<Option<Summary>, StoreError> {
    if let Some(summary) = Summary::found(entry) {
        return Ok(Some(summary));
    }
    let key = keys::chunk(log, keys::last_seq_num(&entry.key).unwrap_or(0));
    let piece = env.get(&key).intact()?.flatten().and_then(|value| Piece::decode(&key, value));
    let of_piece =
        piece.map(|piece| piece.summary).filter(|summary| *keys::summary(log, summary.last) == entry.key);
    let of_key =
        Summary::decode(&entry.key, &[0; 16]).ok().filter(|summary| summary.last.seq_num < trim_point);
    Ok(of_piece.or(of_key))
}

fn is_dead(piece: &Summary, now_ms: u64, trim_point: u64) -> bool {
    piece.expires_at_ms <= now_ms || piece.last.seq_num < trim_point
}

/// Deletes pieces. Between two that have expired may lie a live one whose index entry is lost, unless they
/// adjoin. Below the trim point all goes, whatever is damaged there.
fn free(tx: &mut Tx, log: LogId, from: Position, dead: &[Summary], trimmed_below: u64) {
    tx.delete_range(Range::new(keys::chunk(log, from.seq_num), keys::chunk(log, trimmed_below)));
    for run in dead.chunk_by(|one, next| next.first_seq_num == Some(one.end())) {
        let (first, last) = (run[0].last.seq_num, run[run.len() - 1]);
        if first < from.seq_num || last.end() > trimmed_below {
            tx.delete_range(Range::new(keys::chunk(log, first), keys::chunk(log, last.end())));
        }
    }
    if let Some(last) = dead.last() {
        tx.delete_range(Range::new(keys::summary(log, from), keys::summary(log, last.after())));
    }
}

/// Frees the first pieces of a deleted log, and with the last of them whatever else is under its keys.
fn purge(env: &Env, tx: &mut Tx, log: LogId) -> Result<Progress, StoreError> {
    let page = env.scan(&keys::summaries(log).first(PURGE_ENTRIES))?;
    let mut end = None;
    let mut freed_bytes = 0;
    for summary in page.entries.iter().filter_map(Summary::found) {
        if freed_bytes < limits::SWEEP_TASK_BYTES {
            (end, freed_bytes) = (Some(summary.after()), freed_bytes + summary.metered_bytes);
        }
    }
    tx.freed_bytes += freed_bytes;
    let Some(end) = end.filter(|_| !page.is_last || freed_bytes >= limits::SWEEP_TASK_BYTES) else {
        tx.delete_range(keys::chunks(log));
        tx.delete_range(keys::summaries(log));
        return archive::note_freed(tx, log, 0..u64::MAX).map(|()| Progress::Done);
    };
    tx.delete_range(keys::chunks(log).before(&keys::chunk(log, end.seq_num)));
    tx.delete_range(keys::summaries(log).before(&keys::summary(log, end)));
    Ok(Progress::More)
}

/// Counts the bytes that sealed pieces freed, and frees the open chunk too if it is dead.
fn update_head(tx: &mut Tx, mut writer: Writer, dead: &[Summary]) -> Result<(), StoreError> {
    let head = &mut writer.head;
    let mut freed_bytes: u64 = dead.iter().map(|piece| piece.metered_bytes).sum();
    let open = chunk::summarize(&head.open_chunk)?;
    let is_open_dead = !head.open_chunk.is_empty() && is_dead(&open, tx.now_ms(), head.trim_point);
    if is_open_dead {
        head.open_chunk.clear();
        head.freed_below = head.tail.seq_num;
        freed_bytes += open.metered_bytes;
    }
    head.reclaimed_bytes += freed_bytes;
    tx.freed_bytes += freed_bytes;
    // An append that read the clock long ago must not count on a task that has already run.
    let is_last_task_spent = (1..=tx.now_ms()).contains(&head.reclaim_due_ms);
    if is_last_task_spent {
        head.reclaim_due_ms = 0;
    }
    if !dead.is_empty() || is_open_dead || is_last_task_spent { writer.save(tx) } else { Ok(()) }
}
