//! A shard is a log. Its id, sequence numbers and event ids all follow from which log, and since when.

use serde::{Deserialize, Serialize};

use crate::log::LogId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub log: LogId,
    pub created_at_ms: u64,
}

impl Shard {
    /// Consumers read the creation time out of this.
    pub fn id(self) -> String {
        format!("shardId-{:020}-{:08x}", self.created_at_ms, self.log.0 as u32)
    }

    /// The number just below the first record's. Each log has a range of its own, 28 digits wide.
    pub fn starting_number(self) -> u128 {
        (10_u128.pow(11) + u128::from(self.log.0)) * 10_u128.pow(16)
    }

    /// The `SequenceNumber` of a record.
    pub fn number(self, seq_num: u64) -> u128 {
        self.starting_number() + 1 + u128::from(seq_num)
    }

    /// The last record's number, given the log's tail, or the starting number if it has none.
    pub fn ending_number(self, tail: u64) -> u128 {
        self.starting_number() + u128::from(tail)
    }

    /// The first record whose number is at least `number`, or `None` if that is not a number of this shard.
    ///
    /// Consumers start at one below the starting number, and resume at one above the newest.
    pub fn seq_num_from(self, number: u128, tail: u64) -> Option<u64> {
        let is_ours = (self.starting_number() - 1..=self.number(tail)).contains(&number);
        is_ours.then(|| number.saturating_sub(self.number(0)) as u64)
    }

    /// Each step can be undone, so a shard never repeats an id.
    pub fn event_id(self, seq_num: u64) -> u128 {
        const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        let stir = |bits: u128| (bits ^ (bits >> 64)).wrapping_mul(ODD);
        let record = (u128::from(self.log.0) << 64) | u128::from(seq_num);
        stir(stir(stir(record) ^ u128::from(self.created_at_ms)))
    }
}
