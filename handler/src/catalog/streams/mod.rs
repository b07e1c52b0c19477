//! S2's streams as they are stored: their names, keys, configs and records.

mod config;
pub mod keys;
pub mod names;
pub mod payload;
pub mod proto;
mod stream;

pub use config::{Cipher, DEFAULT_STORAGE_CLASS, StreamConfig, TimestampingMode};
pub use stream::{DeletionPending, Replay, Stream};
