//! The keys of change streams, after `Space::ChangeStreams`.
//!
//! | Key | Value |
//! |---|---|
//! | `s`, table, NUL, the complement of the creation time | a stream; a table's newest sorts first |
//! | `n`, table | the creation time of the table's newest stream |
//! | `f`, S2 stream name | an open shard, as the S2 API offers it |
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

pub fn newest(table: &str) -> Key {
    Space::ChangeStreams.key().bytes("n").bytes(table)
}

pub fn feed(name: &str) -> Key {
    Space::ChangeStreams.key().bytes("f").bytes(name)
}

pub fn secret() -> Key {
    Space::ChangeStreams.key().bytes("k")
}
