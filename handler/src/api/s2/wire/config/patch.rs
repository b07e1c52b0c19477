//! PATCH bodies, in which an absent member keeps its value and a null one loses it.

use serde::{Deserialize, Deserializer};

use super::{BasinConfig, InvalidConfig, PartialConfig, RetentionJson, wire};
use crate::catalog::streams::{Cipher, TimestampingMode};

#[derive(Clone, Copy, Default)]
enum Change<T> {
    #[default]
    Keep,
    Unset,
    Set(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Change<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Unset, Self::Set))
    }
}

impl<T> Change<T> {
    fn apply(self, leaf: &mut Option<T>) {
        match self {
            Self::Keep => {}
            Self::Unset => *leaf = None,
            Self::Set(value) => *leaf = Some(value),
        }
    }

    /// The change to one member of an object. A null object unsets all its members.
    fn member<U>(self, pick: impl FnOnce(T) -> Change<U>) -> Change<U> {
        match self {
            Self::Keep => Change::Keep,
            Self::Unset => Change::Unset,
            Self::Set(object) => pick(object),
        }
    }

    fn checked<U>(self, check: fn(T) -> Result<U, InvalidConfig>) -> Result<Change<U>, InvalidConfig> {
        Ok(match self {
            Self::Keep => Change::Keep,
            Self::Unset => Change::Unset,
            Self::Set(value) => Change::Set(check(value)?),
        })
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, expecting = "a stream config")]
pub struct StreamPatch {
    storage_class: Change<String>,
    retention_policy: Change<RetentionJson>,
    timestamping: Change<TimestampingPatch>,
    delete_on_empty: Change<DeleteOnEmptyPatch>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct TimestampingPatch {
    mode: Change<TimestampingMode>,
    uncapped: Change<bool>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct DeleteOnEmptyPatch {
    min_age_secs: Change<u64>,
}

impl StreamPatch {
    pub fn apply(&self, mut config: PartialConfig) -> Result<PartialConfig, InvalidConfig> {
        self.storage_class.clone().checked(wire::storage_class)?.apply(&mut config.storage_class);
        self.retention_policy.checked(wire::retention)?.apply(&mut config.retention);
        self.timestamping.member(|patch| patch.mode).apply(&mut config.mode);
        self.timestamping.member(|patch| patch.uncapped).apply(&mut config.uncapped);
        self.delete_on_empty.member(|patch| patch.min_age_secs).apply(&mut config.min_age_secs);
        Ok(config)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a basin config")]
pub struct BasinPatch {
    default_stream_config: Change<StreamPatch>,
    stream_cipher: Change<Cipher>,
    #[serde(deserialize_with = "not_null")]
    create_stream_on_append: Option<bool>,
    #[serde(deserialize_with = "not_null")]
    create_stream_on_read: Option<bool>,
}

fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    bool::deserialize(deserializer).map(Some)
}

impl BasinPatch {
    pub fn apply(&self, mut config: BasinConfig) -> Result<BasinConfig, InvalidConfig> {
        config.defaults = match &self.default_stream_config {
            Change::Keep => config.defaults,
            Change::Unset => PartialConfig::default(),
            Change::Set(patch) => patch.apply(config.defaults)?,
        };
        self.stream_cipher.apply(&mut config.cipher);
        config.create_on_append = self.create_stream_on_append.unwrap_or(config.create_on_append);
        config.create_on_read = self.create_stream_on_read.unwrap_or(config.create_on_read);
        Ok(config)
    }
}
