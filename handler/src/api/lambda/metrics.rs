//! Each mapping's counts and lag, in Prometheus's text format.

use std::fmt::Write;

use super::stored::mapping::Mapping;
use super::stored::progress::Progress;
use crate::base::Env;
use crate::base::store::StoreError;

const METRICS: [(&str, &str, &str); 4] = [
    ("invocations_total", "counter", "Attempts of an event source mapping to invoke its function."),
    ("errors_total", "counter", "Those of the attempts that failed, wholly or in part."),
    ("abandoned_batches_total", "counter", "Batches that a mapping has given up."),
    ("lag_seconds", "gauge", "The age of the oldest record that a mapping has yet to deliver."),
];

pub fn write(env: &Env, out: &mut String) -> Result<(), StoreError> {
    let mut rows = Vec::new();
    for Mapping { uuid, source, function, .. } in Mapping::all(env)? {
        let progress = Progress::load(env, &uuid)?;
        let lag_secs = progress.lag_ms(env, &source)? as f64 / 1e3;
        // None of these names can hold a character that needs an escape.
        let labels = format!(r#"mapping="{uuid}",function="{}",table="{}""#, function.name, source.table);
        rows.push((
            labels,
            [progress.invocations as f64, progress.errors as f64, progress.abandoned as f64, lag_secs],
        ));
    }
    for (index, (name, kind, help)) in METRICS.iter().enumerate().filter(|_| !rows.is_empty()) {
        let _ = writeln!(out, "# HELP tailrace_mapping_{name} {help}\n# TYPE tailrace_mapping_{name} {kind}");
        for (labels, values) in &rows {
            let _ = writeln!(out, "tailrace_mapping_{name}{{{labels}}} {}", values[index]);
        }
    }
    Ok(())
}
