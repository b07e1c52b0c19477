//! What a read asks for: where to start, when to stop, and how long to wait at the tail.

use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::encoding::{Encoding, START_ID};
use crate::api::s2::call::Call;
use crate::api::s2::wire::error::{Code, Result};

const MAX_UNARY_WAIT_SECS: u32 = 60;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Start {
    SeqNum(u64),
    Timestamp(u64),
    TailOffset(u64),
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub start: Start,
    pub clamp: bool,
    /// What may still be delivered.
    pub left: Amount,
    /// What has been delivered, over all the connections of an SSE read.
    pub delivered: Amount,
    pub until: Option<u64>,
    /// Whether the read may start at the tail.
    pub may_follow: bool,
    /// How long the read stays idle at the tail. `u64::MAX` is for good.
    pub wait_ms: u64,
    /// The read is a page's, whose `EventSource` reconnects by itself with the last id that it has seen.
    pub is_from_page: bool,
}

impl Plan {
    pub fn parse(call: &Call, encoding: Encoding) -> Result<Self> {
        let query = call.query();
        let starts = [
            query.get("seq_num")?.map(Start::SeqNum),
            query.get("timestamp")?.map(Start::Timestamp),
            query.get("tail_offset")?.map(Start::TailOffset),
        ];
        let (count, bytes, until) = (query.get("count")?, query.get("bytes")?, query.get("until")?);
        let (clamp, wait_secs) = (query.get("clamp")?.unwrap_or(false), query.get::<u32>("wait")?);
        let resumed = match encoding {
            Encoding::Events(_) => call.header("last-event-id", last_event_id)?,
            _ => None,
        };

        let mut starts = starts.into_iter().flatten();
        let start = starts.next().unwrap_or(Start::TailOffset(0));
        if starts.next().is_some() {
            return Err(Code::Invalid.with("only one of seq_num, timestamp, or tail_offset can be provided"));
        }
        let (start, delivered) = resumed.unwrap_or((start, Amount::default()));
        if matches!((start, until), (Start::Timestamp(timestamp), Some(until)) if timestamp >= until) {
            return Err(Code::Invalid.with("start `timestamp` exceeds or equal to `until`"));
        }
        let left = |limit: Option<u64>, used| limit.map_or(u64::MAX, |limit| limit.saturating_sub(used));
        let is_endless = encoding.is_session() && count.or(bytes).or(until).is_none();
        let wait_ms = match wait_secs {
            Some(secs) if encoding.is_session() => u64::from(secs) * 1000,
            Some(secs) => u64::from(secs.min(MAX_UNARY_WAIT_SECS)) * 1000,
            None if is_endless => u64::MAX,
            None => 0,
        };
        Ok(Self {
            start,
            clamp,
            left: Amount { records: left(count, delivered.records), bytes: left(bytes, delivered.bytes) },
            delivered,
            until,
            may_follow: is_endless || wait_ms > 0,
            wait_ms,
            is_from_page: call.in_query.is_used(),
        })
    }
}

fn last_event_id(value: &str) -> Result<(Start, Amount), String> {
    if value == START_ID {
        return Ok((Start::SeqNum(0), Amount::default()));
    }
    let numbers: Vec<_> = value.splitn(3, ',').map(|number| number.trim().parse::<u64>()).collect();
    match numbers[..] {
        [Ok(seq_num), Ok(records), Ok(bytes)] => {
            Ok((Start::SeqNum(seq_num.saturating_add(1)), Amount { records, bytes }))
        }
        _ => Err("expected `<seq_num>,<count>,<bytes>`, as unsigned integers".into()),
    }
}
