//! An event source mapping, as its owner has defined it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::function::Function;
use super::keys;
use crate::api::aws::choice;
use crate::base::store::{StoreError, Tx, parse_json};
use crate::base::{Env, limits, random};
use crate::catalog::changes::{self, ACCOUNT_ID, ChangeStream};
use crate::catalog::directory;

choice! {
    pub enum StartingPosition {
        TrimHorizon = "TRIM_HORIZON",
        Latest = "LATEST",
        AtTimestamp = "AT_TIMESTAMP",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapping {
    pub uuid: String,
    pub source: Source,
    pub function: Function,
    pub rules: Rules,
    pub tags: BTreeMap<String, String>,
    pub modified_at_ms: u64,
}

/// The part that cannot be changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// The one in the ARN that named the stream. Events carry it.
    pub region: String,
    pub table: String,
    pub created_at_ms: u64,
    pub position: StartingPosition,
    pub timestamp_ms: Option<u64>,
    /// Where that was in each of the stream's logs, when the mapping was made.
    pub starts: Vec<u64>,
}

/// How changes are delivered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub enabled: bool,
    pub batch_size: u32,
    pub window_secs: u32,
    pub parallelization: u8,
    /// Each has been parsed once. A record must match one, if there are any.
    pub patterns: Vec<String>,
    pub reports_items: bool,
    pub bisects: bool,
    pub max_retries: Option<u32>,
    pub max_age_secs: Option<u32>,
    pub destination: Option<Destination>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            enabled: true,
            batch_size: 100,
            window_secs: 0,
            parallelization: 1,
            patterns: Vec::new(),
            reports_items: false,
            bisects: false,
            max_retries: None,
            max_age_secs: None,
            destination: None,
        }
    }
}

impl Source {
    pub fn arn(&self) -> String {
        changes::arn(&self.region, &self.table, self.created_at_ms)
    }

    pub fn find(&self, env: &Env, now_ms: u64) -> Result<Option<ChangeStream>, StoreError> {
        directory::change_stream(env, &self.table, self.created_at_ms, now_ms)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (&self.table, self.created_at_ms) == (&other.table, other.created_at_ms)
    }
}

impl Mapping {
    /// In the order of their UUIDs.
    pub fn all(env: &Env) -> Result<Vec<Self>, StoreError> {
        let entries = env.list(keys::mapping("").range(), limits::MAPPINGS as u32)?;
        entries.iter().map(|entry| parse_json(&entry.value)).collect()
    }

    pub fn arn(&self) -> String {
        format!("arn:aws:lambda:{}:{ACCOUNT_ID}:event-source-mapping:{}", self.source.region, self.uuid)
    }

    pub fn save(&self, tx: &mut Tx) -> Result<(), StoreError> {
        tx.put(keys::version(), random::bytes::<8>()?.into());
        tx.put_json(keys::mapping(&self.uuid), self)
    }

    pub fn delete(tx: &mut Tx, uuid: &str) -> Result<(), StoreError> {
        tx.put(keys::version(), random::bytes::<8>()?.into());
        tx.delete(keys::mapping(uuid));
        tx.delete(keys::progress(uuid));
        Ok(())
    }
}
