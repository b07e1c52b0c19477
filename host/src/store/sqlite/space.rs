//! Gives the free space of the file and of its log back to the file system, in short steps between groups.
//!
//! Pages that are freed and soon used again, as under a short retention, are left alone: moving them would only
//! double the writing. What goes back is the least that was free over a few seconds.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags};

use super::file;
use crate::limits;

/// How often the free pages are counted.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// While commits are coming in, a step is followed by a rest this many times as long.
const REST_FACTOR: u32 = 4;
/// How long emptying the log waits for readers. Ours take microseconds.
const READER_PATIENCE: Duration = Duration::from_millis(10);
/// The value of `PRAGMA auto_vacuum` in a file that can shrink in steps.
const INCREMENTAL: usize = 2;

pub struct Space {
    log: PathBuf,
    due: Instant,
    /// Commits have had their chance since the last step.
    has_given_way: bool,
    last_write: Instant,
    window_ends: Instant,
    /// The least that was free in this window.
    unused_bytes: usize,
    /// What is still to go back, and what has gone since the log was last looked at.
    owed_bytes: usize,
    returned_bytes: usize,
    has_advised: bool,
    is_failing: bool,
}

impl Space {
    pub fn new(connection: &Connection, path: &Path) -> Result<Self> {
        connection.pragma_update(None, "journal_size_limit", limits::SQLITE_LOG_BYTES as i64)?;
        let now = Instant::now();
        Ok(Self {
            log: file::companion(path, "-wal")?,
            due: now + LOOK_INTERVAL,
            has_given_way: true,
            last_write: now,
            window_ends: now + limits::SHRINK_AFTER,
            unused_bytes: usize::MAX,
            owed_bytes: 0,
            returned_bytes: 0,
            has_advised: false,
            is_failing: false,
        })
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Whether to `tidy` now. It is never so twice running, so a commit waits for one step at most.
    pub fn take_turn(&mut self, now: Instant) -> bool {
        let is_turn = self.has_given_way && now >= self.due;
        self.has_given_way = !is_turn;
        is_turn
    }

    pub fn note_write(&mut self, at: Instant) {
        self.last_write = at;
    }

    pub fn tidy(&mut self, connection: &Connection) {
        let started = Instant::now();
        _ = connection.busy_timeout(READER_PATIENCE);
        let outcome = if self.owed_bytes > 0 { self.step(connection) } else { self.look(connection) };
        if !connection.is_autocommit() {
            _ = connection.execute_batch("ROLLBACK");
        }
        _ = connection.busy_timeout(limits::SQLITE_LOCK);
        if let Err(error) = outcome {
            self.owed_bytes = 0;
            if !std::mem::replace(&mut self.is_failing, true) {
                tracing::warn!(%error, "the database file could not shrink, and will be tried again");
            }
        }
        let rest = match (self.owed_bytes, self.last_write.elapsed() < LOOK_INTERVAL) {
            (0, _) => LOOK_INTERVAL,
            (_, true) => started.elapsed() * REST_FACTOR,
            (_, false) => Duration::ZERO,
        };
        self.due = Instant::now() + rest;
    }

    fn look(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.unused_bytes = self.unused_bytes.min(spare_bytes(connection)?);
        let is_window_over = Instant::now() >= self.window_ends;
        if is_window_over {
            self.window_ends = Instant::now() + limits::SHRINK_AFTER;
            let unused_bytes = std::mem::replace(&mut self.unused_bytes, usize::MAX);
            if number(connection, "auto_vacuum")? == INCREMENTAL {
                self.owed_bytes = unused_bytes;
            } else if unused_bytes > 0 && !std::mem::replace(&mut self.has_advised, true) {
                tracing::info!(
                    "the database file cannot give free space back until `tailrace compact` is run once"
                );
            }
            self.shrink_log(connection)?;
        }
        Ok(())
    }

    /// Moves some pages from the end of the file into free ones. It is synced as any commit is, since later
    /// commits follow it in the log.
    fn step(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        connection.execute_batch("BEGIN IMMEDIATE")?;
        let (deadline, page_bytes) = (Instant::now() + limits::SHRINK_STEP, number(connection, "page_size")?);
        let owed_bytes = self.owed_bytes.min(spare_bytes(connection)?);
        // The pragma gives a row for each page.
        let (mut vacuum, mut bytes) = (connection.prepare("PRAGMA incremental_vacuum")?, 0);
        let mut pages = vacuum.query([])?;
        while bytes < owed_bytes.min(limits::SHRINK_STEP_BYTES)
            && (bytes == 0 || Instant::now() < deadline)
            && pages.next()?.is_some()
        {
            bytes += page_bytes;
        }
        drop(pages);
        connection.execute_batch("COMMIT")?;
        self.owed_bytes = if bytes == 0 { 0 } else { owed_bytes.saturating_sub(bytes) };
        (self.returned_bytes, self.is_failing) = (self.returned_bytes + bytes, false);
        if self.owed_bytes == 0 {
            (self.unused_bytes, self.window_ends) = (usize::MAX, Instant::now() + limits::SHRINK_AFTER);
            self.shrink_log(connection)?;
        } else if self.returned_bytes % limits::SHRINK_CUT_BYTES < bytes {
            // A checkpoint is what cuts the file, and the file system takes longer over a larger cut.
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        }
        Ok(())
    }

    /// Emptying the log also cuts the file itself. Syncs cost more while the log grows again, so under load
    /// it is emptied only after much has been freed, or if readers have kept it from starting over.
    fn shrink_log(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let log_bytes = self.log.metadata().map_or(0, |log| log.len() as usize);
        let is_quiet = self.last_write.elapsed() >= limits::SHRINK_AFTER;
        let is_worth_it = (is_quiet && log_bytes + self.returned_bytes > limits::SHRINK_SPARE_BYTES)
            || self.returned_bytes > log_bytes / 2
            || log_bytes > 4 * limits::SQLITE_LOG_BYTES;
        if !is_worth_it || empty_log(connection)? {
            self.returned_bytes = 0;
        }
        Ok(())
    }
}

/// Rewrites a file without its free pages, as one that can shrink in steps. Returns its size before and after.
pub fn compact(path: &Path) -> Result<[u64; 2]> {
    let connection = file::open_existing(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let size =
        || anyhow::Ok(number(&connection, "page_count")? as u64 * number(&connection, "page_size")? as u64);
    let compact = || {
        let before = size()?;
        // Rewriting a damaged tree could drop rows that can still be rescued.
        anyhow::ensure!(
            super::damage::check(&connection)?.is_empty(),
            "it is damaged; run `tailrace verify`"
        );
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA auto_vacuum = INCREMENTAL; VACUUM",
        )?;
        // If a reader is in the way, the server does this later.
        empty_log(&connection)?;
        Ok([before, size()?])
    };
    compact().with_context(|| format!("cannot compact {}", path.display()))
}

/// Returns whether it could.
fn empty_log(connection: &Connection) -> rusqlite::Result<bool> {
    connection
        .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
        .map(|is_held_up: bool| !is_held_up)
}

/// The free space beyond what the file may keep.
fn spare_bytes(connection: &Connection) -> rusqlite::Result<usize> {
    let free_bytes = number(connection, "freelist_count")? * number(connection, "page_size")?;
    Ok(free_bytes.saturating_sub(limits::SHRINK_SPARE_BYTES))
}

fn number(connection: &Connection, pragma: &str) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).map(|number| number as usize)
}
