//! Settings that change nothing a client can see. They are kept so that tools read back what they set.

use serde::{Deserialize, Serialize};

use crate::api::aws::choice;

/// Point-in-time recovery, while it is enabled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub enabled_at_ms: u64,
    pub period_days: u64,
}

/// Contributor insights on a table or a global index, once they have been enabled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Insights {
    pub enabled: bool,
    pub mode: InsightsMode,
    pub updated_at_ms: u64,
}

choice! {
    pub enum InsightsMode {
        ThrottledKeys = "THROTTLED_KEYS",
        AccessedAndThrottledKeys = "ACCESSED_AND_THROTTLED_KEYS",
    }
}

choice! {
    pub enum TableClass {
        Standard = "STANDARD",
        StandardInfrequentAccess = "STANDARD_INFREQUENT_ACCESS",
    }
}
