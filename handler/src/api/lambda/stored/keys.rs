//! The keys of mappings, after `Space::Lambda`.
//!
//! | Key | Value |
//! |---|---|
//! | `m`, UUID | a mapping |
//! | `p`, UUID | its progress, once there is any |
//! | `v` | random bytes, which change whenever a mapping is made, changed or deleted |

use crate::base::keyspace::{Key, Space};

pub fn mapping(uuid: &str) -> Key {
    Space::Lambda.key().bytes("m").bytes(uuid)
}

pub fn progress(uuid: &str) -> Key {
    Space::Lambda.key().bytes("p").bytes(uuid)
}

pub fn version() -> Key {
    Space::Lambda.key().bytes("v")
}
