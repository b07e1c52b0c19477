//! Checks all that is stored of one log, a bounded step at a time, while it is being written.

use std::ops::ControlFlow;

use super::keys::{self, Summary};
use super::piece::Piece;
use super::walk::{Part, Walk};
use super::{Head, LogId, Position, ReadError, chunk, segment};
use crate::base::findings::Findings;
use crate::base::keyspace::Space;
use crate::base::store::{Source, StoreError};
use crate::base::{Env, limits};

const INDEX_ENTRIES: u32 = 1024;

/// Checks on from `after`, which is empty at first. Returns the next `after`, if there is more.
///
/// A log that has no head has nothing to check.
pub fn audit(
    env: &Env,
    log: LogId,
    after: &[u8],
    findings: &mut Findings,
) -> Result<Option<Vec<u8>>, StoreError> {
    if Space::of(after) == Some(Space::TimeIndex) {
        return audit_index(env, log, after, findings);
    }
    let head = match env.inspect(&[&keys::head(log)])?.pop() {
        Some(Ok(Some(value))) => Head::decode(&value).ok().filter(is_consistent),
        Some(Err(_)) => None,
        _ => return Ok(None),
    };
    findings.checked += u64::from(after.is_empty());
    let Some(head) = head else {
        findings.add("its head, which holds its tail and its newest records, is damaged");
        return Ok(None);
    };
    match audit_pieces(env, log, &head, keys::last_seq_num(after).unwrap_or(0), findings) {
        Ok(next) if next < head.open_seq_num() => Ok(Some(keys::chunk(log, next).into())),
        Ok(next) => Ok((next > 0).then(|| keys::summaries(log).start)),
        Err(ReadError::Deleted) => Ok(None),
        Err(ReadError::Store(error)) => Err(error),
    }
}

fn is_consistent(head: &Head) -> bool {
    let ends_at_tail = || chunk::summarize(&head.open_chunk).is_ok_and(|open| open.after() == head.tail);
    head.trim_point <= head.tail.seq_num && (head.open_chunk.is_empty() || ends_at_tail())
}

/// Checks about one scan's worth of pieces from record `from`, and returns the number after them.
fn audit_pieces(
    env: &Env,
    log: LogId,
    head: &Head,
    from: u64,
    findings: &mut Findings,
) -> Result<u64, ReadError> {
    let (mut walk, mut pieces, mut lost) = (Walk::new(env, log, head, from, 0), Vec::new(), Vec::new());
    let mut raw_bytes = 0;
    while let Some(part) = walk.part(limits::READ_SCAN_BYTES as u32)? {
        match part {
            Part::Lost(records) => lost.push(records),
            Part::Piece(piece) => {
                raw_bytes += piece.raw_bytes;
                let (summary, stored) = (piece.summary, piece.value.clone());
                if segment::is_stub(&stored) && env.archive().is_none() {
                    findings.archived += 1;
                    pieces.push((summary, stored));
                } else {
                    match walk.load(piece, Source::Origin)? {
                        Some(Part::Piece(piece)) if is_sound(&piece) => pieces.push((summary, stored)),
                        Some(Part::Piece(piece)) => lost.push(piece.first_seq_num()..summary.end()),
                        Some(Part::Lost(records)) => findings.add(format_args!(
                            "records {} to {} are damaged or missing in the archive",
                            records.start,
                            records.end - 1
                        )),
                        None => {}
                    }
                }
            }
        }
        if walk.is_between_scans() || raw_bytes >= limits::SWEEP_TASK_BYTES {
            break;
        }
    }
    findings.checked += (pieces.len() + walk.damaged.len()) as u64;
    for records in &lost {
        findings.add(format_args!("records {} to {} are damaged or missing", records.start, records.end - 1));
    }
    for last in walk.damaged.iter().filter(|last| lost.iter().all(|records| !records.contains(last))) {
        findings
            .add(format_args!("the entry for the records up to {last} is damaged, or is not one of its own"));
    }

    let keys: Vec<_> = pieces.iter().map(|(summary, _)| keys::summary(log, summary.last)).collect();
    let entries = env.inspect(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    for (((summary, stored), key), entry) in pieces.into_iter().zip(&keys).zip(entries) {
        let (first, last) = (summary.first_seq_num.unwrap_or(0), summary.last.seq_num);
        // A piece that has been freed or merged since never comes back.
        if entry.is_ok_and(|value| !summary.is_stored(key, value.as_deref()))
            && env.inspect(&[&keys::chunk(log, last)])? == [Ok(Some(stored))]
        {
            findings.add(format_args!("its time index is wrong about records {first} to {last}"));
        }
    }
    Ok(walk.next)
}

/// Whether every record decodes, in the order of time, and they add up to the summary.
fn is_sound(piece: &Piece) -> bool {
    let mut seen = Summary::default();
    let flow = piece.visit(Position::default(), |record| {
        if record.timestamp < seen.last.timestamp {
            return ControlFlow::Break(());
        }
        seen.add(&record);
        ControlFlow::Continue(())
    });
    flow == Ok(ControlFlow::Continue(())) && seen == piece.summary
}

fn audit_index(
    env: &Env,
    log: LogId,
    after: &[u8],
    findings: &mut Findings,
) -> Result<Option<Vec<u8>>, StoreError> {
    let mut page = env.scan(&keys::summaries(log).after(after).first(INDEX_ENTRIES))?;
    findings.checked += page.entries.len() as u64;
    for entry in page.entries.iter().filter(|entry| Summary::found(entry).is_none()) {
        let last = keys::last_seq_num(&entry.key).unwrap_or(0);
        findings.add(format_args!("the entry of its time index for the records up to {last} is damaged"));
    }
    Ok(page.entries.pop().filter(|_| !page.is_last).map(|last| last.key))
}
