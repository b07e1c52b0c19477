//! The host's own counts. They follow the handler's at `/metrics`.

use std::sync::LazyLock;

use http::StatusCode;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const CLASSES: [&str; 4] = ["2xx", "3xx", "4xx", "5xx"];

pub struct Metrics {
    /// One for each of `CLASSES`.
    responses: [Counter; 4],
    commits: Counter,
    groups: Counter,
    failed_groups: Counter,
    traps: Counter,
    pub connections: Gauge,
    pub requests: Gauge,
    pub parked: Gauge,
    instance_memory_bytes: Gauge,
    registry: Registry,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("tailrace");
        let to = &mut registry;
        let responses: Family<[(&str, &str); 1], Counter> =
            add(to, "responses", "Responses, by class of status");
        Self {
            responses: CLASSES.map(|class| responses.get_or_create(&[("class", class)]).clone()),
            commits: add(to, "commits", "Transactions written"),
            groups: add(to, "groups", "Groups of transactions written, each with one sync"),
            failed_groups: add(to, "failed_groups", "Groups that were not written"),
            traps: add(to, "traps", "Requests that the handler did not survive"),
            connections: add(to, "connections", "Open connections"),
            requests: add(to, "requests", "Requests under way, parked ones included"),
            parked: add(to, "parked_requests", "Followers, long polls and append sessions"),
            instance_memory_bytes: add(to, "instance_memory_bytes", "The memory of all instances"),
            registry,
        }
    }

    pub fn count_response(&self, status: StatusCode) {
        if let Some(class) =
            usize::from(status.as_u16() / 100).checked_sub(2).and_then(|at| self.responses.get(at))
        {
            class.inc();
        }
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

    pub fn render(&self, instance_memory_bytes: usize) -> String {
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
