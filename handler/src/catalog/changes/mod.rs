//! The change streams of tables: their logs, the records in them, and the shards that readers see.

mod change;
mod change_log;
pub mod era;
mod key_names;
pub mod keys;
mod lifecycle;
mod lineage;
mod name;
pub mod number_size;
mod secret;
mod shard;
mod stream;

pub use change::{Change, Image, TTL_IDENTITY, record, write_opening, write_stored};
pub use change_log::ChangeLog;
pub use key_names::{KeyNames, KeyType};
pub use lifecycle::{DROP_CLOSED, close, close_newest, create, create_from_json, drop_closed};
pub use lineage::Lineage;
pub use name::{ACCOUNT_ID, arn, label};
pub use secret::Secret;
pub use shard::{Part, Shard, ShardId, partition_hash};
pub use stream::{ChangeStream, RETENTION_SECS, StoredStream, StreamRef, ViewType};
