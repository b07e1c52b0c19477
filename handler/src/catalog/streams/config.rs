//! What a stream goes by: its config and its cipher.

use serde::{Deserialize, Serialize};

use crate::log::Retention;

pub const DEFAULT_STORAGE_CLASS: &str = "express";

/// The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimestampingMode {
    #[default]
    ClientPrefer = 0,
    ClientRequire = 1,
    Arrival = 2,
}

/// What a stream goes by. Every leaf has a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamConfig {
    pub storage_class: String,
    pub retention: Retention,
    pub mode: TimestampingMode,
    /// A client's timestamps may lie in the future.
    pub uncapped: bool,
    /// An empty stream is deleted this long after its last append. Zero means never.
    pub min_age_secs: u64,
}

impl StreamConfig {
    /// The timestamp for a record that asks for `requested`. The log then keeps it from going back.
    pub fn timestamp(&self, requested: Option<u64>, now_ms: u64) -> u64 {
        match requested.filter(|_| self.mode != TimestampingMode::Arrival) {
            Some(timestamp) if self.uncapped => timestamp,
            Some(timestamp) => timestamp.min(now_ms),
            None => now_ms,
        }
    }
}

/// The numbers are stored, and zero stands for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cipher {
    #[serde(rename = "aegis-256")]
    Aegis256 = 1,
    #[serde(rename = "aes-256-gcm")]
    Aes256Gcm = 2,
}

impl Cipher {
    pub fn name(self) -> &'static str {
        match self {
            Self::Aegis256 => "aegis-256",
            Self::Aes256Gcm => "aes-256-gcm",
        }
    }
}
