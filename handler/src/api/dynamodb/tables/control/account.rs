//! DescribeLimits and DescribeEndpoints, which tools call on connecting.

use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;

/// The service's default quotas. Like all capacity, they are not enforced.
const ACCOUNT_UNITS: u32 = 80_000;
const TABLE_UNITS: u32 = 40_000;
const ENDPOINT_CACHE_MINUTES: u32 = 24 * 60;

pub fn limits(_: &Env, body: &[u8]) -> Answer {
    input::parse::<IgnoredAny>(body)?;
    let limits = Object::default()
        .with("AccountMaxReadCapacityUnits", ACCOUNT_UNITS)
        .with("AccountMaxWriteCapacityUnits", ACCOUNT_UNITS)
        .with("TableMaxReadCapacityUnits", TABLE_UNITS)
        .with("TableMaxWriteCapacityUnits", TABLE_UNITS);
    Ok(limits.finish())
}

pub fn endpoints(env: &Env, body: &[u8]) -> Answer {
    input::parse::<IgnoredAny>(body)?;
    let endpoint = json!({"Address": env.authority(), "CachePeriodInMinutes": ENDPOINT_CACHE_MINUTES});
    Ok(Object::default().with("Endpoints", [endpoint]).finish())
}
