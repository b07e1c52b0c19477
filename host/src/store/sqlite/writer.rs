//! The one thread that writes: it takes a group from the buffer, syncs it, and only then tells anyone.

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use rusqlite::{Connection, params};

use super::Shared;
use super::pace::Pace;
use crate::limits;
use crate::metrics::METRICS;
use crate::store::buffer::Group;
use crate::store::cache::Cache;
use crate::store::{Error, Result};

const PUT: &str = "INSERT INTO tailrace_entries (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const DELETE: &str = "DELETE FROM tailrace_entries WHERE key = ?";
const DELETE_RANGE: &str = "DELETE FROM tailrace_entries WHERE key >= ? AND key < ?";
/// A sum that overflows becomes a REAL, which the cast around it saturates.
const COUNT: &str = "INSERT INTO tailrace_entries (key, value) VALUES (?1, CAST(?2 AS BLOB))
    ON CONFLICT (key) DO UPDATE SET value = CAST(CAST(CAST(value AS INTEGER) + ?2 AS INTEGER) AS BLOB)";

const TUNING: &str = "PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864";

pub struct Writer {
    shared: Arc<Shared>,
    connection: Connection,
    /// SQLite changes this when any other connection commits.
    data_version: i64,
    counts_due: Instant,
    pace: Pace,
    /// Dropped after the connection.
    _lock: File,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, connection: Connection, lock: File) -> Result<Self> {
        connection.execute_batch(TUNING)?;
        let data_version = data_version(&connection)?;
        let counts_due = Instant::now() + limits::COUNT_FLUSH;
        Ok(Self { shared, connection, data_version, counts_due, pace: Pace::of_this_runtime(), _lock: lock })
    }

    pub fn run(mut self) {
        while let Some(group) = self.next_group() {
            let started = Instant::now();
            let outcome = self.write(&group);
            if let Err(error) = &outcome {
                tracing::error!(%error, commits = group.commits, "a group of commits was not written");
                self.recover();
            }
            let next_start = self.pace.next_start(started, group.commits);
            self.retire(&group, outcome);
            drop(group);
            std::thread::sleep(next_start.saturating_duration_since(Instant::now()));
        }
        self.shared.readers.close();
    }

    /// Waits for something to write. `None` once the store is closing and all is written.
    fn next_group(&mut self) -> Option<Arc<Group>> {
        let mut state = self.shared.state.lock();
        loop {
            let (now, closing) = (Instant::now(), state.closing);
            let with_counts = closing || now >= self.counts_due;
            if with_counts {
                self.counts_due = now + limits::COUNT_FLUSH;
            }
            match state.buffer.start(with_counts) {
                None if !closing => _ = self.shared.work.wait_until(&mut state, self.counts_due),
                group => return group,
            }
        }
    }

    fn write(&mut self, group: &Group) -> Result<()> {
        let prepare = |sql| self.connection.prepare_cached(sql);
        prepare("BEGIN IMMEDIATE")?.execute([])?;
        // Spin does not know our lock. If it has written to this file, the group was validated against
        // stale values.
        let version = data_version(&self.connection)?;
        if std::mem::replace(&mut self.data_version, version) != version {
            tracing::warn!("another program has written to the database; only one server may use it");
            return Err(Error::Conflict);
        }
        for range in &group.range_deletes {
            prepare(DELETE_RANGE)?.execute([&range.start, &range.end])?;
        }
        let (mut put, mut delete) = (prepare(PUT)?, prepare(DELETE)?);
        for (key, value) in &group.writes {
            match value {
                Some(value) => put.execute([key, value])?,
                None => delete.execute([key])?,
            };
        }
        let mut counts: Vec<_> = group.counts.iter().collect();
        counts.sort_unstable();
        for (key, delta) in counts {
            prepare(COUNT)?.execute(params![key, delta])?;
        }
        prepare("COMMIT")?.execute([]).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(())
    }

    /// Gets ready for the next group. On a full disk, the log's own space may be all there is to reuse.
    fn recover(&self) {
        if !self.connection.is_autocommit() {
            _ = self.connection.execute_batch("ROLLBACK");
        }
        _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    }

    fn retire(&self, group: &Group, outcome: Result<()>) {
        let mut state = self.shared.state.lock();
        match outcome {
            Ok(()) => state.cache.apply(group),
            Err(_) => state.cache = Cache::default(),
        }
        state.buffer.finish(outcome.is_ok());
        state.generation += 1;
        drop(state);
        METRICS.count_group(group.commits, outcome.is_ok());
        group.ticket.settle(outcome);
        self.shared.watchers.wake(group);
    }
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
}
