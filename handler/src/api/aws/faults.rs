//! Faults that a test has asked for. They are stored, so they hold on every node and under Spin.

use serde::{Deserialize, Serialize};

use super::{Class, Error};
use crate::base::Env;
use crate::base::keyspace::{Key, Space};
use crate::base::store::{Intact, StoreError};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `operation` and `fault`")]
pub struct Fault {
    pub operation: String,
    pub fault: Kind,
    /// How many more calls it hits.
    #[serde(default = "once")]
    pub times: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
}

fn once() -> u32 {
    1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Throttle,
    InternalError,
    ExpiredIterator,
    Trimmed,
    EmptyPage,
    Delay,
}

impl Kind {
    /// The only operations that it makes sense on, unless that is all of them.
    pub fn operations(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Throttle | Self::InternalError | Self::Delay => None,
            Self::ExpiredIterator | Self::EmptyPage => Some(&["GetRecords"]),
            Self::Trimmed => Some(&["GetRecords", "GetShardIterator"]),
        }
    }
}

/// How a call that no fault has refused goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    AsUsual,
    WithAnEmptyPage,
}

pub fn key() -> Key {
    Space::Meta.key().bytes("faults")
}

pub fn pending(env: &Env) -> Result<Vec<Fault>, StoreError> {
    Ok(env.get_json(&key()).intact()?.flatten().unwrap_or_default())
}

pub fn change<T>(env: &Env, mut edit: impl FnMut(&mut Vec<Fault>) -> T) -> Result<T, StoreError> {
    env.transact(|tx| {
        let mut faults = tx.get_json(&key()).intact()?.flatten().unwrap_or_default();
        let outcome = edit(&mut faults);
        faults.retain(|fault| fault.times > 0);
        tx.put_json(key(), &faults).map(|()| outcome)
    })
}

/// Spends the oldest fault that is meant for this call. `tables` gives those that the call names.
pub fn strike(
    env: &Env,
    operation: &str,
    throttled_as: Class,
    tables: impl FnOnce() -> Vec<String>,
) -> Result<Course, Error> {
    if !env.settings.test_mode || !pending(env)?.iter().any(|fault| fault.operation == operation) {
        return Ok(Course::AsUsual);
    }
    let tables = tables();
    let fault = change(env, |faults| {
        let fault = faults.iter_mut().find(|fault| {
            fault.operation == operation && fault.table.as_ref().is_none_or(|table| tables.contains(table))
        })?;
        fault.times -= 1;
        Some((fault.fault, fault.delay_ms))
    })?;
    match fault {
        None => Ok(Course::AsUsual),
        Some((Kind::EmptyPage, _)) => Ok(Course::WithAnEmptyPage),
        Some((Kind::Delay, delay_ms)) => {
            env.clock.sleep(delay_ms.unwrap_or(0).min(env.time_left_ms()));
            Ok(Course::AsUsual)
        }
        Some((Kind::Throttle, _)) if throttled_as == Class::ProvisionedThroughputExceeded => Err(Error::new(
            throttled_as,
            "The level of configured provisioned throughput for the table was exceeded. \
             Consider increasing your provisioning level with the UpdateTable API.",
        )),
        Some((Kind::Throttle, _)) => Err(Error::new(throttled_as, "Rate exceeded")),
        Some((Kind::InternalError, _)) => {
            Err(Error::new(Class::InternalServerError, "Internal server error"))
        }
        Some((Kind::ExpiredIterator, _)) => Err(Error::expired_iterator()),
        Some((Kind::Trimmed, _)) => Err(Error::trimmed()),
    }
}
