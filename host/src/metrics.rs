//! The host's own counts. They follow the handler's at `/metrics`.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use http::StatusCode;
use parking_lot::RwLock;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use tailrace_front::operation::{Operation, UNKNOWN};

use crate::limits;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const CLASSES: [&str; 4] = ["2xx", "3xx", "4xx", "5xx"];
/// The upper bounds of a histogram's buckets.
const BUCKETS_SECS: [f64; 14] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];

/// What a request can be refused for.
#[derive(Clone, Copy)]
pub enum Limit {
    Connections,
    Parked,
    Instances,
    Memory,
    WriteBuffer,
    HeadSize,
    BodySize,
    BodyTime,
}

/// In the order of `Limit`.
const LIMITS: [&str; 8] =
    ["connections", "parked", "instances", "memory", "write_buffer", "head_size", "body_size", "body_time"];

type OperationLabels = [(&'static str, &'static str); 2];

pub struct Metrics {
    /// One for each of `CLASSES`.
    responses: [Counter; 4],
    refusals: [Counter; LIMITS.len()],
    durations: Family<OperationLabels, Histogram, fn() -> Histogram>,
    /// The operations that callers have named and the handler has served, each with its API.
    learnt: RwLock<Vec<(&'static str, &'static str)>>,
    syncs: Histogram,
    pub received_bytes: Counter,
    pub sent_bytes: Counter,
    commits: Counter,
    groups: Counter,
    failed_groups: Counter,
    traps: Counter,
    pub connections: Gauge,
    pub requests: Gauge,
    pub parked: Gauge,
    pub followers: Gauge,
    pub reload_failing: Gauge,
    instance_memory_bytes: Gauge,
    database_bytes: Gauge,
    registry: Registry,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn histogram() -> Histogram {
    Histogram::new(BUCKETS_SECS)
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("tailrace");
        let to = &mut registry;
        let responses: Family<[(&str, &str); 1], Counter> =
            add(to, "responses", "Responses, by class of status");
        let refusals: Family<[(&str, &str); 1], Counter> =
            add(to, "refusals", "Requests that a limit turned away");
        let (durations, syncs) = (Family::new_with_constructor(histogram as fn() -> Histogram), histogram());
        to.register("request_duration_seconds", "From a request's head to its response's", durations.clone());
        to.register("sync_duration_seconds", "The time to make a group durable", syncs.clone());
        Self {
            refusals: LIMITS.map(|limit| refusals.get_or_create(&[("limit", limit)]).clone()),
            durations,
            learnt: RwLock::default(),
            syncs,
            received_bytes: add(to, "received_bytes", "The bodies of requests"),
            sent_bytes: add(to, "sent_bytes", "The bodies of responses"),
            responses: CLASSES.map(|class| responses.get_or_create(&[("class", class)]).clone()),
            commits: add(to, "commits", "Transactions written"),
            groups: add(to, "groups", "Groups of transactions written, each with one sync"),
            failed_groups: add(to, "failed_groups", "Groups that were not written"),
            traps: add(to, "traps", "Requests that the handler did not survive"),
            connections: add(to, "connections", "Open connections"),
            requests: add(to, "requests", "Requests under way, parked ones included"),
            parked: add(to, "parked_requests", "Followers, long polls and append sessions"),
            followers: add(to, "followers", "Read sessions and long polls"),
            reload_failing: add(to, "reload_failing", "1 if the last SIGHUP met a bad file"),
            database_bytes: add(to, "database_bytes", "The size of the database, when it could last be told"),
            instance_memory_bytes: add(to, "instance_memory_bytes", "The memory of all instances"),
            registry,
        }
    }

    pub fn count_response(&self, operation: &Operation, status: StatusCode, elapsed: Duration) {
        let labels = [("api", operation.api), ("operation", self.label(operation, status))];
        self.durations.get_or_create(&labels).observe(elapsed.as_secs_f64());
        if let Some(class) =
            usize::from(status.as_u16() / 100).checked_sub(2).and_then(|at| self.responses.get(at))
        {
            class.inc();
        }
    }

    /// A name that a caller gives becomes a label only once it has succeeded, so nobody can make labels up.
    fn label(&self, Operation { api, name }: &Operation, status: StatusCode) -> &'static str {
        if let Cow::Borrowed(known) = name {
            return known;
        }
        let find = |learnt: &[(&str, &'static str)]| {
            learnt.iter().find(|known| **known == (*api, &**name)).map(|known| known.1)
        };
        let found = find(&self.learnt.read());
        if found.is_some() || !status.is_success() {
            return found.unwrap_or(UNKNOWN);
        }
        let mut learnt = self.learnt.write();
        if find(&learnt).is_none() && learnt.len() < limits::LEARNT_OPERATIONS {
            learnt.push((api, name.to_string().leak()));
        }
        find(&learnt).unwrap_or(UNKNOWN)
    }

    pub fn count_refusals(&self, limit: Limit, requests: usize) {
        self.refusals[limit as usize].inc_by(requests as u64);
    }

    pub fn time_sync(&self, elapsed: Duration) {
        self.syncs.observe(elapsed.as_secs_f64());
    }

    pub fn count_group(&self, commits: usize, succeeded: bool) {
        if succeeded {
            self.groups.inc();
            self.commits.inc_by(commits as u64);
        } else {
            self.failed_groups.inc();
        }
    }

    pub fn count_trap(&self) {
        self.traps.inc();
    }

    pub fn render(&self, instance_memory_bytes: usize, database_bytes: Option<u64>) -> String {
        database_bytes.inspect(|bytes| _ = self.database_bytes.set(*bytes as i64));
        self.instance_memory_bytes.set(instance_memory_bytes as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_text::encode(&mut text, &self.registry);
        text
    }
}

/// Holds a gauge one higher.
pub struct Raised(&'static Gauge);

impl Raised {
    pub fn new(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.dec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_cannot_add_labels_without_bound() {
        let metrics = Metrics::new();
        let label =
            |n: usize, status| metrics.label(&Operation { api: "a", name: format!("Op{n}").into() }, status);
        assert_eq!(
            [StatusCode::BAD_REQUEST, StatusCode::OK, StatusCode::BAD_REQUEST].map(|status| label(0, status)),
            [UNKNOWN, "Op0", "Op0"]
        );
        assert_eq!(
            (0..1000).filter(|n| label(*n, StatusCode::OK) != UNKNOWN).count(),
            limits::LEARNT_OPERATIONS
        );
    }
}
