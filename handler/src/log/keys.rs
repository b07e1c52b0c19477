//! The keys of a log, and the entries of its time index.

use super::{LogId, Position};
use crate::base::keyspace::{Fields, Key, Space};
use crate::base::store::{Entry, Range, StoreError};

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

/// What the time index says of one chunk. Expiry and the sweep go by this, and need not read the chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The position of the chunk's last record.
    pub last: Position,
    /// When the last of its records expires.
    pub expires_at_ms: u64,
    pub metered_bytes: u64,
}

impl Summary {
    pub fn encode(&self, log: LogId) -> Entry {
        let value = [self.expires_at_ms.to_be_bytes(), self.metered_bytes.to_be_bytes()].concat();
        Entry { key: summary(log, self.last).into(), value }
    }

    pub fn decode(entry: &Entry) -> Result<Self, StoreError> {
        let (mut key, mut value) = (Fields::of("index key", &entry.key), Fields::of("index", &entry.value));
        let _space_and_log = key.array::<9>()?;
        let (timestamp, seq_num) = (key.number()?, key.number()?);
        let (expires_at_ms, metered_bytes) = (value.number()?, value.number()?);
        Ok(Self { last: Position { seq_num, timestamp }, expires_at_ms, metered_bytes })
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
        fn a_summary_round_trips(log: u64, seq_num: u64, timestamp: u64, expires_at_ms: u64, metered_bytes: u64) {
            let summary = Summary { last: Position { seq_num, timestamp }, expires_at_ms, metered_bytes };
            prop_assert_eq!(Summary::decode(&summary.encode(LogId(log))), Ok(summary));
        }
    }
}
