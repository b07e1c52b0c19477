//! The log engine: gapless runs of timestamped records, with trimming and expiry. It knows no protocol.
//!
//! A log is a head and sealed chunks. The head carries the newest records as its open chunk, so a small
//! append writes one key, and a follower that watches the head needs no second read. Each sealed chunk
//! has an entry in the time index. Timestamps never decrease, so either kind of seek is one short scan.
//! Once they are cold, the sweep merges chunks into compressed segments. A *piece* is one or the other.
//! A segment may move on to the archive, and then leaves a stub.

pub(crate) mod archive;
mod audit;
mod chunk;
mod codec;
mod head;
mod keys;
mod merge;
mod piece;
mod reader;
mod reclaim;
mod segment;
mod stub;
#[cfg(test)]
mod tests;
mod varint;
mod walk;
mod writer;

pub(crate) use audit::audit;
pub use head::Head;
pub(crate) use keys::{head as head_key, last_seq_num, log as log_of_key};
pub(crate) use merge::{MERGE, merge, merge_all};
pub use reader::{ReadError, Reader, Want};
pub(crate) use reclaim::{RECLAIM, purged_by, reclaim};
use serde::{Deserialize, Serialize};
pub use writer::Writer;

/// A log's identity, which is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogId(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Position {
    pub seq_num: u64,
    pub timestamp: u64,
}

/// How long a record is kept. It is fixed when the record is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    AgeSecs(u64),
    Forever,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub seq_num: u64,
    pub timestamp: u64,
    /// The record is hidden from this time on.
    pub expires_at_ms: u64,
    /// The size that its protocol meters it at.
    pub metered_bytes: u32,
    pub payload: &'a [u8],
}

impl Record<'_> {
    fn reaches(&self, from: Position) -> bool {
        self.seq_num >= from.seq_num && self.timestamp >= from.timestamp
    }
}
