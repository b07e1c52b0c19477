//! Goes through the sealed pieces of a log in order, and tells a gap that was freed from one that is damage.
//!
//! A piece and its index entry are written and freed together, so each is a witness of the other. A damaged
//! entry is passed over as if it were not there, since its key may be what is wrong with it. What counts is
//! the gap that this leaves.

use std::collections::VecDeque;
use std::ops::Range as Span;

use super::keys::{self, Summary};
use super::piece::Piece;
use super::stub::{ObjectId, Stub};
use super::{Head, LogId, Position, ReadError, Reader};
use crate::base::Env;
use crate::base::store::{Found, Range, Scan, Source};

/// Index entries in the first scan, and in any further one, when looking into a gap.
const WITNESSES: [u32; 2] = [2, 1024];

pub enum Part {
    Piece(Piece),
    /// Records that should be there.
    Lost(Span<u64>),
}

pub struct Walk<'a> {
    env: &'a Env<'a>,
    log: LogId,
    head: &'a Head,
    /// Records that have expired by then are not missed.
    now_ms: u64,
    /// The first record that has not been passed.
    pub next: u64,
    unscanned: Range,
    scanned: VecDeque<Found>,
    is_scanned_out: bool,
    /// The piece after a gap.
    held: Option<Piece>,
    /// The last numbers that the keys of the damaged entries so far claim.
    pub damaged: Vec<u64>,
}

impl<'a> Walk<'a> {
    pub fn new(env: &'a Env<'a>, log: LogId, head: &'a Head, next: u64, now_ms: u64) -> Self {
        let (unscanned, scanned, damaged) = (keys::chunks(log), VecDeque::new(), Vec::new());
        Self { env, log, head, now_ms, next, unscanned, scanned, is_scanned_out: false, held: None, damaged }
    }

    /// Whether the next part needs a scan.
    pub fn is_between_scans(&self) -> bool {
        self.scanned.is_empty() && self.held.is_none()
    }

    /// The part that holds `next`, or the first after it, up to the head's open chunk. A piece may reach
    /// beyond that, if it was merged after the head was read.
    pub fn part(&mut self, scan_bytes: u32) -> Result<Option<Part>, ReadError> {
        let end = self.head.open_seq_num();
        while self.next < end {
            let piece = self.piece(scan_bytes)?;
            let gap = self.next..piece.as_ref().map_or(end, |piece| piece.first_seq_num().min(end));
            if gap.is_empty() {
                self.next = piece.as_ref().map_or(end, |piece| piece.summary.end());
                return Ok(piece.map(Part::Piece));
            }
            let above = piece.as_ref().map_or(self.head.tail, |piece| piece.summary.last);
            (self.next, self.held) = (gap.end, piece);
            if let Some(lost) = self.lost_in(gap, above)? {
                return Ok(Some(Part::Lost(lost)));
            }
        }
        Ok(None)
    }

    /// A piece with its records, from the archive if that is where they are. `None` if it has just been freed.
    pub fn load(&self, piece: Piece, source: Source) -> Result<Option<Part>, ReadError> {
        let Some(stub) = Stub::decode(self.log, &piece.value)? else { return Ok(Some(Part::Piece(piece))) };
        Ok(match stub.fetch(self.env, source, self.object_after(stub.object))? {
            Some(value) => Some(Part::Piece(Piece { value, ..piece })),
            None => self
                .lost_in(piece.first_seq_num()..piece.summary.end(), piece.summary.after())?
                .map(Part::Lost),
        })
    }

    /// It is known only if the scan has reached it, as that of a longer read does: stubs are small.
    fn object_after(&self, object: ObjectId) -> Option<ObjectId> {
        let after =
            self.scanned.iter().find(|entry| keys::last_seq_num(&entry.key) > Some(object.last_seq_num))?;
        Some(Stub::decode(self.log, after.value.as_ref().ok()?).ok()??.object)
    }

    /// The next good piece that reaches `next`.
    fn piece(&mut self, max_bytes: u32) -> Result<Option<Piece>, ReadError> {
        if let Some(piece) = self.held.take() {
            return Ok(Some(piece));
        }
        loop {
            while let Some(Found { key, value }) = self.scanned.pop_front() {
                match value.ok().and_then(|value| Piece::decode(&key, value)) {
                    Some(piece) if piece.summary.last.seq_num < self.next => {}
                    Some(piece) => return Ok(Some(piece)),
                    None => self.damaged.extend(keys::last_seq_num(&key)),
                }
            }
            if self.is_scanned_out {
                return Ok(None);
            }
            let range = self.unscanned.clone().from(&keys::chunk(self.log, self.next));
            let page = self.env.scan(&Scan { max_bytes, ..range.clone().first(u32::MAX) })?;
            self.unscanned = page.entries.last().map_or(range.clone(), |last| range.after(&last.key));
            (self.scanned, self.is_scanned_out) = (page.entries.into(), page.is_last);
        }
    }

    /// The records in a gap that no trim, expiry or deletion explains. Its index entries sort below `above`.
    fn lost_in(&self, gap: Span<u64>, above: Position) -> Result<Option<Span<u64>>, ReadError> {
        // Whatever made the gap changed the head with it. A deletion must not pass for expiry.
        let reader = Reader::open(self.env, self.log)?;
        let head = reader.head();
        let gap = gap.start.max(head.trim_point)..gap.end;
        if gap.is_empty() || head.latest_expiry_ms <= self.now_ms {
            return Ok(None);
        }
        let mut lost: Option<Span<u64>> = None;
        let mut lose = |span: Span<u64>| {
            let span = span.start.max(gap.start)..span.end.min(gap.end);
            if !span.is_empty() {
                let all = lost.take().unwrap_or(span.clone());
                lost = Some(all.start.min(span.start)..all.end.max(span.end));
            }
        };
        let (witnesses, is_index_damaged) = self.witnesses(&gap, above)?;
        // Nothing from `freed_below` on has ever been freed.
        let mut explained = head.freed_below.max(gap.start);
        for witness in witnesses.iter().rev() {
            let first = witness.first_seq_num.unwrap_or(gap.start);
            lose(explained..first);
            if witness.expires_at_ms > self.now_ms {
                lose(first..witness.end());
            }
            explained = explained.max(witness.end());
        }
        lose(explained..gap.end);
        // A piece and its index entry may both be damaged.
        for &last in self.damaged.iter().filter(|last| is_index_damaged && gap.contains(last)) {
            if witnesses.iter().all(|witness| witness.last.seq_num != last) {
                lose(gap.start..last + 1);
            }
        }
        Ok(lost)
    }

    /// The index entries for a gap, last first, and whether there were damaged ones among them.
    fn witnesses(&self, gap: &Span<u64>, above: Position) -> Result<(Vec<Summary>, bool), ReadError> {
        let mut range = keys::summaries(self.log).before(&keys::summary(self.log, above));
        let (mut witnesses, mut is_damaged, mut max_entries) = (Vec::new(), false, WITNESSES[0]);
        loop {
            let page = self.env.scan(&Scan { reverse: true, ..range.clone().first(max_entries) })?;
            for entry in &page.entries {
                match Summary::found(entry) {
                    Some(summary) if summary.end() <= gap.start => return Ok((witnesses, is_damaged)),
                    Some(summary) if summary.first_seq_num.unwrap_or(summary.last.seq_num) >= gap.end => {}
                    Some(summary) => witnesses.push(summary),
                    None => is_damaged = true,
                }
            }
            match page.entries.last().filter(|_| !page.is_last) {
                Some(last) => (range, max_entries) = (range.before(&last.key), WITNESSES[1]),
                None => return Ok((witnesses, is_damaged)),
            }
        }
    }
}
