//! Configs as JSON, and the rules that they must pass on the way in.

use serde::{Deserialize, Serialize};

use super::{BasinConfig, InvalidConfig, PartialConfig};
use crate::api::s2::wire::json;
use crate::catalog::streams::{Cipher, TimestampingMode};
use crate::log::Retention;

const MAX_STORAGE_CLASS_BYTES: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "a stream config")]
pub struct StreamConfigJson {
    pub storage_class: Option<String>,
    pub retention_policy: Option<RetentionJson>,
    #[serde(default, deserialize_with = "json::member")]
    pub timestamping: Option<Timestamping>,
    #[serde(default, deserialize_with = "json::member")]
    pub delete_on_empty: Option<DeleteOnEmpty>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RetentionJson {
    Age(u64),
    Infinite {},
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timestamping {
    pub mode: Option<TimestampingMode>,
    pub uncapped: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct DeleteOnEmpty {
    /// Left out, this is an explicit zero, which overrides the basin's default.
    #[serde(default)]
    min_age_secs: u64,
}

impl From<u64> for DeleteOnEmpty {
    fn from(min_age_secs: u64) -> Self {
        Self { min_age_secs }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "a basin config")]
pub struct BasinConfigJson {
    #[serde(default, deserialize_with = "json::member")]
    default_stream_config: Option<StreamConfigJson>,
    stream_cipher: Option<Cipher>,
    #[serde(default)]
    create_stream_on_append: bool,
    #[serde(default)]
    create_stream_on_read: bool,
}

pub fn retention(policy: RetentionJson) -> Result<Retention, InvalidConfig> {
    match policy {
        RetentionJson::Age(0) => Err(InvalidConfig("age must be greater than 0 seconds")),
        RetentionJson::Age(age_secs) => Ok(Retention::AgeSecs(age_secs)),
        RetentionJson::Infinite {} => Ok(Retention::Forever),
    }
}

/// The class is read with every append, and names its usage counters.
pub fn storage_class(class: String) -> Result<String, InvalidConfig> {
    let is_valid = class.len() <= MAX_STORAGE_CLASS_BYTES && !class.contains('\0');
    is_valid.then_some(class).ok_or(InvalidConfig("storage class must be at most 64 bytes, without NUL"))
}

impl TryFrom<StreamConfigJson> for PartialConfig {
    type Error = InvalidConfig;

    fn try_from(json: StreamConfigJson) -> Result<Self, InvalidConfig> {
        let Timestamping { mode, uncapped } = json.timestamping.unwrap_or_default();
        Ok(Self {
            storage_class: json.storage_class.map(storage_class).transpose()?,
            retention: json.retention_policy.map(retention).transpose()?,
            mode,
            uncapped,
            min_age_secs: json.delete_on_empty.map(|policy| policy.min_age_secs),
        })
    }
}

impl From<PartialConfig> for StreamConfigJson {
    fn from(config: PartialConfig) -> Self {
        let PartialConfig { storage_class, retention, mode, uncapped, min_age_secs } = config;
        Self {
            storage_class,
            retention_policy: retention.map(|retention| match retention {
                Retention::AgeSecs(age_secs) => RetentionJson::Age(age_secs),
                Retention::Forever => RetentionJson::Infinite {},
            }),
            timestamping: (mode.is_some() || uncapped.is_some()).then_some(Timestamping { mode, uncapped }),
            delete_on_empty: min_age_secs.map(DeleteOnEmpty::from),
        }
    }
}

impl TryFrom<BasinConfigJson> for BasinConfig {
    type Error = InvalidConfig;

    fn try_from(json: BasinConfigJson) -> Result<Self, InvalidConfig> {
        Ok(Self {
            defaults: json.default_stream_config.unwrap_or_default().try_into()?,
            cipher: json.stream_cipher,
            create_on_append: json.create_stream_on_append,
            create_on_read: json.create_stream_on_read,
        })
    }
}

impl From<BasinConfig> for BasinConfigJson {
    fn from(config: BasinConfig) -> Self {
        let has_defaults = config.defaults != PartialConfig::default();
        Self {
            default_stream_config: has_defaults.then(|| config.defaults.into()),
            stream_cipher: config.cipher,
            create_stream_on_append: config.create_on_append,
            create_stream_on_read: config.create_on_read,
        }
    }
}
