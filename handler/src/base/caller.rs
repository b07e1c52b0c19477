//! Who makes the AWS request at hand: the region and the host that it addressed, and what its key may reach.

use serde::{Deserialize, Serialize};

use super::Env;

/// The default is the server itself.
#[derive(Clone, Default)]
pub struct Caller {
    /// Without this, the setting `region`.
    pub region: Option<String>,
    pub authority: String,
    /// Without this, it may do everything.
    pub key: Option<Grant>,
}

/// What a key may do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub access_key_id: String,
    pub tables: Tables,
    pub access: Access,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tables {
    Exact(String),
    Prefix(String),
}

/// The most that an operation may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Nothing.
    Read,
    /// Items.
    Write,
    /// Tables, with their indexes, streams, tags and mappings.
    Admin,
}

impl Env<'_> {
    /// Runs `work` on a caller's behalf.
    pub(crate) fn serving<T>(&self, caller: Caller, work: impl FnOnce() -> T) -> T {
        let outer = self.caller.replace(caller);
        let outcome = work();
        self.caller.replace(outer);
        outcome
    }

    /// The region for the ARNs and records in an answer.
    pub(crate) fn region(&self) -> String {
        self.caller.borrow().region.as_ref().unwrap_or(&self.settings.region).clone()
    }

    /// Whether an ARN of this region names something here.
    pub(crate) fn serves_region(&self, region: &str) -> bool {
        region == self.settings.region || self.caller.borrow().region.as_deref() == Some(region)
    }

    /// The host and port that the caller addressed.
    pub(crate) fn authority(&self) -> String {
        self.caller.borrow().authority.clone()
    }

    pub(crate) fn grant(&self) -> Option<Grant> {
        self.caller.borrow().key.clone()
    }
}
