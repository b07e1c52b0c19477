//! Opens a database file: whose it is, its format version, and the lock that keeps a second server out.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use tailrace_schema::{FORMAT_VERSION, SQLITE as SCHEMA, is_older, sqlite_upgrades};

use crate::limits;
use crate::store::version::readable;

/// Opens the file for the one connection that writes, and sets it up if it is new or older.
pub fn open_for_writing(path: &Path) -> Result<(Connection, File)> {
    let open = || {
        ensure!(path.file_name().is_some(), "the database must be a file");
        refuse_stale_log(path)?;
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        // Until the file is known to be ours, nothing may write to it, and closing it would.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let is_new = version(&connection)?.is_none();
        let lock = lock(path)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

        if is_new {
            // A chunk of records then spans a few pages, not dozens, and free pages can be given back.
            connection.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
        ensure!(mode == "wal", "its file system does not support SQLite's write-ahead log");
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        sync_recovered_log(&connection, path)?;
        set_up(&connection, path)?;
        Ok((connection, lock))
    };
    open().with_context(|| format!("cannot open the database {}", path.display()))
}

/// One transaction, so that a kill leaves the old schema or the new.
fn set_up(connection: &Connection, path: &Path) -> Result<()> {
    connection.execute_batch("BEGIN IMMEDIATE")?;
    match version(connection)? {
        None => {
            tracing::info!(path = %path.display(), "creating a new database");
            connection.execute_batch(SCHEMA)?;
        }
        Some(from) if is_older(from) => {
            tracing::info!(from, to = FORMAT_VERSION, "upgrading the database");
            sqlite_upgrades(from).iter().try_for_each(|script| connection.execute_batch(script))?;
        }
        Some(_) => {}
    }
    Ok(connection.execute_batch("COMMIT")?)
}

/// Opens a database of ours, of any version that we read. It sets nothing up and takes no lock.
pub fn open_existing(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let open = || {
        ensure!(path.try_exists()?, "there is no such file");
        refuse_stale_log(path)?;
        let connection = connect(path, flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        ensure!(version(&connection)?.is_some(), "it is empty");
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(connection)
    };
    open().with_context(|| format!("cannot read the database {}", path.display()))
}

/// A backup that was copied over a crashed database must not have that database's log replayed onto it.
fn refuse_stale_log(path: &Path) -> Result<()> {
    let Ok(log) = companion(path, "-wal") else { return Ok(()) };
    let mut header = [0; 19];
    if log.metadata().is_ok_and(|log| log.len() > 0)
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
    {
        // The last byte is 2 in a file that uses a log, and 1 in a backup that has never been served.
        ensure!(
            header[18] != 1,
            "{} is left from another database; if this one is a restored backup, remove that file",
            log.display()
        );
    }
    Ok(())
}

/// After a crash SQLite shows every whole commit in its log, even one whose sync never ran or failed.
fn sync_recovered_log(connection: &Connection, path: &Path) -> Result<()> {
    // A checkpoint writes the pages again, which a sync alone would not do after a failed one.
    let is_held_up = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    if is_held_up.unwrap_or(true) {
        // Neither a full disk nor a running backup should keep the server from starting.
        File::open(companion(path, "-wal")?)?.sync_data()?;
    }
    Ok(())
}

pub fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    // A relative path that starts with `file:` would be taken for a URI.
    let connection =
        Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(limits::SQLITE_LOCK)?;
    Ok(connection)
}

/// The version of a database that we can read, `None` for an empty one, and an error for any other.
pub fn version(connection: &Connection) -> Result<Option<i64>> {
    let (objects, ours): (i64, bool) = connection.query_row(
        "SELECT count(*), count(*) FILTER (WHERE name = 'tailrace_format') > 0 FROM sqlite_schema
         WHERE name NOT GLOB 'sqlite_*' AND name NOT GLOB 'libsql_*'",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    if objects == 0 {
        return Ok(None);
    }
    let recorded =
        ours.then(|| connection.query_row("SELECT version FROM tailrace_format", [], |row| row.get(0)));
    readable(recorded.transpose()?).map(Some)
}

/// The lock has a file of its own, since on some systems it would disturb SQLite's locks on the database.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(companion(path, "-lock")?)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another Tailrace process is using it"),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// A file beside the database itself, wherever links lead. It is an error if there is no database.
pub fn companion(path: &Path, suffix: &str) -> std::io::Result<PathBuf> {
    Ok(with_suffix(&path.canonicalize()?, suffix))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
