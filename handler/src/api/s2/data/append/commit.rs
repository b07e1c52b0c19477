//! Checks batches against a stream and writes them, as part of one transaction.

use super::batch::{Batch, Command};
use crate::api::s2::control::empty_check;
use crate::api::s2::counters;
use crate::api::s2::wire::cipher::{KeyText, Nonces, StreamKey};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::json;
use crate::base::store::Tx;
use crate::catalog::streams::names::Address;
use crate::catalog::streams::payload::Kind;
use crate::catalog::streams::{Stream, TimestampingMode, proto};
use crate::log::{Head, Position, Writer, head_key};

#[derive(Default)]
pub struct Outcome {
    /// One for each batch before the first that was refused.
    pub acks: Vec<Ack>,
    pub refusal: Option<Error>,
    pub tail: Position,
}

pub struct Ack {
    start: Position,
    end: Position,
}

impl Ack {
    pub fn put_protobuf(&self, out: &mut Vec<u8>, tail: Position) {
        for (field, position) in [(1, self.start), (2, self.end), (3, tail)] {
            proto::put_positioned(out, field, position, &[]);
        }
    }

    pub fn put_json(&self, out: &mut Vec<u8>, tail: Position) {
        json::put_position(out, r#"{"start":"#, self.start);
        json::put_position(out, r#","end":"#, self.end);
        json::put_position(out, r#","tail":"#, tail);
        out.push(b'}');
    }
}

/// A stream that a transaction appends to. However many batches it takes, its head is read and written once.
#[must_use = "the batches are lost without `save`"]
pub struct Appender<'a> {
    address: &'a Address,
    stream: Stream,
    writer: Writer,
    trim_point_at_open: u64,
    batches: usize,
    records: usize,
    metered_bytes: u64,
}

impl<'a> Appender<'a> {
    pub fn open(tx: &mut Tx, address: &'a Address, stream: Stream) -> Result<Self> {
        // A log goes no sooner than its stream is marked, and this one is not.
        let writer = Writer::open(tx, stream.log)?.ok_or_else(|| tx.env().damaged(&head_key(stream.log)))?;
        let trim_point_at_open = writer.head().trim_point;
        Ok(Self { address, stream, writer, trim_point_at_open, batches: 0, records: 0, metered_bytes: 0 })
    }

    /// Writes the batches up to the first that the stream refuses. An `Err` must fail the whole transaction.
    pub fn write(&mut self, tx: &mut Tx, key: Option<&KeyText>, batches: &[Batch]) -> Result<Outcome> {
        let Self { stream, writer, .. } = self;
        let key = match StreamKey::new(stream.log, stream.cipher, key) {
            Ok(key) => key,
            Err(refusal) => return Ok(Outcome { refusal: Some(refusal), ..Outcome::default() }),
        };
        let mut outcome = Outcome::default();
        for batch in batches {
            outcome.refusal = check(writer.head(), stream, key.as_ref(), batch).err();
            if outcome.refusal.is_some() {
                break;
            }
            outcome.acks.push(write_batch(tx, writer, stream, key.as_ref(), batch)?);
            self.batches += 1;
            self.records += batch.records.len();
            self.metered_bytes += batch.metered_bytes;
        }
        outcome.tail = writer.head().tail;
        Ok(outcome)
    }

    pub fn save(self, tx: &mut Tx) -> Result<()> {
        if self.writer.head().trim_point != self.trim_point_at_open {
            empty_check::set_after_min_age(tx, self.address, &self.stream)?;
        }
        if self.batches > 0 {
            counters::appended(tx, &self.stream, self.batches, self.records, self.metered_bytes);
            self.writer.save(tx)?;
        }
        Ok(())
    }
}

/// Everything that can refuse a batch, so that none is written in part.
fn check(head: &Head, stream: &Stream, key: Option<&StreamKey>, batch: &Batch) -> Result<()> {
    if batch.fencing_token.as_ref().is_some_and(|token| *token != head.fencing_token) {
        return Err(Error::FencingTokenMismatch(head.fencing_token.clone()));
    }
    if batch.match_seq_num.is_some_and(|seq_num| seq_num != head.tail.seq_num) {
        return Err(Error::SeqNumMismatch(head.tail.seq_num));
    }
    if stream.config.mode == TimestampingMode::ClientRequire
        && batch.records.iter().any(|record| record.timestamp.is_none())
    {
        return Err(Code::Invalid.with("record timestamp was required but was missing"));
    }
    match key.zip(batch.records.iter().rposition(|record| record.command.is_none())) {
        Some((key, last_sealed)) => key.check_seq_num(head.tail.seq_num + last_sealed as u64),
        None => Ok(()),
    }
}

fn write_batch(
    tx: &mut Tx,
    writer: &mut Writer,
    stream: &Stream,
    key: Option<&StreamKey>,
    batch: &Batch,
) -> Result<Ack> {
    let (mut nonces, mut sealed, mut start) = (Nonces::default(), Vec::new(), None);
    for record in &batch.records {
        let fields = &batch.fields[record.fields.clone()];
        let (kind, fields) = match (&record.command, key) {
            (Some(_), _) => (Kind::Command, fields),
            (None, None) => (Kind::Data, fields),
            (None, Some(key)) => {
                key.seal(writer.head().tail.seq_num, fields, &mut nonces, &mut sealed)?;
                (Kind::Sealed, sealed.as_slice())
            }
        };
        let timestamp = stream.config.timestamp(record.timestamp, tx.now_ms());
        let at = writer.append(tx, timestamp, stream.config.retention, record.metered_bytes, |chunk| {
            chunk.push(kind as u8);
            chunk.extend_from_slice(fields);
        })?;
        start.get_or_insert(at);
        match &record.command {
            Some(Command::Fence(token)) => writer.fence(token),
            Some(Command::Trim(seq_num)) => writer.trim(tx, *seq_num),
            None => {}
        }
    }
    let end = writer.head().tail;
    Ok(Ack { start: start.unwrap_or(end), end })
}
