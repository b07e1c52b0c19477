//! A read's place in its stream, from which it takes one batch after another.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::encoding::Encoding;
use super::plan::{Plan, Start};
use crate::api::http::step::{Until, Wait};
use crate::api::s2::counters;
use crate::api::s2::wire::cipher::{self, KeyText, StreamKey};
use crate::api::s2::wire::error::{Error, Result};
use crate::base::Env;
use crate::base::store::Value;
use crate::catalog::Payloads;
use crate::catalog::streams::payload::{self, BATCH_METERED_BYTES, BATCH_RECORDS, Kind};
use crate::catalog::streams::{Cipher, Stream};
use crate::log::{LogId, Position, Reader, Want};

/// All that a read keeps while it waits.
#[derive(Serialize, Deserialize)]
pub struct Place {
    log: LogId,
    payloads: Payloads,
    basin_id: u64,
    cipher: Option<Cipher>,
    key: Option<KeyText>,
    pub encoding: Encoding,
    plan: Plan,
    next_seq_num: u64,
    /// The read has waited at the tail, so its batches now carry the tail.
    is_live: bool,
}

pub struct Cursor<'a> {
    env: &'a Env<'a>,
    reader: Reader<'a>,
    key: Option<StreamKey>,
    pub place: Place,
    /// A limit has been used up, or the next record would break one.
    is_finished: bool,
}

impl<'a> Cursor<'a> {
    pub fn open(
        env: &'a Env<'a>,
        reader: Reader<'a>,
        &Stream { log, payloads, basin_id, cipher, .. }: &Stream,
        key: Option<KeyText>,
        encoding: Encoding,
        plan: Plan,
        now_ms: u64,
    ) -> Result<Self> {
        let place =
            Place { log, payloads, basin_id, cipher, key, encoding, plan, next_seq_num: 0, is_live: false };
        let key = StreamKey::new(log, cipher, place.key.as_ref())?;
        let mut cursor = Self { env, reader, key, place, is_finished: false };
        let plan = &cursor.place.plan;
        cursor.is_finished = plan.left.records == 0 || plan.left.bytes == 0;
        if !cursor.is_finished {
            cursor.place.next_seq_num = locate(&cursor.reader, plan, now_ms)?;
        }
        Ok(cursor)
    }

    /// `head` is the value that ended the wait, if there is one.
    pub fn reopen(env: &'a Env<'a>, place: Place, head: Option<Value>) -> Result<Self> {
        let key = StreamKey::new(place.log, place.cipher, place.key.as_ref())?;
        let reader = match head {
            Some(head) => Reader::at(env, place.log, head)?,
            None => Reader::open(env, place.log)?,
        };
        Ok(Self { env, reader, key, place, is_finished: false })
    }

    pub fn tail(&self) -> Position {
        self.reader.head().tail
    }

    pub fn is_at_tail(&self) -> bool {
        self.place.next_seq_num >= self.tail().seq_num
    }

    /// Where a page that has had no batch must resume. Else it would start at a later tail, and miss records.
    pub fn unmarked_start(&self) -> Option<u64> {
        let Plan { is_from_page, delivered, .. } = &self.place.plan;
        (*is_from_page && delivered.records == 0).then_some(self.place.next_seq_num)
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn wait_ms(&self) -> u64 {
        self.place.plan.wait_ms
    }

    /// A wait at the tail for the stream to change, of at most `timeout_ms` and within the request's time.
    pub fn wait(&mut self, timeout_ms: u64) -> Result<Wait> {
        if self.reader.head().closed {
            return Err(Error::stream_deletion_pending());
        }
        self.place.is_live = true;
        let (key, seen) = self.reader.watched();
        Ok(Wait { until: Until::Changed { key, seen }, timeout_ms: timeout_ms.min(self.env.time_left_ms()) })
    }

    /// Writes the next batch and returns true. With no record to give, or on an error, it writes nothing.
    pub fn put_batch(&mut self, out: &mut Vec<u8>, now_ms: u64) -> Result<bool> {
        if self.is_finished || self.is_at_tail() {
            return Ok(false);
        }
        let start = out.len();
        self.place.encoding.open_batch(out);
        let (amount, last_seq_num) = match self.put_records(out, now_ms) {
            Ok((amount, Some(last_seq_num))) => (amount, last_seq_num),
            outcome => {
                out.truncate(start);
                return outcome.map(|_| false);
            }
        };
        let plan = &mut self.place.plan;
        (plan.left, plan.delivered) = (plan.left.minus(amount), plan.delivered.plus(amount));
        self.is_finished |= plan.left.records == 0 || plan.left.bytes < payload::RECORD_METERED_BYTES;
        counters::delivered(self.env, now_ms, self.place.basin_id, amount.records, amount.bytes);
        let tail = self.place.is_live.then(|| self.tail());
        self.place.encoding.close_batch(out, start, tail, last_seq_num, self.place.plan.delivered);
        Ok(true)
    }

    fn put_records(&mut self, out: &mut Vec<u8>, now_ms: u64) -> Result<(Amount, Option<u64>)> {
        let Plan { left, until, .. } = self.place.plan;
        let want = Want {
            records: left.records.min(BATCH_RECORDS),
            metered_bytes: left.bytes.min(BATCH_METERED_BYTES),
        };
        let (mut taken, mut last_seq_num) = (Amount::default(), None);
        let (mut scratch, mut opened) = (Vec::new(), Vec::new());
        self.place.next_seq_num = self.reader.read(self.place.next_seq_num, now_ms, want, |record| {
            if taken.records == want.records {
                return Ok(ControlFlow::Break(()));
            }
            let view = self.place.payloads.s2_record(&self.env.settings.region, &record, &mut scratch)?;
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
            self.place.encoding.put_record(out, taken.records == 0, at, fields)?;
            (taken, last_seq_num) = (Amount { records: taken.records + 1, bytes }, Some(record.seq_num));
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        Ok((taken, last_seq_num))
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
