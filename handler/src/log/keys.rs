//! The keys of a log, and the entries of its time index.

use super::{LogId, Position, Record};
use crate::base::keyspace::{Fields, Key, Space};
use crate::base::store::{Entry, Found, Range, StoreError};

pub fn head(log: LogId) -> Key {
    Space::Head.key().number(log.0)
}

pub fn chunk(log: LogId, last_seq_num: u64) -> Key {
    Space::Chunk.key().number(log.0).number(last_seq_num)
}

pub fn chunks(log: LogId) -> Range {
    Space::Chunk.key().number(log.0).range()
}

pub fn summary(log: LogId, last: Position) -> Key {
    Space::TimeIndex.key().number(log.0).number(last.timestamp).number(last.seq_num)
}

pub fn summaries(log: LogId) -> Range {
    Space::TimeIndex.key().number(log.0).range()
}

/// The log that a key in any of the three spaces belongs to.
pub fn log(key: &[u8]) -> Option<LogId> {
    key.get(1..)?.first_chunk().map(|id| LogId(u64::from_be_bytes(*id)))
}

/// The sequence number in the key of a piece or of its index entry.
pub fn last_seq_num(key: &[u8]) -> Option<u64> {
    key.get(9..)?.last_chunk().copied().map(u64::from_be_bytes)
}

/// What the time index says of one piece. Expiry and the sweep go by this, and need not read the piece.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The number of the piece's first record. Entries that were written in format 1 lack it.
    pub first_seq_num: Option<u64>,
    /// The position of its last record.
    pub last: Position,
    /// When the last of its records expires.
    pub expires_at_ms: u64,
    pub metered_bytes: u64,
}

impl Summary {
    pub fn encode(&self, log: LogId) -> Entry {
        let numbers = [self.expires_at_ms, self.metered_bytes].into_iter().chain(self.first_seq_num);
        Entry { key: summary(log, self.last).into(), value: numbers.flat_map(u64::to_be_bytes).collect() }
    }

    pub fn decode(key: &[u8], value: &[u8]) -> Result<Self, StoreError> {
        let (mut key, mut value) = (Fields::of("index key", key), Fields::of("index", value));
        let _space_and_log = key.array::<9>()?;
        let (timestamp, seq_num) = (key.number()?, key.number()?);
        let (expires_at_ms, metered_bytes) = (value.number()?, value.number()?);
        let first_seq_num = value.rest().first_chunk().copied().map(u64::from_be_bytes);
        Ok(Self { first_seq_num, last: Position { seq_num, timestamp }, expires_at_ms, metered_bytes })
    }

    /// `None` if the entry is damaged.
    pub fn found(entry: &Found) -> Option<Self> {
        Self::decode(&entry.key, entry.value.as_ref().ok()?).ok()
    }

    /// Whether the index has this summary at `key`, given the value there.
    pub fn is_stored(&self, key: &[u8], value: Option<&[u8]>) -> bool {
        value.and_then(|value| Self::decode(key, value).ok()).is_some_and(|stored| {
            Self { first_seq_num: stored.first_seq_num.or(self.first_seq_num), ..stored } == *self
        })
    }

    /// Takes in the record after its last.
    pub fn add(&mut self, record: &Record) {
        self.first_seq_num.get_or_insert(record.seq_num);
        self.last = Position { seq_num: record.seq_num, timestamp: record.timestamp };
        self.expires_at_ms = self.expires_at_ms.max(record.expires_at_ms);
        self.metered_bytes += u64::from(record.metered_bytes);
    }

    /// The number after its last record's.
    pub fn end(&self) -> u64 {
        self.last.seq_num.saturating_add(1)
    }

    /// The position just after it in the index.
    pub fn after(&self) -> Position {
        Position { seq_num: self.end(), ..self.last }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn keys_sort_by_log_then_position(a: (u64, u64, u64), b: (u64, u64, u64)) {
            let key = |(log, timestamp, seq_num)| summary(LogId(log), Position { seq_num, timestamp });
            prop_assert_eq!(key(a).cmp(&key(b)), a.cmp(&b));
            prop_assert_eq!(chunk(LogId(a.0), a.1).cmp(&chunk(LogId(a.0), b.1)), a.1.cmp(&b.1));
            prop_assert_eq!(summaries(LogId(a.0)).contains(&key(b)), a.0 == b.0);
            prop_assert!(chunks(LogId(a.0)).contains(&chunk(LogId(a.0), u64::MAX)));
        }

        #[test]
        fn a_summary_round_trips(log: u64, first_seq_num: Option<u64>, seq_num: u64, timestamp: u64, expires_at_ms: u64, metered_bytes: u64) {
            let summary = Summary { first_seq_num, last: Position { seq_num, timestamp }, expires_at_ms, metered_bytes };
            let Entry { key, value } = summary.encode(LogId(log));
            prop_assert_eq!(Summary::decode(&key, &value), Ok(summary));
        }
    }
}
