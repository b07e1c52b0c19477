//! The host's own counts, in Prometheus's text format. They follow the handler's at `/metrics`.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use http::StatusCode;

pub static METRICS: Metrics = Metrics {
    responses: [const { AtomicU64::new(0) }; 5],
    commits: AtomicU64::new(0),
    groups: AtomicU64::new(0),
    failed_groups: AtomicU64::new(0),
    traps: AtomicU64::new(0),
    connections: Gauge(AtomicU64::new(0)),
    requests: Gauge(AtomicU64::new(0)),
};

pub struct Metrics {
    /// By the status's first digit.
    responses: [AtomicU64; 5],
    commits: AtomicU64,
    groups: AtomicU64,
    failed_groups: AtomicU64,
    traps: AtomicU64,
    pub connections: Gauge,
    pub requests: Gauge,
}

pub struct Gauge(AtomicU64);

/// Holds a gauge one higher.
pub struct Raised(&'static Gauge);

impl Gauge {
    pub fn raise(&'static self) -> Raised {
        self.0.fetch_add(1, Relaxed);
        Raised(self)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

impl Metrics {
    pub fn count_response(&self, status: StatusCode) {
        if let Some(class) = self.responses.get(usize::from(status.as_u16() / 100 - 1)) {
            class.fetch_add(1, Relaxed);
        }
    }

    pub fn count_group(&self, commits: usize, succeeded: bool) {
        if succeeded {
            self.groups.fetch_add(1, Relaxed);
            self.commits.fetch_add(commits as u64, Relaxed);
        } else {
            self.failed_groups.fetch_add(1, Relaxed);
        }
    }

    pub fn count_trap(&self) {
        self.traps.fetch_add(1, Relaxed);
    }

    pub fn render(&self, instance_memory_bytes: usize) -> String {
        let mut text = header("responses_total", "counter", "Responses, by class of status.");
        for (class, count) in (1..).zip(&self.responses).skip(1) {
            _ = writeln!(text, r#"tailrace_responses_total{{class="{class}xx"}} {}"#, count.load(Relaxed));
        }
        let instance_memory_bytes = AtomicU64::new(instance_memory_bytes as u64);
        for (name, kind, help, value) in [
            ("commits_total", "counter", "Transactions written.", &self.commits),
            ("groups_total", "counter", "Groups of transactions written, each with one sync.", &self.groups),
            ("failed_groups_total", "counter", "Groups that were not written.", &self.failed_groups),
            ("traps_total", "counter", "Requests that the handler did not survive.", &self.traps),
            ("connections", "gauge", "Open connections.", &self.connections.0),
            ("requests", "gauge", "Requests under way, each of which holds an instance.", &self.requests.0),
            ("instance_memory_bytes", "gauge", "The memory of all instances.", &instance_memory_bytes),
        ] {
            _ = writeln!(text, "{}tailrace_{name} {}", header(name, kind, help), value.load(Relaxed));
        }
        text
    }
}

fn header(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP tailrace_{name} {help}\n# TYPE tailrace_{name} {kind}\n")
}
