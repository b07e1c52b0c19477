//! The keys of change streams, after `Space::ChangeStreams`.
//!
//! | Key | Value |
//! |---|---|
//! | `s`, table, NUL, the complement of the creation time | a stream; a table's newest sorts first |
//! | `n`, table | the creation time of the table's newest stream |
//! | `g`, as after `s`, `o` | the stream's open era, unless its shards have never been due to close |
//! | `g`, as after `s`, `p`, the time that it ended | a past era |
//! | `g`, as after `s`, `e`, the time that an era ended, log id | where each of that log's split shards ends |
//! | `f`, S2 stream name | a log of an open stream, as the S2 API offers it |
//! | `k` | the secret that seals iterators |

use crate::base::keyspace::{Key, Space};

pub fn streams() -> Key {
    Space::ChangeStreams.key().bytes("s")
}

pub fn streams_of(table: &str) -> Key {
    streams().bytes(table).bytes([0])
}

pub fn stream(table: &str, created_at_ms: u64) -> Key {
    streams_of(table).number(!created_at_ms)
}

/// What the keys of a stream's shards start with, given the stream's own key.
pub fn lineage(stream: &[u8]) -> Key {
    Space::ChangeStreams.key().bytes("g").bytes(stream.get(streams().len()..).unwrap_or_default())
}

pub fn open_era(stream: &[u8]) -> Key {
    lineage(stream).bytes("o")
}

pub fn past_eras(stream: &[u8]) -> Key {
    lineage(stream).bytes("p")
}

pub fn shard_ends(stream: &[u8]) -> Key {
    lineage(stream).bytes("e")
}

pub fn newest(table: &str) -> Key {
    Space::ChangeStreams.key().bytes("n").bytes(table)
}

pub fn feed(name: &str) -> Key {
    Space::ChangeStreams.key().bytes("f").bytes(name)
}

pub fn secret() -> Key {
    Space::ChangeStreams.key().bytes("k")
}
