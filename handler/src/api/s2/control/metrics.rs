//! `/v1/metrics`: the usage counts, as the series that S2 clients expect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::basin::Basin;
use crate::api::http::exchange::{Body, Response};
use crate::api::s2::call::Call;
use crate::api::s2::counters;
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::{json, query};
use crate::base::store::parse_json;
use crate::base::{Env, limits, usage};
use crate::catalog::directory;
use crate::catalog::feeds::of_tables;
use crate::catalog::streams::keys;
use crate::log::Reader;

/// How far ahead of this server's clock a range may end.
const FUTURE_MS: u64 = 5 * MINUTE.ms;
const BASINS_PER_SCAN: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Interval {
    name: &'static str,
    ms: u64,
}

const MINUTE: Interval = Interval { name: "minute", ms: 60_000 };
const HOUR: Interval = Interval { name: "hour", ms: 60 * MINUTE.ms };
const DAY: Interval = Interval { name: "day", ms: 24 * HOUR.ms };

pub const ACCOUNT_SETS: &[&str] = &["active-basins", "account-ops", "estimated-billable-usage"];
pub const BASIN_SETS: &[&str] =
    &["storage", "append-ops", "append-throughput", "read-ops", "read-throughput", "basin-ops"];
pub const STREAM_SETS: &[&str] = &["storage"];

pub fn account<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let ask = Ask::parse(&call, ACCOUNT_SETS)?;
    answer(match ask.set {
        "active-basins" => {
            let mut names = ask.active_basins()?;
            names.retain(|name| call.caller.basins().contains(name));
            vec![json!({ "label": { "name": "active_basins", "values": names } })]
        }
        "account-ops" => ask.accumulations(usage::SERVER, counters::OPS, "operations", HOUR)?,
        _ => return Err(Code::NotImplemented.with("nothing is billed here, so there is no estimate")),
    })
}

pub fn basin<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let (name, ask) = (call.basin()?, Ask::parse(&call, BASIN_SETS)?);
    let id = if of_tables::is_basin(&name) {
        of_tables::BASIN_ID
    } else {
        Basin::get_durable(call.env, &name)?.id
    };
    let (prefix, unit) = match ask.set {
        "storage" => return answer(vec![ask.storage(id, total(call.env, id, usage::STORAGE)?, HOUR)?]),
        "append-ops" => (counters::APPEND_OPS, "operations"),
        "append-throughput" => (counters::APPEND_BYTES, "bytes"),
        "read-ops" => (counters::READ_OPS, "operations"),
        "read-throughput" => (counters::READ_BYTES, "bytes"),
        _ => (counters::OPS, "operations"),
    };
    answer(ask.accumulations(id, prefix, unit, MINUTE)?)
}

pub fn stream<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let (address, ask) = (call.address()?, Ask::parse(&call, STREAM_SETS)?);
    if !of_tables::is_basin(&address.basin) {
        Basin::get_durable(call.env, &address.basin)?;
    }
    let stream = directory::stream(call.env, &address)?.ok_or_else(|| Error::stream_not_found(&address))?;
    let stored_bytes = Reader::open(call.env, stream.log)?.head().stored_bytes();
    answer(vec![ask.storage(stream.log.0, stored_bytes as i64, MINUTE)?])
}

fn answer(values: Vec<Value>) -> Result<Response<'static>> {
    json::ok(&json!({ "values": values }))
}

struct Ask<'a> {
    env: &'a Env<'a>,
    set: &'static str,
    start_ms: u64,
    end_ms: u64,
    now_ms: u64,
    interval: Option<Interval>,
}

impl<'a> Ask<'a> {
    fn parse(call: &Call<'a>, sets: &[&'static str]) -> Result<Self> {
        let query = call.query();
        let set = query.text("set")?.and_then(|name| sets.iter().copied().find(|set| *set == name));
        let set = set.ok_or_else(|| query::bad("set", format!("expected one of {}", sets.join(", "))))?;
        let interval = query.text("interval")?.map(|name| {
            let interval = [MINUTE, HOUR, DAY].into_iter().find(|interval| interval.name == name);
            interval.ok_or_else(|| query::bad("interval", "expected one of minute, hour, day"))
        });
        let (interval, span) =
            (interval.transpose()?, query.get::<u32>("start")?.zip(query.get::<u32>("end")?));
        let (start, end) = span.ok_or_else(|| Code::Invalid.with("start and end params required"))?;
        let (start_ms, end_ms, now_ms) = (u64::from(start) * 1000, u64::from(end) * 1000, call.env.now_ms());
        let problem = if start > end {
            "start must not be after end".into()
        } else if end_ms > now_ms + FUTURE_MS {
            "end must not be in the future".into()
        } else if end_ms - start_ms > limits::METRICS_RANGE_DAYS * DAY.ms {
            format!("the range must not exceed {} days", limits::METRICS_RANGE_DAYS)
        } else {
            return Ok(Self { env: call.env, set, start_ms, end_ms, now_ms, interval });
        };
        Err(Error::Problem(Code::Invalid, problem))
    }

    /// One series for each counter whose name starts with `prefix`. Buckets with no count are left out.
    fn accumulations(&self, subject: u64, prefix: &str, unit: &str, default: Interval) -> Result<Vec<Value>> {
        let interval = self.interval.unwrap_or(default);
        let mut series = BTreeMap::<String, BTreeMap<u64, i64>>::new();
        usage::samples(self.env, subject, prefix, self.start_ms..=self.end_ms, |sample| {
            let bucket_secs = sample.minute_start_ms / interval.ms * interval.ms / 1000;
            *series.entry(sample.name).or_default().entry(bucket_secs).or_default() += sample.count;
        })?;
        let metrics = series.into_iter().map(|(counter, buckets)| {
            let name = counter.split_once('/').map_or(self.set, |(_, name)| name);
            let values = Vec::from_iter(buckets);
            json!({ "accumulation": { "name": name, "unit": unit, "interval": interval.name, "values": values } })
        });
        Ok(metrics.collect())
    }

    /// The stored bytes at the end of each bucket, worked back from `stored_now` through the changes since.
    fn storage(&self, subject: u64, stored_now: i64, interval: Interval) -> Result<Value> {
        if self.interval.is_some_and(|asked| asked != interval) {
            return Err(Code::Invalid.with(format!("this set only has the interval `{}`", interval.name)));
        }
        let first = self.start_ms.max(self.oldest_ms()) / interval.ms;
        let mut changes = BTreeMap::<u64, i64>::new();
        usage::samples(self.env, subject, usage::STORAGE, first * interval.ms..=self.now_ms, |sample| {
            *changes.entry(sample.minute_start_ms / interval.ms).or_default() += sample.count;
        })?;
        let mut stored = stored_now - changes.values().sum::<i64>();
        let mut values = Vec::new();
        for bucket in first..=self.end_ms.min(self.now_ms) / interval.ms {
            stored += changes.get(&bucket).unwrap_or(&0);
            if stored > 0 || !values.is_empty() {
                values.push((bucket * interval.ms / 1000, stored.max(0)));
            }
        }
        Ok(json!({ "gauge": { "name": "storage", "unit": "bytes", "values": values } }))
    }

    /// The basins that had a stream when the range began, or got one during it.
    fn active_basins(&self) -> Result<BTreeSet<String>> {
        let (mut active, mut streams_at_start) = (BTreeSet::new(), stream_counts(self.env)?);
        if self.end_ms < self.oldest_ms() {
            return Ok(active);
        }
        for (prefix, sign) in [(counters::STREAMS_CREATED, -1), (counters::STREAMS_DELETED, 1)] {
            usage::samples(self.env, usage::SERVER, prefix, self.start_ms..=self.now_ms, |sample| {
                let name = &sample.name[prefix.len()..];
                *streams_at_start.entry(name.into()).or_default() += sign * sample.count;
                if sample.minute_start_ms <= self.end_ms {
                    active.insert(name.to_owned());
                }
            })?;
        }
        active.extend(streams_at_start.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name));
        Ok(active)
    }

    /// Nothing is known of the time before this.
    fn oldest_ms(&self) -> u64 {
        self.now_ms.saturating_sub(limits::USAGE_DAYS * DAY.ms)
    }
}

/// How many streams each basin has now.
fn stream_counts(env: &Env) -> Result<BTreeMap<String, i64>> {
    let (mut counts, mut range) = (BTreeMap::new(), keys::basins().range());
    loop {
        let entries = env.list(range.clone(), BASINS_PER_SCAN)?;
        for entry in &entries {
            let name = String::from_utf8_lossy(&entry.key[keys::basins().len()..]).into_owned();
            counts.insert(name, total(env, parse_json::<Basin>(&entry.value)?.id, counters::STREAMS)?);
        }
        let Some(last) = entries.get(BASINS_PER_SCAN as usize - 1) else { return Ok(counts) };
        range = range.after(&last.key);
    }
}

fn total(env: &Env, subject: u64, name: &str) -> Result<i64> {
    Ok(usage::totals(env, subject)?.iter().find(|(other, _)| other == name).map_or(0, |(_, count)| *count))
}
