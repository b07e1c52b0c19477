//! Configuration: the partial configs that are layered to make a stream's, and a basin's.

mod patch;
mod wire;

pub use patch::{BasinPatch, StreamPatch};
use serde::{Deserialize, Serialize};
pub use wire::{BasinConfigJson, RetentionJson, StreamConfigJson, Timestamping, retention, storage_class};

use super::error::{Code, Error};
use super::json;
use crate::catalog::streams::{Cipher, DEFAULT_STORAGE_CLASS, StreamConfig, TimestampingMode};
use crate::log::Retention;

/// The classes that are advertised. A class is only a label here, so any other is taken too.
pub const STORAGE_CLASSES: [&str; 2] = ["standard", DEFAULT_STORAGE_CLASS];
const DEFAULT_RETENTION: Retention = Retention::AgeSecs(7 * 24 * 60 * 60);

/// A config that parses, but breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidConfig(&'static str);

impl From<InvalidConfig> for Error {
    fn from(error: InvalidConfig) -> Self {
        Code::Invalid.with(error)
    }
}

/// The leaves that a request, or a basin's defaults, have set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StreamConfigJson", into = "StreamConfigJson")]
pub struct PartialConfig {
    storage_class: Option<String>,
    retention: Option<Retention>,
    mode: Option<TimestampingMode>,
    uncapped: Option<bool>,
    min_age_secs: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BasinConfigJson", into = "BasinConfigJson")]
pub struct BasinConfig {
    pub defaults: PartialConfig,
    pub cipher: Option<Cipher>,
    pub create_on_append: bool,
    pub create_on_read: bool,
}

impl PartialConfig {
    /// Parses `s2-stream-config`, whose value is what a create body has as its `config`.
    pub fn from_header(value: &str) -> Result<Self, String> {
        let config: StreamConfigJson =
            json::object(value.as_bytes()).map_err(|error| format!("invalid JSON: {error}"))?;
        Self::try_from(config).map_err(|error| error.to_string())
    }

    /// Takes each leaf from here, else from the basin's `defaults`, else from the built-in ones.
    pub fn resolve(&self, defaults: &Self) -> StreamConfig {
        let storage_class = self.storage_class.as_deref().or(defaults.storage_class.as_deref());
        StreamConfig {
            storage_class: storage_class.unwrap_or(DEFAULT_STORAGE_CLASS).to_owned(),
            retention: self.retention.or(defaults.retention).unwrap_or(DEFAULT_RETENTION),
            mode: self.mode.or(defaults.mode).unwrap_or_default(),
            uncapped: self.uncapped.or(defaults.uncapped).unwrap_or_default(),
            min_age_secs: self.min_age_secs.or(defaults.min_age_secs).unwrap_or_default(),
        }
    }
}

impl From<StreamConfig> for PartialConfig {
    fn from(config: StreamConfig) -> Self {
        Self {
            storage_class: Some(config.storage_class),
            retention: Some(config.retention),
            mode: Some(config.mode),
            uncapped: Some(config.uncapped),
            min_age_secs: Some(config.min_age_secs),
        }
    }
}
