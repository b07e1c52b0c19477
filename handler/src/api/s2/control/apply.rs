//! `POST /_tailrace/apply`: ensures the basins and streams in a file of the format of `s2 apply`.
//!
//! Every rule is checked while the file is parsed, which gives each error its line.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::basin::Basin;
use super::init_text::json_text;
use super::provision::Provision;
use super::{basins, feeds, locations, streams};
use crate::api::s2::wire::config::{BasinConfig, PartialConfig, RetentionJson, StreamConfigJson};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::json;
use crate::base::{Env, limits};
use crate::catalog::streams::names::{Address, BasinName, LocationName, StreamName};
use crate::catalog::streams::{Cipher, Stream, TimestampingMode};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `basins`")]
struct File<'a> {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    #[serde(default, borrow)]
    basins: Vec<BasinSpec<'a>>,
    #[serde(default, borrow)]
    tables: Vec<&'a RawValue>,
}

/// Names stay raw at first, since their place in the text tells their line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a basin")]
struct BasinSpec<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    location: Option<Checked<LocationName>>,
    config: Option<BasinConfigSpec>,
    #[serde(default, borrow)]
    streams: Vec<StreamSpec<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a stream")]
struct StreamSpec<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    config: Option<Config>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a basin config")]
struct BasinConfigSpec {
    default_stream_config: Option<Config>,
    stream_cipher: Option<Cipher>,
    create_stream_on_append: Option<bool>,
    create_stream_on_read: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "StreamConfigSpec")]
struct Config(PartialConfig);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a stream config")]
struct StreamConfigSpec {
    storage_class: Option<Checked<ClassSpec>>,
    retention_policy: Option<Checked<RetentionSpec>>,
    timestamping: Option<TimestampingSpec>,
    delete_on_empty: Option<DeleteOnEmptySpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TimestampingSpec {
    mode: Option<TimestampingMode>,
    uncapped: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeleteOnEmptySpec {
    min_age: Option<Checked<Secs>>,
}

/// A string that is checked as it is read. With serde's `try_from`, the error may name a later line.
struct Checked<T>(T);

impl<'de, T: TryFrom<String, Error = String>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text<T>(PhantomData<T>);

        impl<T: TryFrom<String, Error = String>> Visitor<'_> for Text<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                text.to_owned().try_into().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text(PhantomData)).map(Self)
    }
}

struct ClassSpec(String);
struct RetentionSpec(RetentionJson);
struct Secs(u64);

impl TryFrom<String> for ClassSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        crate::api::s2::wire::config::storage_class(text).map(Self).map_err(|error| error.to_string())
    }
}

impl TryFrom<String> for Secs {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        humantime::parse_duration(&text)
            .map(|duration| Self(duration.as_secs()))
            .map_err(|_| format!("`{text}` is not a duration such as `7d` or `90m`"))
    }
}

impl TryFrom<String> for RetentionSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("infinite") {
            return Ok(Self(RetentionJson::Infinite {}));
        }
        let policy = RetentionJson::Age(Secs::try_from(text)?.0);
        crate::api::s2::wire::config::retention(policy)
            .map(|_| Self(policy))
            .map_err(|error| error.to_string())
    }
}

impl TryFrom<StreamConfigSpec> for Config {
    type Error = crate::api::s2::wire::config::InvalidConfig;

    fn try_from(spec: StreamConfigSpec) -> Result<Self, Self::Error> {
        let timestamping = |TimestampingSpec { mode, uncapped }| crate::api::s2::wire::config::Timestamping {
            mode,
            uncapped,
        };
        let config = StreamConfigJson {
            storage_class: spec.storage_class.map(|Checked(class)| class.0),
            retention_policy: spec.retention_policy.map(|Checked(policy)| policy.0),
            timestamping: spec.timestamping.map(timestamping),
            delete_on_empty: spec
                .delete_on_empty
                .and_then(|policy| policy.min_age)
                .map(|Checked(secs)| secs.0.into()),
        };
        config.try_into().map(Self)
    }
}

struct Wanted {
    name: BasinName,
    location: Option<LocationName>,
    config: BasinConfig,
    streams: Vec<(Address, PartialConfig)>,
}

/// A file that has passed its checks. Nothing has been written yet.
pub struct Plan<'a> {
    /// Without a byte order mark.
    pub text: &'a [u8],
    /// These are not S2's, and are left to the caller. They are borrowed from `text`.
    pub tables: Vec<&'a RawValue>,
    basins: Vec<Wanted>,
}

/// Parses the whole file, and holds it against what exists.
pub fn check<'a>(env: &Env, file: &'a [u8]) -> Result<Plan<'a>> {
    let text = json_text(file).map_err(|cause| Code::BadJson.with(cause))?.as_bytes();
    let File { basins, tables, .. } = json::object(text)?;
    let (mut wanted, mut basin_names) = (Vec::new(), BTreeSet::new());
    for spec in basins {
        let (name, location) = (spec.name, spec.location.map(|Checked(location)| location));
        let name =
            check_basin(env, name, location.as_deref(), &mut basin_names).map_err(at_line(text, name))?;
        let (mut streams, mut stream_names) = (Vec::new(), BTreeSet::new());
        for stream in spec.streams {
            let address = check_stream(env, &name, stream.name, &mut stream_names);
            streams.push((address.map_err(at_line(text, stream.name))?, stream.config.unwrap_or_default().0));
        }
        let config = spec.config.unwrap_or_default();
        let config = BasinConfig {
            defaults: config.default_stream_config.unwrap_or_default().0,
            cipher: config.stream_cipher,
            create_on_append: config.create_stream_on_append.unwrap_or(false),
            create_on_read: config.create_stream_on_read.unwrap_or(false),
        };
        wanted.push(Wanted { name, location, config, streams });
    }
    Ok(Plan { text, tables, basins: wanted })
}

fn check_basin(
    env: &Env,
    raw: &RawValue,
    location: Option<&str>,
    seen: &mut BTreeSet<String>,
) -> Result<BasinName> {
    let name = feeds::writable(new_name(raw, seen)?)?;
    match (env.get_json::<Basin>(&crate::catalog::streams::keys::basin(&name))?, location) {
        (Some(basin), _) => basin.active(&name)?.stays_in(&name, location)?,
        (None, Some(location)) => drop(locations::known(env.settings, location)?),
        (None, None) => {}
    }
    Ok(name)
}

fn check_stream(
    env: &Env,
    basin: &BasinName,
    raw: &RawValue,
    seen: &mut BTreeSet<String>,
) -> Result<Address> {
    let address = Address { basin: basin.clone(), stream: new_name::<StreamName>(raw, seen)? };
    Stream::get_durable(env, &address)?.map(Stream::active).transpose()?;
    Ok(address)
}

fn new_name<T: TryFrom<String, Error = String>>(raw: &RawValue, seen: &mut BTreeSet<String>) -> Result<T> {
    let name: String =
        serde_json::from_str(raw.get()).map_err(|_| Code::BadJson.with("a name must be a string"))?;
    if !seen.insert(name.clone()) {
        return Err(Code::Invalid.with(format!("`{name}` is listed twice")));
    }
    T::try_from(name).map_err(|reason| Code::BadJson.with(reason))
}

/// Adds to an error the line of `part`, which was borrowed from `text`.
pub fn at_line(text: &[u8], part: &RawValue) -> impl FnOnce(Error) -> Error {
    let offset = part.get().as_ptr().addr() - text.as_ptr().addr();
    move |error| match error {
        Error::Problem(code, message) => {
            code.with(format!("{message} at line {}", text[..offset].split(|byte| *byte == b'\n').count()))
        }
        other => other,
    }
}

impl Plan<'_> {
    /// Returns how many basins and streams it has created, updated and left unchanged.
    pub fn ensure(&self, env: &Env) -> Result<[usize; 3]> {
        let mut done = Vec::new();
        for Wanted { name, location, config, streams } in &self.basins {
            done.push(
                env.transact(|tx| basins::ensure_in(env.settings, tx, name, config, location.as_deref()))?.0,
            );
            for group in streams.chunks(limits::APPLY_GROUP_STREAMS) {
                done.extend(env.transact(|tx| {
                    let each =
                        group.iter().map(|(address, config)| Ok(streams::ensure_in(tx, address, config)?.0));
                    each.collect::<Result<Vec<_>>>()
                })?);
            }
        }
        let count = |provision| done.iter().filter(|done| **done == provision).count();
        Ok([Provision::Created, Provision::Updated, Provision::Noop].map(count))
    }
}
