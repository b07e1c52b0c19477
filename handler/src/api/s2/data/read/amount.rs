//! How much a read has delivered, or still may.

use serde::{Deserialize, Serialize};

/// A number of records, and their metered size.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Amount {
    pub records: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn plus(self, other: Self) -> Self {
        let (records, bytes) =
            (self.records.saturating_add(other.records), self.bytes.saturating_add(other.bytes));
        Self { records, bytes }
    }

    pub fn minus(self, other: Self) -> Self {
        let (records, bytes) =
            (self.records.saturating_sub(other.records), self.bytes.saturating_sub(other.bytes));
        Self { records, bytes }
    }
}
