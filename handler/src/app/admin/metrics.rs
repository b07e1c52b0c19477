//! `GET /metrics`: what the handler knows, in Prometheus's text format.

use std::fmt::Write;

use http::StatusCode;

use super::answer::Answer;
use crate::api::http::exchange::Response;
use crate::api::lambda;
use crate::app::{damage, sweep};
use crate::base::{Env, usage};
use crate::log::archive;

/// The server's totals named `requests/<api>/<operation>` and `records/<api>/<direction>`, and the data's health.
pub fn report(env: &Env) -> Answer {
    let mut text = String::from(
        "# HELP tailrace_operations_total API calls, over the life of the database.\n\
         # TYPE tailrace_operations_total counter\n",
    );
    let totals = usage::totals(env, usage::SERVER)?;
    for (name, count) in &totals {
        if let Some((api, operation)) = name.strip_prefix("requests/").and_then(|name| name.split_once('/')) {
            let _ =
                writeln!(text, r#"tailrace_operations_total{{api="{api}",operation="{operation}"}} {count}"#);
        }
    }
    text += "# HELP tailrace_records_total Records appended and delivered, over the life of the database.\n\
             # TYPE tailrace_records_total counter\n";
    for (name, count) in &totals {
        if let Some((api, direction)) = name.strip_prefix("records/").and_then(|name| name.split_once('/')) {
            let _ =
                writeln!(text, r#"tailrace_records_total{{api="{api}",direction="{direction}"}} {count}"#);
        }
    }
    let total =
        |wanted| totals.iter().find(|(name, _)| name == wanted).map_or(0.0, |(_, count)| *count as f64);
    let backlog = sweep::backlog(env)?;
    let mut metrics = vec![
        ("damage_total", "Times that a request or the sweep met damaged data.", total(damage::COUNTER)),
        ("sweep_failures_total", "Times that a task of the sweep failed.", total(sweep::FAILURES)),
        ("sweep_due_tasks", "Tasks of the sweep that are due.", backlog.tasks as f64),
        (
            "sweep_lag_seconds",
            "How long the oldest task of the sweep has been due.",
            backlog.lag_ms as f64 / 1e3,
        ),
        (
            "upgrading",
            "1 while the data is being upgraded to a new format.",
            f64::from(!backlog.format.is_current()),
        ),
    ];
    if env.archive().is_some() {
        metrics.extend([
            (
                "archive_bytes",
                "The size of the objects that hold records.",
                total(archive::STORED_BYTES).max(0.0),
            ),
            (
                "archive_failures_total",
                "Times that moving or deleting an object failed.",
                total(sweep::ARCHIVE_FAILURES),
            ),
            (
                "archive_lag_seconds",
                "How long the oldest work on the archive has been due.",
                archive::lag_ms(env)? as f64 / 1e3,
            ),
        ]);
    }
    for (name, help, value) in metrics {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(
            text,
            "# HELP tailrace_{name} {help}\n# TYPE tailrace_{name} {kind}\ntailrace_{name} {value}"
        );
    }
    lambda::metrics::write(env, &mut text)?;
    Ok(Response::whole(StatusCode::OK, "text/plain; version=0.0.4", text))
}
