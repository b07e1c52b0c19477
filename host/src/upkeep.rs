//! The commands that work on a database itself, and need no server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use tailrace::store::location::Kind;
use tailrace::store::{self, ReadOnly};
use tailrace::{copy, verify};

use crate::cli::ArchiveAddress;
use crate::cli::secrets::Database;

#[derive(Subcommand)]
pub enum Upkeep {
    /// Copy a SQLite database to a new file, while a server may be using it.
    Backup {
        #[command(flatten)]
        database: Database,
        /// The file to create. To restore, serve it with `--db`.
        destination: PathBuf,
    },
    /// Copy all data from one store to an empty one, and verify it. Stop the servers first.
    Copy {
        /// A SQLite file, or a postgres://, mongodb:// or cassandra:// URL.
        from: String,
        /// A SQLite file, or a postgres://, mongodb:// or cassandra:// URL.
        to: String,
    },
    /// Read a whole database and report any damage, while servers may be using it. It writes nothing.
    Verify {
        #[command(flatten)]
        database: Database,
        #[command(flatten)]
        archive: ArchiveAddress,
    },
    /// Rewrite a SQLite file without its free space. From then on it shrinks by itself. A server that is using
    /// it takes no writes meanwhile.
    Compact(Database),
}

impl Upkeep {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Backup { database, destination } => backup(&database.location()?, &destination).await,
            Self::Copy { from, to } => copy::run(&from, &to).await,
            Self::Verify { database, archive } => verify::run(&database.location()?, archive.open()?).await,
            Self::Compact(database) => compact(&database.location()?),
        }
    }
}

/// Damage is a failure, so that a script does not let this backup take the place of a whole one.
async fn backup(db: &str, destination: &Path) -> Result<()> {
    if let Some(kind) = Kind::of(db) {
        let remedy = match kind {
            Kind::Postgres => "back PostgreSQL up with pg_dump",
            Kind::Mongodb => "back MongoDB up with `mongodump --oplog`",
            Kind::Cassandra => "back Cassandra up with `tailrace copy`, once the servers are stopped",
        };
        bail!("`tailrace backup` is for SQLite; {remedy}");
    }
    store::sqlite::backup(store::file_path(db)?, destination)?;
    println!("Backed {db} up to {}", destination.display());
    let check =
        async { verify::check(ReadOnly::file(destination)?, None, |problem| eprintln!("{problem}")).await };
    let findings = check.await.context("the backup was made, but could not be checked")?;
    findings.note_archive();
    ensure!(findings.problems == 0, "the backup was made, but what it holds is damaged: {findings}");
    Ok(())
}

fn compact(db: &str) -> Result<()> {
    if let Some(kind) = Kind::of(db) {
        let remedy = match kind {
            Kind::Postgres => "PostgreSQL has VACUUM",
            Kind::Mongodb => "MongoDB has its own `compact`",
            Kind::Cassandra => "Cassandra compacts by itself",
        };
        bail!("`tailrace compact` is for SQLite; {remedy}");
    }
    let [before, after] = store::sqlite::compact(store::file_path(db)?)?.map(indicatif::HumanBytes);
    println!("Compacted {db} from {before} to {after}");
    Ok(())
}
