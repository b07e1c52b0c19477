//! Reads a lane's next records, and makes an event of them in the service's shape.

use std::ops::ControlFlow;

use crate::api::lambda::pattern::Pattern;
use crate::api::lambda::stored::mapping::Mapping;
use crate::api::lambda::stored::progress::Lane;
use crate::base::limits;
use crate::base::store::StoreError;
use crate::catalog::Payloads;
use crate::catalog::changes::{ChangeStream, Shard, TTL_IDENTITY, partition_hash};
use crate::log::{ReadError, Reader, Record, Want};

const OPENING: &[u8] = br#"{"Records":["#;
const CLOSING: &[u8] = b"]}";
/// Lambda spells it otherwise than the Streams API.
const TTL_IDENTITY_IN_EVENTS: &[u8] =
    br#","userIdentity":{"principalId":"dynamodb.amazonaws.com","type":"Service"}"#;

#[derive(Default)]
pub struct Batch {
    pub event: Vec<u8>,
    pub seq_nums: Vec<u64>,
    /// The times of its first and its last record.
    pub times_ms: (u64, u64),
    /// Where the lane goes on after it.
    pub end: u64,
    /// Waiting would add nothing to it.
    pub is_full: bool,
    /// Its records are older than the mapping allows. No batch has both kinds.
    pub is_stale: bool,
}

pub enum Next {
    /// It may be empty, if all the records were for others or were filtered out.
    Batch(Batch),
    /// The records up to this number have expired or been trimmed.
    Gone(u64),
}

pub struct Batcher<'a> {
    mapping: &'a Mapping,
    stream: &'a ChangeStream,
    patterns: Vec<Pattern>,
    /// What follows the members that the Streams API gives a record.
    ending: String,
    now_ms: u64,
}

impl<'a> Batcher<'a> {
    pub fn new(mapping: &'a Mapping, stream: &'a ChangeStream, now_ms: u64) -> Result<Self, StoreError> {
        let patterns = mapping.rules.patterns.iter().map(|pattern| Pattern::parse(pattern));
        let patterns = patterns.collect::<Result<_, _>>().map_err(|_| StoreError::corrupt("filter"))?;
        let ending = format!(r#","eventSourceARN":"{}"}}"#, mapping.source.arn());
        Ok(Self { mapping, stream, patterns, ending, now_ms })
    }

    /// What the lane has next, below `until`, which is no further than the reader's tail.
    pub fn next(&self, reader: &Reader, shard: &Shard, lane: &Lane, until: u64) -> Result<Next, ReadError> {
        let mut batch = Batch { event: OPENING.into(), end: lane.next, ..Batch::default() };
        let (mut skipped_bytes, mut found) = (0, None);
        let records = u64::from(self.mapping.rules.batch_size).min(until - lane.next);
        let want = Want { records, metered_bytes: limits::INVOCATION_BYTES as u64 };
        let outcome = reader.read(lane.next, self.now_ms, want, |record| {
            found.get_or_insert(record.seq_num);
            if record.seq_num != batch.end || record.seq_num >= until {
                return Ok::<_, ReadError>(ControlFlow::Break(()));
            }
            match self.change(shard, lane, &record)? {
                Some(change) if !self.add(&mut batch, &record, &change) => return Ok(ControlFlow::Break(())),
                Some(_) => {}
                None => skipped_bytes += u64::from(record.metered_bytes),
            }
            batch.end += 1;
            let is_full =
                batch.seq_nums.len() as u64 == records || skipped_bytes >= limits::BATCH_SKIPPED_BYTES;
            Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        // What lies before damage is still delivered.
        if batch.end == lane.next {
            return outcome.map(|_| Next::Gone(found.map_or(until, |found| found.min(until))));
        }
        batch.is_full = batch.end < until || batch.seq_nums.len() == self.mapping.rules.batch_size as usize;
        batch.event.extend(CLOSING);
        Ok(Next::Batch(batch))
    }

    /// The record as an event has it, if it is the lane's and passes the filters.
    fn change(&self, shard: &Shard, lane: &Lane, record: &Record) -> Result<Option<Vec<u8>>, StoreError> {
        let ChangeStream { key_schema, payloads, .. } = self.stream;
        let hash = match payloads {
            Payloads::Changes if lane.slots > 1 => partition_hash(key_schema, record)?,
            _ => record.seq_num,
        };
        let mut json = Vec::new();
        if hash % u64::from(lane.slots) != u64::from(lane.slot)
            || !shard.holds(key_schema, record)?
            || !payloads.write_change(&mut json, &self.mapping.source.region, shard.log, record)?
        {
            return Ok(None);
        }
        json.pop();
        if json.ends_with(TTL_IDENTITY) {
            json.truncate(json.len() - TTL_IDENTITY.len());
            json.extend(TTL_IDENTITY_IN_EVENTS);
        }
        json.extend(self.ending.as_bytes());
        if self.patterns.is_empty() {
            return Ok(Some(json));
        }
        let event = serde_json::from_slice(&json).map_err(|_| StoreError::corrupt("change record"))?;
        Ok(self.patterns.iter().any(|pattern| pattern.matches(&event)).then_some(json))
    }

    /// Returns whether the record belongs in this batch. The first always does, however large.
    fn add(&self, batch: &mut Batch, record: &Record, change: &[u8]) -> bool {
        let age_ms = self.now_ms.saturating_sub(record.timestamp);
        let is_stale = self.mapping.rules.max_age_secs.is_some_and(|secs| age_ms > u64::from(secs) * 1000);
        if batch.seq_nums.is_empty() {
            (batch.is_stale, batch.times_ms.0) = (is_stale, record.timestamp);
        } else if is_stale != batch.is_stale
            || batch.event.len() + 1 + change.len() + CLOSING.len() > limits::INVOCATION_BYTES
        {
            return false;
        } else {
            batch.event.push(b',');
        }
        batch.event.extend(change);
        batch.seq_nums.push(record.seq_num);
        batch.times_ms.1 = record.timestamp;
        true
    }
}
