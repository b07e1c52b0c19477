//! The one task that commits: it sends a batch as one statement, and only then tells anyone.
//!
//! When a batch meets another node, this one takes a turn on the keys in question, and keeps it until the
//! transactions that it turned away have come back. So nodes alternate on a hot key, many commits at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::connection::Connection;
use super::{Shared, changes};
use crate::metrics::METRICS;
use crate::store::pending::{Batch, Commit};
use crate::store::{Error, Result, Value};

/// How long a turn is kept for retries that may never come. The database ends it after a second.
const TURN: Duration = Duration::from_millis(200);

pub struct Writer {
    shared: Arc<Shared>,
    connection: Option<Connection>,
    /// When the turn that this node holds is to end.
    turn_ends: Option<Instant>,
    /// The keys on which batches have met other writers since this node was last without a turn.
    contended: BTreeSet<Vec<u8>>,
}

enum Work {
    Write { batch: Arc<Batch>, commits: Vec<Commit>, ends_turn: bool },
    EndTurn,
    Wait,
    Stop,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, connection: Connection) -> Self {
        Self { shared, connection: Some(connection), turn_ends: None, contended: BTreeSet::new() }
    }

    pub async fn run(mut self) {
        loop {
            match self.next_work() {
                Work::Write { batch, commits, ends_turn } => self.write(&batch, commits, ends_turn).await,
                Work::EndTurn => {
                    self.turn_ends = None;
                    self.contended.clear();
                    // If this fails, the turn ends by itself.
                    if let Some(connection) = self.connection.take() {
                        self.connection =
                            connection.end_turn(self.shared.node).await.ok().map(|()| connection);
                    }
                }
                Work::Wait => match self.turn_ends {
                    Some(end) => {
                        tokio::select!(() = self.shared.work.notified() => (), () = sleep_until(end) => ())
                    }
                    None => self.shared.work.notified().await,
                },
                Work::Stop => return,
            }
        }
    }

    fn next_work(&self) -> Work {
        let mut state = self.shared.state.lock();
        let is_over = |end| state.retries_due == 0 || state.closing || Instant::now() >= end;
        let ends_turn = self.turn_ends.is_some_and(is_over);
        if !state.pending.is_empty() {
            let (batch, commits) = state.pending.start();
            Work::Write { batch, commits, ends_turn }
        } else if ends_turn {
            Work::EndTurn
        } else if state.closing {
            Work::Stop
        } else {
            Work::Wait
        }
    }

    async fn write(&mut self, batch: &Batch, commits: Vec<Commit>, ends_turn: bool) {
        let sent = async {
            let connection = self.connect().await?;
            let started = Instant::now();
            let contended = connection.commit(self.shared.node, ends_turn, batch).await?;
            if contended.is_empty() && commits.iter().any(|commit| !commit.writes.is_empty()) {
                METRICS.time_sync(started.elapsed());
            }
            Ok((contended, connection))
        };
        let (contended, connection) = match sent.await {
            Ok(answer) => answer,
            Err(error) => {
                if matches!(error, Error::Failed(_)) {
                    self.shared.unannounced.add(&batch.group);
                }
                return self.fail(commits, &error);
            }
        };
        if ends_turn {
            self.turn_ends = None;
        }
        if contended.is_empty() {
            self.succeed(batch, commits);
        } else {
            let current = match self.take_turn(&connection, contended).await {
                Ok(current) => current,
                Err(error) => return self.fail(commits, &Error::Busy(error.to_string())),
            };
            let mut state = self.shared.state.lock();
            state.retries_due = state.pending.contended(commits, current);
        }
        self.connection = Some(connection);
    }

    async fn connect(&mut self) -> Result<Connection> {
        match self.connection.take().filter(|connection| !connection.is_closed()) {
            Some(connection) => Ok(connection),
            None => Connection::open(&self.shared.pool.connector).await,
        }
    }

    /// Returns the values of the keys, which no other node changes while the turn lasts.
    async fn take_turn(
        &mut self,
        connection: &Connection,
        keys: Vec<Vec<u8>>,
    ) -> Result<BTreeMap<Vec<u8>, Value>> {
        // Two nodes that each kept a turn while waiting for the other's would stall until those ran out.
        if self.turn_ends.take().is_some() {
            connection.end_turn(self.shared.node).await?;
        }
        self.contended.extend(keys);
        let keys: Vec<_> = self.contended.iter().cloned().collect();
        connection.take_turn(self.shared.node, &keys).await?;
        self.turn_ends = Some(Instant::now() + TURN);
        let values = connection.get(&keys).await?;
        Ok(keys.into_iter().zip(values).collect())
    }

    fn succeed(&mut self, batch: &Batch, commits: Vec<Commit>) {
        if self.turn_ends.is_none() {
            self.contended.clear();
        }
        self.shared.state.lock().pending.written(batch);
        let writers = commits.iter().filter(|commit| !commit.writes.is_empty()).count();
        for commit in commits {
            _ = commit.outcome.send(Ok(()));
        }
        if writers > 0 {
            METRICS.count_group(writers, true);
            changes::wake(&self.shared.watchers, &batch.group);
            self.shared.unannounced.add(&batch.group);
        }
    }

    /// The connection is gone by now. The next batch opens another.
    fn fail(&mut self, commits: Vec<Commit>, error: &Error) {
        tracing::error!(%error, commits = commits.len(), "a group of commits failed");
        METRICS.count_group(commits.len(), false);
        self.turn_ends = None;
        self.contended.clear();
        self.shared.state.lock().pending.failed(commits, error);
        self.shared.watchers.wake_all();
    }
}
