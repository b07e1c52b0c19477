//! A change stream: as a table refers to it, as it is stored, and as a look-up gives it.

use serde::{Deserialize, Serialize};

use super::change_log::ChangeLog;
use super::key_names::KeyNames;
use super::keys;
use super::name;
use super::shard::ShardId;
use crate::base::keyspace::Key;
use crate::catalog::Payloads;
use crate::log::LogId;

/// How long a change record is kept, and a closed stream.
pub const RETENTION_SECS: u64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ViewType {
    KeysOnly,
    NewImage,
    OldImage,
    NewAndOldImages,
}

impl ViewType {
    pub const ALL: [Self; 4] = [Self::NewImage, Self::OldImage, Self::NewAndOldImages, Self::KeysOnly];

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|view_type| view_type.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::KeysOnly => "KEYS_ONLY",
            Self::NewImage => "NEW_IMAGE",
            Self::OldImage => "OLD_IMAGE",
            Self::NewAndOldImages => "NEW_AND_OLD_IMAGES",
        }
    }

    pub fn shows_new(self) -> bool {
        matches!(self, Self::NewImage | Self::NewAndOldImages)
    }

    pub fn shows_old(self) -> bool {
        matches!(self, Self::OldImage | Self::NewAndOldImages)
    }
}

/// What a table keeps of its stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamRef {
    pub(super) created_at_ms: u64,
    pub view_type: ViewType,
    pub(super) logs: Vec<LogId>,
}

impl StreamRef {
    pub fn label(&self) -> String {
        name::label(self.created_at_ms)
    }

    pub fn arn(&self, region: &str, table: &str) -> String {
        name::arn(region, table, self.created_at_ms)
    }

    pub(crate) fn logs(&self) -> impl Iterator<Item = ChangeLog> {
        self.logs.iter().map(|&log| ChangeLog { log, created_at_ms: self.created_at_ms })
    }

    pub(super) fn log_for(&self, partition_hash: u64) -> Option<ChangeLog> {
        self.logs().nth(partition_hash.checked_rem(self.logs.len() as u64)? as usize)
    }

    /// The names of its logs as S2 streams.
    pub(super) fn feed_names(&self, table: &str) -> Vec<String> {
        match self.logs.len() {
            1 => vec![table.into()],
            count => (0..count).map(|index| format!("{table}/{index}")).collect(),
        }
    }
}

/// All that describes a stream. It outlives the table.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredStream {
    pub table: String,
    pub key_schema: KeyNames,
    pub stream: StreamRef,
    pub closed_at_ms: Option<u64>,
}

impl StoredStream {
    /// When it disappears, whether or not the sweep has come.
    pub fn gone_at_ms(&self) -> u64 {
        self.closed_at_ms.map_or(u64::MAX, |closed_at_ms| closed_at_ms.saturating_add(RETENTION_SECS * 1000))
    }
}

/// What the Streams API reads: a table's stream, or the feed of an S2 stream.
pub struct ChangeStream {
    pub table: String,
    pub created_at_ms: u64,
    pub view_type: ViewType,
    pub key_schema: KeyNames,
    pub logs: Vec<ChangeLog>,
    pub closed_at_ms: Option<u64>,
    pub payloads: Payloads,
}

impl ChangeStream {
    pub(super) fn key(&self) -> Key {
        keys::stream(&self.table, self.created_at_ms)
    }

    /// The log that a shard of this id would be a view of.
    pub fn log_of(&self, id: ShardId) -> Option<ChangeLog> {
        self.logs.iter().copied().find(|log| id.part_index(*log).is_some())
    }
}

impl From<StoredStream> for ChangeStream {
    fn from(StoredStream { table, key_schema, stream, closed_at_ms }: StoredStream) -> Self {
        Self {
            table,
            created_at_ms: stream.created_at_ms,
            view_type: stream.view_type,
            key_schema,
            logs: stream.logs().collect(),
            closed_at_ms,
            payloads: Payloads::Changes,
        }
    }
}
