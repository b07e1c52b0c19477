//! A read's place in its stream, from which it takes one batch after another.

use std::ops::ControlFlow;

use super::amount::Amount;
use super::encoding::Encoding;
use super::plan::{Plan, Start};
use crate::api::s2::counters;
use crate::api::s2::wire::cipher::{self, StreamKey};
use crate::api::s2::wire::error::{Error, Result};
use crate::base::Env;
use crate::catalog::Payloads;
use crate::catalog::streams::Stream;
use crate::catalog::streams::payload::{self, BATCH_METERED_BYTES, BATCH_RECORDS, Kind};
use crate::log::{Position, Reader, Want};

pub struct Cursor<'a> {
    env: &'a Env<'a>,
    reader: Reader<'a>,
    payloads: Payloads,
    key: Option<StreamKey>,
    pub encoding: Encoding,
    plan: Plan,
    next_seq_num: u64,
    /// A limit has been used up, or the next record would break one.
    is_finished: bool,
    /// The read has waited at the tail, so its batches now carry the tail.
    is_live: bool,
    basin_id: u64,
    uncounted_bytes: u64,
}

impl<'a> Cursor<'a> {
    pub fn open(
        env: &'a Env<'a>,
        stream: &Stream,
        key: Option<StreamKey>,
        encoding: Encoding,
        plan: Plan,
        now_ms: u64,
    ) -> Result<Self> {
        let reader = Reader::open(env, stream.log)?;
        let is_finished = plan.left.records == 0 || plan.left.bytes == 0;
        let next_seq_num = if is_finished { 0 } else { locate(&reader, &plan, now_ms)? };
        let (basin_id, is_live, uncounted_bytes) = (stream.basin_id, false, 0);
        Ok(Self {
            env,
            reader,
            payloads: stream.payloads,
            key,
            encoding,
            plan,
            next_seq_num,
            is_finished,
            is_live,
            basin_id,
            uncounted_bytes,
        })
    }

    pub fn tail(&self) -> Position {
        self.reader.head().tail
    }

    pub fn is_at_tail(&self) -> bool {
        self.next_seq_num >= self.tail().seq_num
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn wait_ms(&self) -> u64 {
        self.plan.wait_ms
    }

    /// Waits at the tail for the stream to change, at most `timeout_ms` and within the request's time.
    pub fn wait(&mut self, timeout_ms: u64) -> Result<()> {
        if self.reader.head().closed {
            return Err(Error::stream_deletion_pending());
        }
        self.is_live = true;
        Ok(self.reader.wait(timeout_ms.min(self.env.time_left_ms()))?)
    }

    /// Writes the next batch and returns true. With no record to give, or on an error, it writes nothing.
    pub fn put_batch(&mut self, out: &mut Vec<u8>, now_ms: u64) -> Result<bool> {
        if self.is_finished || self.is_at_tail() {
            return Ok(false);
        }
        let start = out.len();
        self.encoding.open_batch(out);
        let (amount, last_seq_num) = match self.put_records(out, now_ms) {
            Ok((amount, Some(last_seq_num))) => (amount, last_seq_num),
            outcome => {
                out.truncate(start);
                return outcome.map(|_| false);
            }
        };
        let plan = &mut self.plan;
        (plan.left, plan.delivered) = (plan.left.minus(amount), plan.delivered.plus(amount));
        self.is_finished |= plan.left.records == 0 || plan.left.bytes < payload::RECORD_METERED_BYTES;
        self.uncounted_bytes += amount.bytes;
        let tail = self.is_live.then(|| self.tail());
        self.encoding.close_batch(out, start, tail, last_seq_num, self.plan.delivered);
        Ok(true)
    }

    fn put_records(&mut self, out: &mut Vec<u8>, now_ms: u64) -> Result<(Amount, Option<u64>)> {
        let Plan { left, until, .. } = self.plan;
        let want = Want {
            records: left.records.min(BATCH_RECORDS),
            metered_bytes: left.bytes.min(BATCH_METERED_BYTES),
        };
        let (mut taken, mut last_seq_num) = (Amount::default(), None);
        let (mut scratch, mut opened) = (Vec::new(), Vec::new());
        self.next_seq_num = self.reader.read(self.next_seq_num, now_ms, want, |record| {
            if taken.records == want.records {
                return Ok(ControlFlow::Break(()));
            }
            let view = self.payloads.s2_record(&self.env.settings.region, &record, &mut scratch)?;
            let bytes = taken.bytes + view.metered_bytes;
            self.is_finished = bytes > left.bytes || until.is_some_and(|until| record.timestamp >= until);
            // A change record may be larger than a batch. It goes alone, since the read could not pass it.
            if self.is_finished || (bytes > want.metered_bytes && taken.records > 0) {
                return Ok(ControlFlow::Break(()));
            }
            let at = Position { seq_num: record.seq_num, timestamp: record.timestamp };
            let fields = if view.kind == Kind::Sealed {
                let key = self.key.as_ref().ok_or_else(cipher::decryption_failed)?;
                key.open(record.seq_num, view.fields, &mut opened)?;
                &opened
            } else {
                view.fields
            };
            self.encoding.put_record(out, taken.records == 0, at, fields)?;
            (taken, last_seq_num) = (Amount { records: taken.records + 1, bytes }, Some(record.seq_num));
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        Ok((taken, last_seq_num))
    }

    /// Adds what has been delivered since the last call to the basin's usage.
    pub fn count_delivered(&mut self, now_ms: u64) {
        counters::delivered(self.env, now_ms, self.basin_id, std::mem::take(&mut self.uncounted_bytes));
    }
}

/// The number to start at. Where there can be nothing to read, the answer is the tail, as an error.
fn locate(reader: &Reader, plan: &Plan, now_ms: u64) -> Result<u64> {
    let tail = reader.head().tail;
    let seq_num = match plan.start {
        Start::SeqNum(seq_num) if seq_num <= tail.seq_num => seq_num,
        Start::TailOffset(offset) => tail.seq_num.saturating_sub(offset),
        Start::Timestamp(timestamp) if timestamp <= tail.timestamp => match reader.seek(timestamp)? {
            seq_num if plan.may_follow => seq_num,
            seq_num => reader.first_retained(seq_num, now_ms)?.unwrap_or(tail.seq_num),
        },
        _ if plan.clamp => tail.seq_num,
        _ => return Err(Error::Unwritten(tail)),
    };
    if seq_num == tail.seq_num && !plan.may_follow { Err(Error::Unwritten(tail)) } else { Ok(seq_num) }
}
