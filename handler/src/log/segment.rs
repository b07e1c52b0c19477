//! The stored form of cold records: compressed, in blocks that unpack one by one.
//!
//! A segment is `MARK`, a byte that says whether it is full or a stub, its summary and its size as chunks, and then
//! blocks. A block is its number of records, its last timestamp, and two packed runs: the numbers of its
//! records, and their payloads. The numbers stand in four columns, each as its distance from one that is
//! usually close, so that they take a byte or two for a record even where the payloads are encrypted.

use std::ops::ControlFlow;

use super::codec::{self, Packed};
use super::keys::Summary;
use super::{Position, Record, chunk, varint};
use crate::base::keyspace::Fields;
use crate::base::limits;
use crate::base::store::StoreError;

/// A chunk starts with a sequence number, whose first byte never gets this far.
const MARK: u8 = 0xFF;
/// In the second byte. Otherwise that is 1 for a segment that is full, and 0 for one that is not.
const STUB: u8 = 2;
/// The mean size of a payload up to which a block may be deflated.
const SMALL_RECORD_BYTES: usize = 160;

pub struct Header {
    pub summary: Summary,
    /// It has reached its size, and is never merged again.
    pub is_full: bool,
    /// What its records would take in a chunk.
    pub raw_bytes: u64,
}

pub fn is_segment(value: &[u8]) -> bool {
    value.first() == Some(&MARK)
}

pub fn is_stub(value: &[u8]) -> bool {
    value.starts_with(&[MARK, STUB])
}

/// The start of a segment's stub: its header, marked so.
pub fn stub_header(value: &[u8]) -> Result<Vec<u8>, StoreError> {
    let header_bytes = value.len() - open(value)?.1.rest().len();
    Ok([&[MARK, STUB], &value[2..header_bytes]].concat())
}

/// The header, and the blocks after it.
pub fn open(value: &[u8]) -> Result<(Header, Fields<'_>), StoreError> {
    let mut fields = Fields::of("segment", value);
    let [_, is_full] = fields.array()?;
    let mut number = || varint::take(&mut fields);
    let summary = Summary {
        first_seq_num: Some(number()?),
        last: Position { seq_num: number()?, timestamp: number()? },
        expires_at_ms: number()?,
        metered_bytes: number()?,
    };
    Ok((Header { summary, is_full: is_full != 0, raw_bytes: number()? }, fields))
}

/// Visits the records from the first block that reaches both numbers of `from`. Others are not unpacked.
pub fn visit<B>(
    value: &[u8],
    from: Position,
    mut visit: impl FnMut(Record) -> ControlFlow<B>,
) -> Result<ControlFlow<B>, StoreError> {
    if is_stub(value) {
        return Err(StoreError::corrupt("segment"));
    }
    let (header, mut blocks) = open(value)?;
    let mut end = header.summary.first_seq_num.unwrap_or(0);
    let (mut numbers_buffer, mut payloads_buffer) = (Vec::new(), Vec::new());
    while !blocks.rest().is_empty() {
        let seq_nums = end..end.saturating_add(varint::take(&mut blocks)?);
        let last_timestamp = varint::take(&mut blocks)?;
        let (numbers, payloads) = (Packed::take(&mut blocks)?, Packed::take(&mut blocks)?);
        end = seq_nums.end;
        if end <= from.seq_num || last_timestamp < from.timestamp {
            continue;
        }
        let mut numbers = Fields::of("segment", numbers.unpack(&mut numbers_buffer)?);
        let mut payloads = Fields::of("segment", payloads.unpack(&mut payloads_buffer)?);
        let mut column = || {
            let len = varint::take(&mut numbers)?;
            numbers.bytes(len as usize).map(|bytes| Fields::of("segment", bytes))
        };
        let [mut timestamps, mut lifetimes, mut lens, mut excesses] =
            [column()?, column()?, column()?, column()?];
        let mut before = Before::default();
        for seq_num in seq_nums {
            let timestamp = varint::take_near(&mut timestamps, before.timestamp)?;
            let expires_at_ms = varint::take_near(&mut lifetimes, before.likely_expiry_ms(timestamp))?;
            let len = varint::take(&mut lens)?;
            let metered_bytes = varint::take_near(&mut excesses, len)? as u32;
            let payload = payloads.bytes(len as usize)?;
            let record = Record { seq_num, timestamp, expires_at_ms, metered_bytes, payload };
            before.pass(&record);
            if let ControlFlow::Break(outcome) = visit(record) {
                return Ok(ControlFlow::Break(outcome));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// What the records so far in a block say of the next.
#[derive(Default)]
struct Before {
    timestamp: u64,
    expires_at_ms: u64,
    /// The expiry last moved as the timestamp did, as it does where the server gives the timestamps.
    moves_in_step: bool,
}

impl Before {
    fn likely_expiry_ms(&self, timestamp: u64) -> u64 {
        let step_ms = if self.moves_in_step { timestamp.wrapping_sub(self.timestamp) } else { 0 };
        self.expires_at_ms.wrapping_add(step_ms)
    }

    fn pass(&mut self, &Record { timestamp, expires_at_ms, .. }: &Record) {
        if timestamp != self.timestamp {
            self.moves_in_step =
                timestamp.wrapping_sub(self.timestamp) == expires_at_ms.wrapping_sub(self.expires_at_ms);
        }
        (self.timestamp, self.expires_at_ms) = (timestamp, expires_at_ms);
    }
}

/// A segment under construction.
#[derive(Default)]
pub struct Builder {
    summary: Summary,
    raw_bytes: usize,
    blocks: Vec<u8>,
    /// The open block.
    records: usize,
    before: Before,
    columns: [Vec<u8>; 4],
    payloads: Vec<u8>,
}

impl Builder {
    /// Adds the record after the last.
    pub fn push(&mut self, record: &Record) {
        let ([timestamps, lifetimes, lens, excesses], len) = (&mut self.columns, record.payload.len());
        varint::put_near(timestamps, record.timestamp, self.before.timestamp);
        varint::put_near(lifetimes, record.expires_at_ms, self.before.likely_expiry_ms(record.timestamp));
        varint::put(lens, len as u64);
        varint::put_near(excesses, record.metered_bytes.into(), len as u64);
        self.payloads.extend_from_slice(record.payload);
        self.before.pass(record);
        self.summary.add(record);
        self.records += 1;
        self.raw_bytes += chunk::RECORD_HEADER_BYTES + len;
        if self.payloads.len() + self.records >= limits::SEGMENT_BLOCK_BYTES {
            self.close_block();
        }
    }

    fn close_block(&mut self) {
        let records = std::mem::take(&mut self.records);
        if records == 0 {
            return;
        }
        varint::put(&mut self.blocks, records as u64);
        varint::put(&mut self.blocks, std::mem::take(&mut self.before).timestamp);
        let mut numbers = Vec::new();
        for column in &mut self.columns {
            varint::put(&mut numbers, column.len() as u64);
            numbers.append(column);
        }
        let are_small = self.payloads.len() <= records * SMALL_RECORD_BYTES;
        codec::pack(&mut self.blocks, &numbers, false);
        codec::pack(&mut self.blocks, &self.payloads, are_small);
        self.payloads.clear();
    }

    pub fn is_full(&self) -> bool {
        self.blocks.len() >= limits::SEGMENT_BYTES || self.raw_bytes >= limits::SEGMENT_RAW_BYTES
    }

    pub fn finish(mut self) -> (Summary, Vec<u8>) {
        self.close_block();
        let Summary { first_seq_num, last, expires_at_ms, metered_bytes } = self.summary;
        let mut value = vec![MARK, u8::from(self.is_full())];
        let (first, raw_bytes) = (first_seq_num.unwrap_or(0), self.raw_bytes as u64);
        for number in [first, last.seq_num, last.timestamp, expires_at_ms, metered_bytes, raw_bytes] {
            varint::put(&mut value, number);
        }
        value.append(&mut self.blocks);
        (self.summary, value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn number() -> impl Strategy<Value = u64> {
        prop_oneof![0..4u64, Just(u64::MAX), any::<u64>()]
    }

    proptest! {
        #[test]
        fn records_round_trip(
            mut records in vec((number(), number(), any::<u32>(), prop_oneof![9 => 0..40usize, 1 => 0..40_000usize]), 1..60),
            alphabet in prop_oneof![Just(0), Just(3), Just(255u8)],
            skipped in 0..60usize,
        ) {
            records.sort_by_key(|record| record.0);
            let mut rng = fastrand::Rng::with_seed(1);
            let noise: Vec<u8> = (0..40_060).map(|_| rng.u8(..=alphabet)).collect();
            let records: Vec<_> = records.iter().enumerate().map(|(at, &(timestamp, expires_at_ms, metered_bytes, len))| {
                Record { seq_num: 5 + at as u64, timestamp, expires_at_ms, metered_bytes, payload: &noise[at..at + len] }
            }).collect();
            let mut builder = Builder::default();
            records.iter().for_each(|record| builder.push(record));
            let (summary, value) = builder.finish();
            prop_assert_eq!(open(&value).unwrap().0.summary, summary);

            let (from, mut expected) = (Position { seq_num: 5 + skipped as u64, timestamp: 0 }, records.iter().skip(skipped));
            let outcome = visit(&value, from, |record| {
                let is_right = record.seq_num < from.seq_num || expected.next() == Some(&record);
                if is_right { ControlFlow::Continue(()) } else { ControlFlow::Break(record.seq_num) }
            });
            prop_assert_eq!((outcome, expected.next()), (Ok(ControlFlow::Continue(())), None));
        }
    }
}
