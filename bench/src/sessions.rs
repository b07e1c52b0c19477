//! `s2 bench`, unthrottled: the official CLI's own load of append and read sessions.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, RECORD_BYTES, s2};

/// A target that no server reaches.
const UNTHROTTLED_MIBPS: &str = "100000";

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    let kinds = report.available(&[Kind::Tailrace, Kind::Lite]);
    if Kind::Lite.program().is_none() {
        report.skip("`s2 bench`", "`s2` is not installed");
        return Ok(());
    }
    // The second size is the command's default.
    for (size, record_bytes) in [("256-byte", RECORD_BYTES), ("8 KiB", 8192)] {
        for _ in 0..plan.rounds {
            for &kind in &kinds {
                let server = Server::start(kind, &[]).await?;
                s2::set_up(&server, 0).await?;
                let output = bench(&server, record_bytes, plan)?;
                let row = |measure| format!("{measure}, `s2 bench`, {size} records");
                report.add(&row("Write MiB/s"), kind, rate_mibps(&output, "Write:")?);
                report.add(&row("Catch-up MiB/s"), kind, rate_mibps(&output, "Catchup:")?);
                report.add(&row("Peak MiB"), kind, server.peak_memory_mib());
            }
        }
    }
    Ok(())
}

/// All that the command prints. It fails unless what it reads back has the checksum of what it wrote.
fn bench(server: &Server, record_bytes: usize, plan: Plan) -> Result<String> {
    let (home, endpoint) = (TempDir::new()?, format!("http://127.0.0.1:{}", server.port));
    let done = Command::new(Kind::Lite.program().context("`s2` is not installed")?)
        .args(["bench", s2::BASIN, "--target-mibps", UNTHROTTLED_MIBPS, "--catchup-delay", "0s"])
        .args(["--duration", &format!("{}s", plan.duration.as_secs())])
        .args(["--record-size", &record_bytes.to_string()])
        .env_clear()
        .env("HOME", home.path())
        .envs([("S2_ACCOUNT_ENDPOINT", &endpoint), ("S2_BASIN_ENDPOINT", &endpoint)])
        .envs([("S2_ACCESS_TOKEN", "any"), ("S2_NO_UPDATE_CHECK", "1"), ("NO_COLOR", "1")])
        .stdin(Stdio::null())
        .output()?;
    let output = String::from_utf8([done.stdout, done.stderr].concat())?;
    ensure!(done.status.success(), "`s2 bench` failed: {output}");
    Ok(output)
}

/// The figure that follows the last `label`.
fn rate_mibps(output: &str, label: &str) -> Result<f64> {
    let rate =
        output.rsplit_once(label).and_then(|(_, rest)| rest.split_once("MiB/s")?.0.trim().parse().ok());
    rate.with_context(|| format!("`s2 bench` printed no rate after `{label}`: {output}"))
}
