//! A shard is a view of a log: a range of its sequence numbers, and a part of the partition keys.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::change_log::ChangeLog;
use super::key_names::KeyNames;
use crate::base::store::StoreError;
use crate::log::Record;

/// The low bits of an id's suffix tell the log, and the rest the part.
const LOG_BITS: u32 = 24;

/// Ids sort as their texts do, so a shard comes after all that were opened before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShardId {
    /// Consumers read this out of the text.
    pub opened_at_ms: u64,
    pub suffix: u32,
}

impl ShardId {
    pub fn new(log: ChangeLog, opened_at_ms: u64, part: Part) -> Self {
        Self { opened_at_ms, suffix: log.log.0 as u32 ^ (part.index << LOG_BITS) }
    }

    /// The shard that a log begins with.
    pub fn first(log: ChangeLog) -> Self {
        Self::new(log, log.created_at_ms, Part::default())
    }

    /// Takes only the text that an id is shown as.
    pub fn parse(text: &str) -> Option<Self> {
        let (time, suffix) = text.strip_prefix("shardId-")?.split_once('-')?;
        let id = Self { opened_at_ms: time.parse().ok()?, suffix: u32::from_str_radix(suffix, 16).ok()? };
        (id.to_string() == text).then_some(id)
    }

    /// The index of its part, if it is a shard of that log.
    pub fn part_index(self, log: ChangeLog) -> Option<u32> {
        let bits = self.suffix ^ log.log.0 as u32;
        (bits.trailing_zeros() >= LOG_BITS).then_some(bits >> LOG_BITS)
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "shardId-{:020}-{:08x}", self.opened_at_ms, self.suffix)
    }
}

/// The partition keys whose hashes start with the `splits` bits of `index`. The default is all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub splits: u8,
    pub index: u32,
}

impl Part {
    pub fn of(partition_hash: u64, splits: u8) -> Self {
        Self { splits, index: partition_hash.unbounded_shr(64 - u32::from(splits)) as u32 }
    }

    /// The part that held these keys when there had been only so many splits.
    pub fn ancestor(self, splits: u8) -> Self {
        Self { splits, index: self.index.unbounded_shr(self.splits.saturating_sub(splits).into()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub id: ShardId,
    pub parent: Option<ShardId>,
    pub log: ChangeLog,
    pub part: Part,
    /// It has no record below this number of the log.
    pub start: u64,
    /// Once it is closed: the number after its last record's, or `start` if it has none.
    pub end: Option<u64>,
}

impl Shard {
    /// The number just below the first that a record can have.
    pub fn starting_number(&self) -> u128 {
        self.log.number(self.start) - 1
    }

    /// The last record's number, or the starting number if it has none.
    pub fn ending_number(&self) -> Option<u128> {
        self.end.map(|end| self.log.number(end) - 1)
    }

    /// Where its records end for now, given the log's tail.
    pub fn tail(&self, log_tail: u64) -> u64 {
        self.end.unwrap_or(log_tail).max(self.start)
    }

    /// The first place whose number is at least `number`, or `None` if that is not a number of this shard.
    ///
    /// Consumers start at one below the starting number, and resume at one above the newest.
    pub fn seq_num_from(&self, number: u128, log_tail: u64) -> Option<u64> {
        let is_ours = (self.starting_number() - 1..=self.log.number(self.tail(log_tail))).contains(&number);
        is_ours.then(|| (number.saturating_sub(self.log.number(0)) as u64).max(self.start))
    }

    /// Whether a record in its range has one of its keys.
    pub fn holds(&self, keys: &KeyNames, record: &Record) -> Result<bool, StoreError> {
        Ok(self.part.splits == 0 || Part::of(partition_hash(keys, record)?, self.part.splits) == self.part)
    }
}

/// The hash of a change record's partition key. It is not the one that picked the log, which no record has.
///
/// A value has one spelling in a stored record, and no text of a user's stands before `Keys`.
pub fn partition_hash(keys: &KeyNames, record: &Record) -> Result<u64, StoreError> {
    const MEMBER: &[u8] = br#","Keys":"#;
    let hash = || {
        let start = record.payload.windows(MEMBER.len()).position(|window| window == MEMBER)? + MEMBER.len();
        let mut rest = serde_json::Deserializer::from_slice(&record.payload[start..]);
        let key = BTreeMap::<String, &RawValue>::deserialize(&mut rest).ok()?;
        Some(xxh3_64(key.get(&keys.partition)?.get().as_bytes()))
    };
    hash().ok_or_else(|| StoreError::corrupt("change record"))
}
