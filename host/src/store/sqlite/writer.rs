//! The one thread that writes: it takes a group from the buffer, syncs it, and only then tells anyone.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rusqlite::{Connection, params};

use super::Shared;
use super::damage::{is_damage, only};
use super::outside::Outside;
use super::pace::Pace;
use super::space::Space;
use crate::limits;
use crate::metrics::METRICS;
use crate::store::buffer::Group;
use crate::store::cache::Cache;
use crate::store::{Error, Range, Result};

const PUT: &str = "INSERT INTO tailrace_entries (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
const DELETE: &str = "DELETE FROM tailrace_entries WHERE key = ?";
const DELETE_RANGE: &str = "DELETE FROM tailrace_entries WHERE key >= ? AND key < ?";
/// A sum that overflows becomes a REAL, which the cast around it saturates.
const COUNT: &str = "INSERT INTO tailrace_entries (key, value) VALUES (?1, CAST(?2 AS BLOB))
    ON CONFLICT (key) DO UPDATE SET value = CAST(CAST(CAST(value AS INTEGER) + ?2 AS INTEGER) AS BLOB)";

pub struct Writer {
    shared: Arc<Shared>,
    connection: Connection,
    outside: Outside,
    space: Space,
    counts_due: Instant,
    pace: Pace,
    /// Dropped after the connection.
    _lock: File,
}

enum Work {
    Write(Arc<Group>),
    Tidy,
    Stop,
}

/// Why a group was not written.
enum Fault {
    /// SQLite met damage on the way to these keys.
    Damage(Range),
    CounterDamage(Range),
    Other(Error),
}

impl Writer {
    pub fn new(shared: Arc<Shared>, connection: Connection, lock: File, path: &Path) -> anyhow::Result<Self> {
        connection.pragma_update(None, "cache_size", -16384)?;
        let (outside, space) = (Outside::new(&connection)?, Space::new(&connection, path)?);
        let (counts_due, pace) = (Instant::now() + limits::COUNT_FLUSH, Pace::of_this_runtime());
        Ok(Self { shared, connection, outside, space, counts_due, pace, _lock: lock })
    }

    pub fn run(mut self) {
        loop {
            match self.next_work() {
                Work::Write(group) => self.write_and_retire(group),
                Work::Tidy => self.tidy(),
                Work::Stop => return self.shared.readers.close(),
            }
        }
    }

    /// Waits for something to do. It stops once the store is closing and all is written.
    fn next_work(&mut self) -> Work {
        let mut state = self.shared.state.lock();
        loop {
            let (now, closing) = (Instant::now(), state.closing);
            if !closing && self.space.take_turn(now) {
                return Work::Tidy;
            }
            let with_counts = closing || now >= self.counts_due;
            if with_counts {
                self.counts_due = now + limits::COUNT_FLUSH;
            }
            match state.buffer.start(with_counts) {
                Some(group) => return Work::Write(group),
                None if closing => return Work::Stop,
                None => _ = self.shared.work.wait_until(&mut state, self.counts_due.min(self.space.due())),
            }
        }
    }

    fn tidy(&mut self) {
        // A failure here will meet the next group too, and is reported then.
        _ = self.outside.look(&self.connection, &self.shared);
        self.space.tidy(&self.connection);
    }

    fn write_and_retire(&mut self, group: Arc<Group>) {
        let started = Instant::now();
        let outcome = self.write(&group, true);
        if let Err(error) = &outcome {
            tracing::error!(%error, commits = group.commits, "a group of commits was not written");
        }
        self.outside.note_group();
        if group.commits > 0 {
            self.space.note_write(started);
        }
        let next_start = self.pace.next_start(started, group.commits);
        self.retire(&group, outcome);
        drop(group);
        std::thread::sleep(next_start.saturating_duration_since(Instant::now()));
    }

    fn write(&mut self, group: &Group, with_counts: bool) -> Result<()> {
        match self.transact(group, with_counts).inspect_err(|_| self.recover()) {
            Ok(()) => Ok(()),
            Err(Fault::CounterDamage(keys)) => {
                self.shared.quarantine.add(keys);
                self.write(group, false)
            }
            // When its commits come again, the one that leads to the damage is refused alone.
            Err(Fault::Damage(keys)) => {
                self.shared.quarantine.add(keys);
                Err(Error::Busy("a write in the same group met damage in the database file".into()))
            }
            Err(Fault::Other(error)) => Err(error),
        }
    }

    fn transact(&mut self, group: &Group, with_counts: bool) -> std::result::Result<(), Fault> {
        let prepare = |sql| self.connection.prepare_cached(sql);
        prepare("BEGIN IMMEDIATE")?.execute([])?;
        self.outside.validate(&self.connection, &self.shared, group).map_err(Fault::Other)?;
        for range in &group.range_deletes {
            let deleted = prepare(DELETE_RANGE)?.execute([&range.start, &range.end]);
            deleted.map_err(|error| Fault::of(error, Fault::Damage(range.clone())))?;
        }
        let (mut put, mut delete) = (prepare(PUT)?, prepare(DELETE)?);
        for (key, value) in &group.writes {
            let written = match value {
                Some(value) => put.execute([key, value]),
                None => delete.execute([key]),
            };
            written.map_err(|error| Fault::of(error, Fault::Damage(only(key))))?;
        }
        let is_writable = |(key, _): &(&Vec<u8>, _)| with_counts && !self.shared.quarantine.holds(key);
        let mut counts: Vec<_> = group.counts.iter().filter(is_writable).collect();
        counts.sort_unstable();
        for (key, delta) in counts {
            let added = prepare(COUNT)?.execute(params![key, delta]);
            added.map_err(|error| Fault::of(error, Fault::CounterDamage(only(key))))?;
        }
        let started = Instant::now();
        prepare("COMMIT")?.execute([]).map_err(|error| Fault::Other(Error::Failed(error.to_string())))?;
        METRICS.time_sync(started.elapsed());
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
        state.buffer.finish(&outcome);
        state.generation += 1;
        drop(state);
        METRICS.count_group(group.commits, outcome.is_ok());
        group.ticket.settle(outcome);
        self.shared.watchers.wake(group);
    }
}

impl Fault {
    fn of(error: rusqlite::Error, if_damage: Self) -> Self {
        if is_damage(&error) { if_damage } else { error.into() }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Other(error.into())
    }
}
