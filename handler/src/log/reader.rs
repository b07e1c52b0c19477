//! Seeks and reads over durable data.

use std::ops::ControlFlow;

use super::keys::{self, Summary};
use super::{Head, LogId, Record, chunk};
use crate::base::store::{Range, Scan, StoreError, Value};
use crate::base::{Env, limits};

/// Index entries in one scan, when passing over expired chunks.
const SKIP_ENTRIES: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the log has been deleted")]
    Deleted,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// About how much a read will take. It sizes the scans; the visitor decides where to stop.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    pub records: u64,
    pub metered_bytes: u64,
}

/// A log as of the moment its head was read.
///
/// The head is read first, and no seek or read goes past its tail. A write that lands afterwards is
/// therefore always ahead of every position that this returns, and is never skipped.
pub struct Reader<'a> {
    env: &'a Env<'a>,
    id: LogId,
    head: Head,
}

impl<'a> Reader<'a> {
    pub fn open(env: &'a Env<'a>, id: LogId) -> Result<Self, ReadError> {
        Self::at(env, id, env.store.get(&keys::head(id))?)
    }

    /// The log as of a durable value of its head.
    pub(crate) fn at(env: &'a Env<'a>, id: LogId, head: Value) -> Result<Self, ReadError> {
        Ok(Self { env, id, head: Head::decode(&head.ok_or(ReadError::Deleted)?)? })
    }

    /// The key to watch for a change to the log, and its value as this reader has it.
    pub(crate) fn watched(&self) -> (Vec<u8>, Vec<u8>) {
        (keys::head(self.id).into(), self.head.encode())
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Waits for the head to change, at most `timeout_ms`, and moves to the new one.
    pub fn wait(&mut self, timeout_ms: u64) -> Result<(), ReadError> {
        let timeout_ms = u32::try_from(timeout_ms).unwrap_or(u32::MAX);
        let (key, seen) = self.watched();
        *self = Self::at(self.env, self.id, self.env.store.watch(&key, Some(&seen), timeout_ms)?)?;
        Ok(())
    }

    /// Where to read from to get the records at or after `timestamp`: the tail if there are none.
    pub fn seek(&self, timestamp: u64) -> Result<u64, ReadError> {
        let open_seq_num = self.head.open_seq_num();
        if timestamp > self.head.tail.timestamp {
            return Ok(self.head.tail.seq_num);
        }
        let in_open_chunk = chunk::seek(&self.head.open_chunk, timestamp)?.unwrap_or(open_seq_num);
        if in_open_chunk > open_seq_num || open_seq_num == 0 {
            return Ok(in_open_chunk);
        }
        let from = keys::summary(self.id, super::Position { seq_num: 0, timestamp });
        let entry = self.env.store.scan(&keys::summaries(self.id).from(&from).first(1))?.pop();
        let last_seq_num = match entry.as_ref().map(Summary::decode).transpose()? {
            Some(summary) if summary.last.seq_num < open_seq_num => summary.last.seq_num,
            _ => return Ok(open_seq_num),
        };
        let chunk = self.env.store.get(&keys::chunk(self.id, last_seq_num))?.unwrap_or_default();
        Ok(chunk::seek(&chunk, timestamp)?.unwrap_or(last_seq_num + 1))
    }

    /// The number of the first record at or after `seq_num` that is neither trimmed nor expired.
    pub fn first_retained(&self, seq_num: u64, now_ms: u64) -> Result<Option<u64>, ReadError> {
        let want = Want { records: 1, metered_bytes: 1 };
        let found = self.read(seq_num, now_ms, want, |_| Ok::<_, ReadError>(ControlFlow::Break(())))?;
        Ok((found < self.head.tail.seq_num).then_some(found))
    }

    /// Visits the retained records from `seq_num` on, until the visitor declines one with `Break`.
    ///
    /// Returns where to go on from: the number of the declined record, or else the tail (or `seq_num`
    /// itself, if that lies beyond it).
    pub fn read<E: From<ReadError>>(
        &self,
        seq_num: u64,
        now_ms: u64,
        want: Want,
        mut visit: impl FnMut(Record) -> Result<ControlFlow<()>, E>,
    ) -> Result<u64, E> {
        let end = seq_num.max(self.head.tail.seq_num);
        if self.head.latest_expiry_ms <= now_ms {
            return Ok(end);
        }
        let mut next = seq_num.max(self.head.trim_point);
        let mut visit_chunk = |chunk: &[u8], next: &mut u64| {
            for record in chunk::records(chunk) {
                let record = record.map_err(ReadError::from)?;
                if record.seq_num < *next {
                    continue;
                }
                *next = record.seq_num;
                if record.expires_at_ms > now_ms && visit(record)?.is_break() {
                    return Ok::<_, E>(true);
                }
                *next += 1;
            }
            Ok(false)
        };
        while next < self.head.open_seq_num() {
            let chunks = self.scan_chunks(next, want)?;
            for chunk in &chunks {
                if visit_chunk(chunk, &mut next)? {
                    return Ok(next);
                }
            }
            next = self.pass_expired(chunks.last().map(Vec::as_slice), now_ms)?;
        }
        Ok(if visit_chunk(&self.head.open_chunk, &mut next)? { next } else { end })
    }

    /// The next sealed chunks from `seq_num` on.
    fn scan_chunks(&self, seq_num: u64, want: Want) -> Result<Vec<Vec<u8>>, ReadError> {
        let mean_bytes = self.head.written_bytes / self.head.tail.seq_num.max(1);
        // An eighth more and 32 bytes a record cover the framing, so that one scan is usually enough.
        let records = want.records.min(want.metered_bytes / mean_bytes.max(1) + 1);
        let bytes = records.saturating_mul(mean_bytes + mean_bytes / 8 + 32);
        let entries = self.env.store.scan(&Scan {
            range: Range::new(keys::chunk(self.id, seq_num), keys::chunk(self.id, self.head.open_seq_num())),
            reverse: false,
            max_entries: u32::MAX,
            max_bytes: bytes.clamp(1, limits::READ_SCAN_BYTES as u64) as u32,
        })?;
        // A scan shows one moment, and a deleted log is freed from the front. So only a gap at the front
        // can be a deletion, which must not pass for expiry.
        let starts_at = entries.first().and_then(|entry| chunk::first_seq_num(&entry.value));
        if starts_at.is_none_or(|starts_at| starts_at > seq_num) {
            Self::open(self.env, self.id)?;
        }
        Ok(entries.into_iter().map(|entry| entry.value).collect())
    }

    /// Where to go on after `chunk`. If that has expired, the index finds the next that has not.
    fn pass_expired(&self, chunk: Option<&[u8]>, now_ms: u64) -> Result<u64, ReadError> {
        let open_seq_num = self.head.open_seq_num();
        let Some(mut passed) = chunk.map(chunk::summarize).transpose()? else { return Ok(open_seq_num) };
        if passed.expires_at_ms <= now_ms {
            let range = keys::summaries(self.id).after(&keys::summary(self.id, passed.last));
            for entry in self.env.store.scan(&range.first(SKIP_ENTRIES))? {
                match Summary::decode(&entry)? {
                    summary if summary.expires_at_ms <= now_ms => passed = summary,
                    _ => break,
                }
            }
        }
        Ok(open_seq_num.min(passed.last.seq_num + 1))
    }
}
