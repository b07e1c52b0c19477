//! A consistent copy of a database file, taken while a server may be writing to it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};

use super::file;

/// Writes a copy to `destination`, which must not exist. It appears only once it is checked and synced.
pub fn backup(database: &Path, destination: &Path) -> Result<()> {
    ensure!(!destination.try_exists()?, "{} already exists", destination.display());
    let source = open_existing(database)?;

    let partial = std::path::absolute(file::with_suffix(destination, ".partial"))?;
    let cannot_write = || format!("cannot write {}", partial.display());
    let copy = File::create_new(&partial).with_context(cannot_write)?;
    let write = || -> Result<()> {
        copy.set_permissions(fs::metadata(database)?.permissions())?;
        source.execute("VACUUM INTO ?", [partial.to_str().context("its path is not UTF-8")?])?;
        let verdict: String = file::connect(&partial, OpenFlags::SQLITE_OPEN_READ_ONLY)?.query_row(
            "PRAGMA quick_check",
            [],
            |row| row.get(0),
        )?;
        ensure!(verdict == "ok", "the copy is damaged: {verdict}");
        copy.sync_all()?;
        fs::rename(&partial, destination)?;
        Ok(File::open(partial.parent().unwrap_or(&partial))?.sync_all()?)
    };
    write().inspect_err(|_| _ = fs::remove_file(&partial)).with_context(cannot_write)
}

/// How many entries an existing database holds. This sets nothing up.
pub fn count_entries(database: &Path) -> Result<u64> {
    let sql = "SELECT count(*) FROM tailrace_entries";
    Ok(open_existing(database)?.query_row(sql, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
}

fn open_existing(database: &Path) -> Result<Connection> {
    let open = || {
        ensure!(database.try_exists()?, "there is no such file");
        let connection = file::connect(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        ensure!(file::is_set_up(&connection)?, "it is empty");
        Ok(connection)
    };
    open().with_context(|| format!("cannot read the database {}", database.display()))
}
