//! Seeks and reads over durable data.

use std::ops::{ControlFlow, Range as Span};

use super::keys::{self, Summary};
use super::piece::Piece;
use super::stub::Stub;
use super::walk::{Part, Walk};
use super::{Head, LogId, Position, Record, chunk, segment};
use crate::base::store::{Scan, Source, StoreError, Value};
use crate::base::{Env, limits};

/// Index entries in one scan, when passing over expired chunks.
const SKIP_ENTRIES: u32 = 1024;
/// Index entries that a seek asks for. It needs one that is not damaged.
const SEEK_ENTRIES: u32 = 2;
/// The first scan of a read that is far from the tail.
const PROBE_BYTES: u64 = 16 * 1024;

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
    /// The head as the store has it.
    stored: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn open(env: &'a Env<'a>, id: LogId) -> Result<Self, ReadError> {
        Self::at(env, id, env.store.get(&keys::head(id))?)
    }

    /// The log as of a durable value of its head, as the store gave it.
    pub(crate) fn at(env: &'a Env<'a>, id: LogId, stored: Value) -> Result<Self, ReadError> {
        let key = keys::head(id);
        let value = env.checked(&key, stored.clone())?.ok_or(ReadError::Deleted)?;
        let head = Head::decode(&value).map_err(|_| env.damaged(&key))?;
        Ok(Self { env, id, head, stored: stored.unwrap_or_default() })
    }

    /// The key to watch for a change to the log, and its value as this reader has it.
    pub(crate) fn watched(&self) -> (Vec<u8>, Vec<u8>) {
        (keys::head(self.id).into(), self.stored.clone())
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
    ///
    /// The index gives the last piece that is too early, and the answer is in the next. So an entry that is
    /// lost makes the way longer, but hides no record.
    pub fn seek(&self, timestamp: u64) -> Result<u64, ReadError> {
        if timestamp > self.head.tail.timestamp {
            return Ok(self.head.tail.seq_num);
        }
        let (open_seq_num, from) = (self.head.open_seq_num(), Position { seq_num: 0, timestamp });
        let first = |record: Record| ControlFlow::Break(record.seq_num);
        let in_open_chunk =
            chunk::visit(&self.head.open_chunk, from, first)?.break_value().unwrap_or(open_seq_num);
        if in_open_chunk > open_seq_num || open_seq_num == 0 {
            return Ok(in_open_chunk);
        }
        let earlier = keys::summaries(self.id).before(&keys::summary(self.id, from));
        let earlier = self.env.scan(&Scan { reverse: true, ..earlier.first(SEEK_ENTRIES) })?.entries;
        let start = earlier.iter().find_map(Summary::found).map_or(0, |summary| summary.end());
        let mut walk = Walk::new(self.env, self.id, &self.head, start, 0);
        while let Some(part) = walk.part(1)? {
            let part = match part {
                Part::Piece(piece) => walk.load(piece, Source::Anywhere)?,
                lost => Some(lost),
            };
            let found = match part {
                Some(Part::Piece(piece)) => piece.visit(from, first)?.break_value(),
                Some(Part::Lost(records)) => Some(records.start),
                None => None,
            };
            if let Some(seq_num) = found {
                return Ok(seq_num.min(open_seq_num));
            }
        }
        Ok(open_seq_num)
    }

    /// The number of the first record at or after `seq_num` that is neither trimmed nor expired.
    ///
    /// It may be one that is damaged.
    pub fn first_retained(&self, seq_num: u64, now_ms: u64) -> Result<Option<u64>, ReadError> {
        let want = Want { records: 1, metered_bytes: 1 };
        let found = match self.read_to_stop(seq_num, now_ms, want, Need::FirstNumber, |_| {
            Ok::<_, ReadError>(ControlFlow::Break(()))
        })? {
            Stop::At(seq_num) => seq_num,
            Stop::Lost(records) => records.start,
        };
        Ok((found < self.head.tail.seq_num).then_some(found))
    }

    /// The timestamp of the first retained record at or after `seq_num`, unless there is none or it is damaged.
    pub(crate) fn time_of_first(&self, seq_num: u64, now_ms: u64) -> Result<Option<u64>, ReadError> {
        let mut timestamp = None;
        self.read_to_stop(seq_num, now_ms, Want { records: 1, metered_bytes: 1 }, Need::Records, |record| {
            timestamp = Some(record.timestamp);
            Ok::<_, ReadError>(ControlFlow::Break(()))
        })?;
        Ok(timestamp)
    }

    /// As `time_of_first`, but it never waits for the archive. For a record there, it is the time of its segment's last.
    pub(crate) fn rough_time_of_first(&self, seq_num: u64, now_ms: u64) -> Result<Option<u64>, ReadError> {
        let Some(first) = self.first_retained(seq_num, now_ms)? else { return Ok(None) };
        match Walk::new(self.env, self.id, &self.head, first, now_ms).part(1)? {
            Some(Part::Piece(piece)) if segment::is_stub(&piece.value) => {
                Ok(Some(piece.summary.last.timestamp))
            }
            _ => self.time_of_first(first, now_ms),
        }
    }

    /// Visits the retained records from `seq_num` on, until the visitor declines one with `Break`.
    ///
    /// Returns where to go on from: the number of the declined record, or else the tail (or `seq_num`
    /// itself, if that lies beyond it). Damage is an error, unless the visitor has by then had as many
    /// records as it wants: that read ends at the damage.
    pub fn read<E: From<ReadError>>(
        &self,
        seq_num: u64,
        now_ms: u64,
        want: Want,
        mut visit: impl FnMut(Record) -> Result<ControlFlow<()>, E>,
    ) -> Result<u64, E> {
        let mut visited = 0;
        let stop = self.read_to_stop(seq_num, now_ms, want, Need::Records, |record| {
            visited += 1;
            visit(record)
        })?;
        match stop {
            Stop::At(seq_num) => Ok(seq_num),
            Stop::Lost(records) if visited == want.records => Ok(records.start),
            Stop::Lost(records) => Err(ReadError::from(self.env.lost(&keys::head(self.id), records)).into()),
        }
    }

    fn read_to_stop<E: From<ReadError>>(
        &self,
        seq_num: u64,
        now_ms: u64,
        want: Want,
        need: Need,
        mut visit: impl FnMut(Record) -> Result<ControlFlow<()>, E>,
    ) -> Result<Stop, E> {
        let (end, open_seq_num) = (seq_num.max(self.head.tail.seq_num), self.head.open_seq_num());
        if self.head.latest_expiry_ms <= now_ms {
            return Ok(Stop::At(end));
        }
        let mut offer = |record: Record, below: u64| {
            if record.seq_num >= below || record.expires_at_ms <= now_ms {
                return ControlFlow::Continue(());
            }
            match visit(record) {
                Ok(ControlFlow::Continue(())) => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome.map(|_| Stop::At(record.seq_num))),
            }
        };
        let start = seq_num.max(self.head.trim_point);
        let mut walk = Walk::new(self.env, self.id, &self.head, start, now_ms);
        let mut pace = Pace::new(&self.head, start, want);
        loop {
            let from = Position { seq_num: walk.next, timestamp: 0 };
            let piece = match walk.part(pace.scan_bytes())? {
                Some(Part::Piece(piece)) => piece,
                Some(Part::Lost(records)) => return Ok(Stop::Lost(records)),
                None => break,
            };
            if piece.summary.expires_at_ms > now_ms {
                let is_whole = |stub: Stub| stub.first_expiry_ms > now_ms;
                if need == Need::FirstNumber
                    && Stub::decode(self.id, &piece.value).ok().flatten().is_some_and(is_whole)
                {
                    return Ok(Stop::At(from.seq_num.max(piece.first_seq_num())));
                }
                let piece = match walk.load(piece, Source::Anywhere)? {
                    Some(Part::Piece(piece)) => piece,
                    Some(Part::Lost(records)) => {
                        return Ok(Stop::Lost(records.start.max(from.seq_num)..records.end));
                    }
                    None => continue,
                };
                let flow =
                    piece.visit(from, |record| offer(record, open_seq_num)).map_err(ReadError::from)?;
                if let ControlFlow::Break(stop) = flow {
                    return stop;
                }
                pace.pass(&piece, from.seq_num);
            } else if walk.is_between_scans() {
                walk.next = self.pass_expired(piece.summary, now_ms)?;
            }
        }
        let from = Position { seq_num: start, timestamp: 0 };
        let flow = chunk::visit(&self.head.open_chunk, from, |record| offer(record, end))
            .map_err(ReadError::from)?;
        flow.break_value().unwrap_or(Ok(Stop::At(end)))
    }

    /// Where to go on after a piece that has expired. The index finds the next that has not.
    fn pass_expired(&self, mut passed: Summary, now_ms: u64) -> Result<u64, ReadError> {
        let range = keys::summaries(self.id).after(&keys::summary(self.id, passed.last));
        for next in self.env.scan(&range.first(SKIP_ENTRIES))?.entries.iter().filter_map(Summary::found) {
            // Where the index has a gap, it may have lost the entry of a live piece.
            if next.expires_at_ms > now_ms || next.first_seq_num != Some(passed.end()) {
                break;
            }
            passed = next;
        }
        Ok(passed.end())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Records,
    /// The visitor would stop at the first record, whatever is in it.
    FirstNumber,
}

enum Stop {
    At(u64),
    Lost(Span<u64>),
}

/// Sizes the scans of one read, so that it makes few and fetches little that it does not use.
struct Pace {
    records_left: u64,
    first_scan_bytes: u64,
    /// Of the pieces so far.
    stored_bytes: u64,
    records: u64,
}

impl Pace {
    fn new(head: &Head, start: u64, want: Want) -> Self {
        let mean_bytes = head.written_bytes / head.tail.seq_num.max(1);
        let records_left = want.records.min((want.metered_bytes / mean_bytes.max(1)).saturating_add(1));
        // An eighth more and 32 bytes a record cover the framing of chunks.
        let bytes = records_left.saturating_mul(mean_bytes + mean_bytes / 8 + 32);
        // Far from the tail the pieces may be segments. A short scan shows how tightly they are packed.
        let is_far = head.open_seq_num().saturating_sub(start) > records_left;
        let first_scan_bytes = if is_far { bytes.min(PROBE_BYTES) } else { bytes };
        Self { records_left, first_scan_bytes, stored_bytes: 0, records: 0 }
    }

    fn pass(&mut self, piece: &Piece, from_seq_num: u64) {
        let (first, end) = (piece.first_seq_num(), piece.summary.end());
        self.records_left = self.records_left.saturating_sub(end.saturating_sub(first.max(from_seq_num)));
        self.records += end.saturating_sub(first);
        self.stored_bytes += piece.value.len() as u64;
    }

    fn scan_bytes(&self) -> u32 {
        let bytes = match self.records_left {
            // A visitor looks at one more record than it takes, and the estimate may have been low.
            0 => self.first_scan_bytes,
            _ if self.records == 0 => self.first_scan_bytes,
            left => (left + 1).saturating_mul(self.stored_bytes) / self.records,
        };
        bytes.clamp(1, limits::READ_SCAN_BYTES as u64) as u32
    }
}
