//! A sealed run of records in either of its forms: a chunk as it was written, or a segment of merged ones.

use std::ops::ControlFlow;

use super::keys::{self, Summary};
use super::{Position, Record, chunk, segment};
use crate::base::store::StoreError;

pub struct Piece {
    pub summary: Summary,
    /// What its records take as a chunk.
    pub raw_bytes: u64,
    /// It is a segment that has reached its size.
    pub is_full: bool,
    pub value: Vec<u8>,
}

impl Piece {
    /// `None` if it cannot be decoded, or is not the piece that belongs at `key`.
    pub fn decode(key: &[u8], value: Vec<u8>) -> Option<Self> {
        let piece = if segment::is_segment(&value) {
            let segment::Header { summary, is_full, raw_bytes } = segment::open(&value).ok()?.0;
            Self { summary, raw_bytes, is_full, value }
        } else {
            let summary = chunk::summarize(&value).ok()?;
            Self { summary, raw_bytes: value.len() as u64, is_full: false, value }
        };
        let is_in_place = keys::last_seq_num(key) == Some(piece.summary.last.seq_num);
        (is_in_place && piece.summary.first_seq_num.is_some()).then_some(piece)
    }

    pub fn first_seq_num(&self) -> u64 {
        self.summary.first_seq_num.unwrap_or(0)
    }

    /// Visits the records that reach both numbers of `from`.
    pub fn visit<B>(
        &self,
        from: Position,
        mut visit: impl FnMut(Record) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, StoreError> {
        if !segment::is_segment(&self.value) {
            return chunk::visit(&self.value, from, visit);
        }
        segment::visit(&self.value, from, |record| {
            if record.reaches(from) { visit(record) } else { ControlFlow::Continue(()) }
        })
    }
}
