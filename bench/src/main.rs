//! `make bench`: gives Tailrace and its peers the same loads on the same disk, and prints a table.
//!
//! Arguments name the sections to run, and `--rounds=N` and `--secs=N` size each measurement.

mod appends;
mod archive;
mod capacity;
mod client;
mod dynamodb;
mod followers;
mod functions;
mod growth;
mod network;
mod report;
mod s2;
mod servers;
mod sessions;
mod spin;
mod startup;
mod storage;

use std::time::Duration;

use anyhow::{Result, bail};

use crate::report::Report;

const SECTIONS: [&str; 15] = [
    "appends",
    "sessions",
    "followers",
    "capacity",
    "dynamodb",
    "functions",
    "startup",
    "spin",
    "postgres",
    "mongodb",
    "cassandra",
    "storage",
    "archive",
    "seek",
    "growth",
];

/// The size of every record's body.
const RECORD_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub struct Plan {
    /// Each figure is the median of this many, each on a new server. Servers take turns.
    pub rounds: usize,
    pub duration: Duration,
}

/// One thread, so that the load leaves the servers as much of the machine as it can.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    network::isolate();
    let mut plan = Plan { rounds: 3, duration: Duration::from_secs(3) };
    let mut sections = Vec::new();
    for argument in std::env::args().skip(1) {
        match argument.split_once('=') {
            Some(("--rounds", rounds)) => plan.rounds = rounds.parse()?,
            Some(("--secs", secs)) => plan.duration = Duration::from_secs(secs.parse()?),
            None if SECTIONS.contains(&argument.as_str()) => sections.push(argument),
            // Cargo passes this to every benchmark.
            None if argument == "--bench" => {}
            _ => bail!("`{argument}` is not --rounds=N, --secs=N or one of {SECTIONS:?}"),
        }
    }
    let mut report = Report::default();
    for section in
        SECTIONS.into_iter().filter(|name| sections.is_empty() || sections.iter().any(|s| s == name))
    {
        eprintln!("{section}...");
        match section {
            "appends" => appends::on_sqlite(plan, &mut report).await?,
            "sessions" => sessions::run(plan, &mut report).await?,
            "followers" => followers::fan_out(plan, &mut report).await?,
            "capacity" => capacity::run(plan, &mut report).await?,
            "dynamodb" => dynamodb::run(plan, &mut report).await?,
            "functions" => functions::run(plan, &mut report).await?,
            "startup" => startup::run(&mut report).await?,
            "spin" => spin::run(plan, &mut report).await?,
            "postgres" => {
                appends::on_postgres(plan, &mut report).await?;
                followers::across_nodes(plan, &mut report).await?;
            }
            "mongodb" => appends::on_another_server("MongoDB", plan, &mut report).await?,
            "cassandra" => appends::on_another_server("Cassandra", plan, &mut report).await?,
            "storage" => storage::run(plan, &mut report).await?,
            "archive" => archive::run(plan, &mut report).await?,
            "seek" => growth::seek(plan, &mut report).await?,
            _ => growth::run(plan, &mut report).await?,
        }
    }
    print!("{report}");
    Ok(())
}
