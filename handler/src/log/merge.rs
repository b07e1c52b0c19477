//! Merges a log's cold chunks into segments.
//!
//! The append that seals a chunk starts a task, unless the head says that one is pending. The task follows
//! the log at a distance, and ends once the log has stood still. Only then does it touch the head, so it
//! does not conflict with appends.

use std::ops::ControlFlow;

use super::keys::{self, Summary};
use super::piece::Piece;
use super::segment::{self, Builder};
use super::{Head, LogId, Position, Writer, archive};
use crate::base::due::{Progress, Task};
use crate::base::format::Format;
use crate::base::keyspace::Fields;
use crate::base::store::{Found, Intact, Range, Scan, StoreError, Tx};
use crate::base::{Env, limits};

pub const MERGE: Task = Task(3);

/// Pieces in one slice, and earlier ones that it may take in.
const SLICE_PIECES: u32 = 2048;
const EARLIER_PIECES: u32 = 12;

#[derive(Clone, Copy)]
struct Subject {
    log: LogId,
    from: u64,
    /// Records below this number are cold when the task falls due.
    cold_below: u64,
    /// It is the task that the head speaks of, and goes on to later records.
    follows: bool,
}

impl Subject {
    fn encode(self) -> Vec<u8> {
        [self.log.0, self.from, self.cold_below, self.follows.into()].map(u64::to_be_bytes).concat()
    }

    fn schedule(self, tx: &mut Tx) {
        MERGE.schedule(tx, tx.now_ms().saturating_add(limits::COLD_MS), &self.encode());
    }
}

/// Starts the task that follows a log, from a chunk that is being sealed.
pub(super) fn follow(tx: &mut Tx, log: LogId, sealed: &Summary) {
    Subject { log, from: sealed.first_seq_num.unwrap_or(0), cold_below: sealed.end(), follows: true }
        .schedule(tx);
}

/// Has all the chunks merged that the log with this entry for a head has so far.
pub fn merge_all(tx: &mut Tx, head: &Found) {
    let decoded = head.value.as_ref().ok().and_then(|value| Head::decode(value).ok());
    if let Some((log, head)) = keys::log(&head.key).zip(decoded)
        && head.stored_bytes() > 0
        && head.open_seq_num() > 0
    {
        Subject { log, from: 0, cold_below: head.open_seq_num(), follows: false }.schedule(tx);
    }
}

pub fn merge(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (log, from, cold_below) = (LogId(fields.number()?), fields.number()?, fields.number()?);
    let mut subject = Subject { log, from, cold_below, follows: fields.number()? != 0 };
    let Some(head) = env.get(&keys::head(log))?.map(|value| Head::decode(&value)).transpose()? else {
        return Ok(Progress::Done);
    };
    // Until all have one, the upgrade counts on the chunks without a checksum being a log's oldest.
    if Format::load(env.store)?.done == 0 {
        subject.schedule(tx);
        return Ok(Progress::Done);
    }
    let sealed_below = head.open_seq_num();
    if subject.follows && head.last_append_ms.saturating_add(limits::COLD_MS) <= tx.now_ms() {
        subject.cold_below = sealed_below;
    }
    if let Some(from) = merge_some(env, tx, subject, head.trim_point)? {
        return Ok(Progress::Next(Subject { from, ..subject }.encode()));
    }
    if !subject.follows {
        return Ok(Progress::Done);
    }
    let mut next = Subject { from: subject.cold_below, cold_below: sealed_below, ..subject };
    if next.from >= next.cold_below {
        let Some(mut writer) = Writer::open(tx, log)? else { return Ok(Progress::Done) };
        if writer.head.open_seq_num() == sealed_below {
            writer.head.is_merge_pending = false;
            return writer.save(tx).map(|()| Progress::Done);
        }
        next.cold_below = writer.head.open_seq_num();
    }
    next.schedule(tx);
    Ok(Progress::Done)
}

/// Merges one scan's worth of pieces. Returns where to go on, if there may be more.
fn merge_some(env: &Env, tx: &mut Tx, subject: Subject, trim_point: u64) -> Result<Option<u64>, StoreError> {
    let (log, now_ms) = (subject.log, tx.now_ms());
    let range = Range::new(keys::chunk(log, subject.from), keys::chunk(log, subject.cold_below));
    let page =
        env.scan(&Scan { max_bytes: limits::SEGMENT_RAW_BYTES as u32, ..range.first(SLICE_PIECES) })?;
    let scanned_to = page.entries.last().and_then(|last| keys::last_seq_num(&last.key));
    let next = scanned_to.filter(|_| !page.is_last).map(|last| last.max(subject.from).saturating_add(1));

    // What is damaged stays as it is, and so does what is about to be freed.
    let worth_merging = |Found { key, value }| {
        Piece::decode(&key, value.ok()?).filter(|piece| {
            let Summary { last, expires_at_ms, .. } = piece.summary;
            !piece.is_full
                && last.seq_num >= trim_point
                && expires_at_ms > now_ms.saturating_add(limits::COLD_MS)
        })
    };
    let mut pieces: Vec<Piece> = page.entries.into_iter().filter_map(worth_merging).collect();
    let Some(first) = pieces.first() else { return Ok(next) };

    // An earlier piece is taken in only if it is not much larger, so a slow log is rewritten only a few times.
    let earlier = keys::chunks(log).before(&keys::chunk(log, first.first_seq_num()));
    let scan =
        Scan { reverse: true, max_bytes: limits::SEGMENT_BYTES as u32, ..earlier.first(EARLIER_PIECES) };
    let (newest, mut raw_bytes) = (first.summary, pieces.iter().map(|piece| piece.raw_bytes).sum::<u64>());
    for piece in env.scan(&scan)?.entries.into_iter().map_while(worth_merging) {
        if piece.raw_bytes > 2 * raw_bytes
            || !adjoin(&piece.summary, &pieces[0].summary)
            || newest.expires_at_ms > latest_shared_expiry_ms(&piece, now_ms)?
        {
            break;
        }
        raw_bytes += piece.raw_bytes;
        pieces.insert(0, piece);
    }

    let pieces = still_there(tx, log, pieces)?;
    let (mut rest, mut has_merged) = (pieces.as_slice(), false);
    while let Some(first) = rest.first() {
        let (mut builder, mut taken) = (Builder::default(), 0);
        let latest_ms = latest_shared_expiry_ms(first, now_ms)?;
        while let Some(piece) = rest.get(taken).filter(|_| !builder.is_full())
            && (taken == 0
                || adjoin(&rest[taken - 1].summary, &piece.summary)
                    && piece.summary.expires_at_ms <= latest_ms)
        {
            let _ = piece.visit(Position::default(), |record| {
                builder.push(&record);
                ControlFlow::<()>::Continue(())
            })?;
            taken += 1;
        }
        if taken == rest.len() && !builder.is_full() && has_merged && next.is_some() {
            // The next slice has the pieces that fill this segment.
            return Ok(Some(first.first_seq_num()));
        }
        if taken > 1 || !segment::is_segment(&first.value) {
            let end = replace(tx, log, first, builder);
            archive::note_merged(tx, log, first.first_seq_num()..end)?;
            has_merged = true;
        }
        rest = &rest[taken..];
    }
    Ok(next)
}

/// The task that frees a segment is that of its last record, so no earlier one may outlive that.
fn adjoin(one: &Summary, next: &Summary) -> bool {
    next.first_seq_num == Some(one.end()) && one.expires_at_ms <= next.expires_at_ms
}

/// How long the space of a piece may wait for later records: a sixteenth of the life that it has left, or an
/// hour. A segment's counts from its first record, or each merge would add to the wait.
fn latest_shared_expiry_ms(piece: &Piece, now_ms: u64) -> Result<u64, StoreError> {
    let mut expiry_ms = piece.summary.expires_at_ms;
    if segment::is_segment(&piece.value) {
        let first = piece.visit(Position::default(), |record| ControlFlow::Break(record.expires_at_ms))?;
        expiry_ms = first.break_value().unwrap_or(expiry_ms);
    }
    Ok(expiry_ms.saturating_add((expiry_ms.saturating_sub(now_ms) / 16).min(3_600_000)))
}

/// The pieces that the transaction finds in the index. It then conflicts with whatever frees or merges them.
fn still_there(tx: &mut Tx, log: LogId, pieces: Vec<Piece>) -> Result<Vec<Piece>, StoreError> {
    let keys: Vec<_> = pieces.iter().map(|piece| keys::summary(log, piece.summary.last)).collect();
    tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    let mut there = Vec::with_capacity(pieces.len());
    for (piece, key) in pieces.into_iter().zip(&keys) {
        // Moving a segment to the archive leaves the index as it is.
        let has_moved = tx.env().archive().is_some()
            && segment::is_segment(&piece.value)
            && tx.get(&keys::chunk(log, piece.summary.last.seq_num)).intact()?.flatten().as_ref()
                != Some(&piece.value);
        if !has_moved && piece.summary.is_stored(key, tx.get(key).intact()?.flatten().as_deref()) {
            there.push(piece);
        }
    }
    Ok(there)
}

/// Puts a segment in the place of the pieces that it was built from, and returns the number after them.
fn replace(tx: &mut Tx, log: LogId, first: &Piece, builder: Builder) -> u64 {
    let (first, (summary, value)) = (first.summary.last, builder.finish());
    tx.delete_range(Range::new(keys::chunk(log, first.seq_num), keys::chunk(log, summary.end())));
    tx.delete_range(Range::new(keys::summary(log, first), keys::summary(log, summary.after())));
    let entry = summary.encode(log);
    tx.put(entry.key, entry.value);
    tx.put(keys::chunk(log, summary.last.seq_num), value);
    summary.end()
}
