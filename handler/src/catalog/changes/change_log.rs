//! One log of a change stream. Its sequence numbers and event ids follow from which log, and since when.

use serde::{Deserialize, Serialize};

use crate::log::LogId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeLog {
    pub log: LogId,
    pub created_at_ms: u64,
}

impl ChangeLog {
    /// The `SequenceNumber` of a record. Each log has a range of its own, 28 digits wide.
    pub fn number(self, seq_num: u64) -> u128 {
        (10_u128.pow(11) + u128::from(self.log.0)) * 10_u128.pow(16) + 1 + u128::from(seq_num)
    }

    /// Each step can be undone, so a log never repeats an id.
    pub fn event_id(self, seq_num: u64) -> u128 {
        const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        let stir = |bits: u128| (bits ^ (bits >> 64)).wrapping_mul(ODD);
        let record = (u128::from(self.log.0) << 64) | u128::from(seq_num);
        stir(stir(stir(record) ^ u128::from(self.created_at_ms)))
    }
}
