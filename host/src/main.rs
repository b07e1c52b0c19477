//! The `tailrace` binary.

mod cli;
mod serve;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tailrace::store::{self, ReadOnly};
use tailrace::verify;

use crate::cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let tokio = tokio::runtime::Runtime::new()?;
    match command {
        Command::Serve(args) => tokio.block_on(serve::run(*args)),
        Command::Copy { from, to } => tokio.block_on(tailrace::copy::run(&from, &to)),
        Command::Backup { db, destination } => tokio.block_on(backup(&db, &destination)),
        Command::Verify { db } => tokio.block_on(verify::run(&db)),
        Command::Compact { db } => compact(&db),
    }
}

/// Damage is a failure, so that a script does not let this backup take the place of a whole one.
async fn backup(db: &str, destination: &Path) -> Result<()> {
    ensure!(!store::is_postgres(db), "`tailrace backup` is for SQLite; back PostgreSQL up with pg_dump");
    store::sqlite::backup(store::file_path(db)?, destination)?;
    println!("Backed {db} up to {}", destination.display());
    let check = async { verify::check(ReadOnly::file(destination)?, |problem| eprintln!("{problem}")).await };
    let findings = check.await.context("the backup was made, but could not be checked")?;
    ensure!(findings.problems == 0, "the backup was made, but what it holds is damaged: {findings}");
    Ok(())
}

fn compact(db: &str) -> Result<()> {
    ensure!(!store::is_postgres(db), "`tailrace compact` is for SQLite; PostgreSQL has VACUUM");
    let [before, after] = store::sqlite::compact(store::file_path(db)?)?.map(indicatif::HumanBytes);
    println!("Compacted {db} from {before} to {after}");
    Ok(())
}
