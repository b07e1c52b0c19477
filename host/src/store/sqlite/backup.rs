//! A consistent copy of a database file, taken while a server may be writing to it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{damage, file};

/// Writes a copy to `destination`, which must not exist. It appears only once it is checked and synced.
///
/// A file that SQLite finds damaged is copied as it is, damage and all.
pub fn backup(database: &Path, destination: &Path) -> Result<()> {
    ensure!(!destination.try_exists()?, "{} already exists", destination.display());
    let source = file::open_existing(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let is_whole = damage::check(&source)?.is_empty();

    let partial = std::path::absolute(file::with_suffix(destination, ".partial"))?;
    let cannot_write = || format!("cannot write {}", partial.display());
    let copy = File::create_new(&partial).with_context(cannot_write)?;
    let write = || -> Result<()> {
        copy.set_permissions(fs::metadata(database)?.permissions())?;
        if is_whole { copy_rows(&source, &partial) } else { copy_pages(&source, &partial) }?;
        copy.sync_all()?;
        fs::rename(&partial, destination)?;
        Ok(File::open(partial.parent().unwrap_or(&partial))?.sync_all()?)
    };
    write().inspect_err(|_| _ = fs::remove_file(&partial)).with_context(cannot_write)
}

fn copy_rows(source: &Connection, path: &Path) -> Result<()> {
    source.execute("VACUUM INTO ?", [path.to_str().context("its path is not UTF-8")?])?;
    let copy = file::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let verdict: String = copy.query_row("PRAGMA quick_check", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "the copy is damaged: {verdict}");
    Ok(())
}

/// Following a damaged tree would fail, or leave out rows that could still be rescued.
fn copy_pages(source: &Connection, path: &Path) -> Result<()> {
    let mut copy = file::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    ensure!(Backup::new(source, &mut copy)?.step(-1)? == StepResult::Done, "the database is locked");
    drop(copy);
    // That is how a backup is told from the database whose log it may be put beside.
    let copy = file::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    Ok(copy.query_row("PRAGMA journal_mode = DELETE", [], |_| Ok(()))?)
}
