//! The change streams of tables: their shards, each of which is a log, and the records in them.

mod change;
mod key_names;
pub mod keys;
mod lifecycle;
mod name;
pub mod number_size;
mod secret;
mod shard;
mod stream;

pub use change::{Change, Image, record, write_opening, write_stored};
pub use key_names::{KeyNames, KeyType};
pub use lifecycle::{DROP_CLOSED, close, close_newest, create, create_from_json, drop_closed};
pub use name::{ACCOUNT_ID, arn, label};
pub use secret::Secret;
pub use shard::Shard;
pub use stream::{ChangeStream, RETENTION_SECS, StoredStream, StreamRef, ViewType};
