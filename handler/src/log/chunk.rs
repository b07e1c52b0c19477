//! The stored form of a run of consecutive records.
//!
//! A chunk is the first record's sequence number (8 bytes), then for each record its timestamp (8),
//! expiry (8), metered size (4), payload length (4) and payload. An empty chunk has no bytes at all.

use std::ops::ControlFlow;

use super::keys::Summary;
use super::{Position, Record};
use crate::base::keyspace::Fields;
use crate::base::store::StoreError;

/// What stands before each payload.
pub const RECORD_HEADER_BYTES: usize = 24;

/// Adds a record, whose payload `write` appends.
pub fn push(
    chunk: &mut Vec<u8>,
    at: Position,
    expires_at_ms: u64,
    metered_bytes: u32,
    write: impl FnOnce(&mut Vec<u8>),
) {
    if chunk.is_empty() {
        chunk.extend(at.seq_num.to_be_bytes());
    }
    chunk.extend(at.timestamp.to_be_bytes());
    chunk.extend(expires_at_ms.to_be_bytes());
    chunk.extend(metered_bytes.to_be_bytes());
    chunk.extend([0; 4]);
    let start = chunk.len();
    write(chunk);
    let len = (chunk.len() - start) as u32;
    chunk[start - 4..start].copy_from_slice(&len.to_be_bytes());
}

/// Moves the records from `seq_num` on to a chunk of their own.
///
/// It moves none if they are over `max_bytes`, or if none would be left.
pub fn split_off(chunk: &mut Vec<u8>, seq_num: u64, max_bytes: usize) -> Result<Vec<u8>, StoreError> {
    let Some(first) = first_seq_num(chunk).filter(|first| *first < seq_num) else { return Ok(Vec::new()) };
    let mut offset = 8;
    for record in records(chunk).take((seq_num - first) as usize) {
        offset += RECORD_HEADER_BYTES + record?.payload.len();
    }
    if !(1..=max_bytes).contains(&(chunk.len() - offset)) {
        return Ok(Vec::new());
    }
    Ok(seq_num.to_be_bytes().into_iter().chain(chunk.drain(offset..)).collect())
}

pub fn first_seq_num(chunk: &[u8]) -> Option<u64> {
    chunk.first_chunk().copied().map(u64::from_be_bytes)
}

fn records(chunk: &[u8]) -> impl Iterator<Item = Result<Record<'_>, StoreError>> {
    let mut seq_nums = first_seq_num(chunk).unwrap_or(0)..=u64::MAX;
    let mut fields = Fields::of("chunk", chunk.get(8..).unwrap_or_default());
    std::iter::from_fn(move || {
        let seq_num = seq_nums.next().filter(|_| !fields.rest().is_empty())?;
        Some(decode(seq_num, &mut fields).inspect_err(|_| fields = Fields::of("chunk", &[])))
    })
}

fn decode<'a>(seq_num: u64, fields: &mut Fields<'a>) -> Result<Record<'a>, StoreError> {
    let (timestamp, expires_at_ms) = (fields.number()?, fields.number()?);
    let (metered_bytes, len) = (u32::from_be_bytes(fields.array()?), u32::from_be_bytes(fields.array()?));
    Ok(Record { seq_num, timestamp, expires_at_ms, metered_bytes, payload: fields.bytes(len as usize)? })
}

pub fn summarize(chunk: &[u8]) -> Result<Summary, StoreError> {
    let mut summary = Summary::default();
    records(chunk).try_for_each(|record| record.map(|record| summary.add(&record)))?;
    Ok(summary)
}

/// Visits the records that reach both numbers of `from`.
pub fn visit<B>(
    chunk: &[u8],
    from: Position,
    mut visit: impl FnMut(Record) -> ControlFlow<B>,
) -> Result<ControlFlow<B>, StoreError> {
    for record in records(chunk) {
        let record = record?;
        if record.reaches(from)
            && let ControlFlow::Break(outcome) = visit(record)
        {
            return Ok(ControlFlow::Break(outcome));
        }
    }
    Ok(ControlFlow::Continue(()))
}
