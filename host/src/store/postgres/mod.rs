//! The store on PostgreSQL, which any number of nodes share.
//!
//! A transaction reads from this node's pending commits and its cache where it can. Its commit joins a
//! batch, which the database validates and applies in one statement. Durable reads always ask the database.

mod address;
mod certificate;
mod changes;
mod connection;
mod connector;
mod errors;
mod pool;
mod settings;
mod source;
mod tls;
mod writer;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::address::Purpose;
use self::changes::Unannounced;
use self::connection::Connection;
use self::connector::Connector;
use self::pool::Pool;
pub(super) use self::source::PostgresSource;
pub use self::source::count_entries;
use super::pending::{Commit, Pending};
use super::turns::{Turn, Turns};
use super::watchers::Watchers;
use super::{Entry, Error, Result, Scan, Store, Transaction, Value, Writes};
use crate::limits;
use crate::metrics::{Limit, METRICS};

const CANNOT_OPEN: &str = "cannot open the PostgreSQL database";

struct PostgresStore {
    shared: Arc<Shared>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

struct Shared {
    /// Names this node in turns and notifications.
    node: i64,
    pool: Arc<Pool>,
    state: Mutex<State>,
    /// Tells the writer that there is a commit, or that the store is closing.
    work: Notify,
    watchers: Watchers,
    unannounced: Unannounced,
    /// Turns among this node's transactions. The writer takes those among nodes.
    turns: Turns,
    counts: Mutex<HashMap<Vec<u8>, i64>>,
}

#[derive(Default)]
struct State {
    pending: Pending,
    /// About how many transactions have yet to come back from a conflict during this node's turn.
    retries_due: usize,
    closing: bool,
}

/// Connects, and sets the database up if it is empty or older.
pub async fn open(url: &str) -> anyhow::Result<Arc<dyn Store>> {
    let connector = Connector::new(url, Purpose::Write).await.context(CANNOT_OPEN)?;
    connector.open().await.context(CANNOT_OPEN)?.set_up().await.context(CANNOT_OPEN)?;
    let connection = Connection::open(&connector).await.context(CANNOT_OPEN)?;
    let shared = Arc::new(Shared {
        // Zero marks a turn that has ended.
        node: RandomState::new().hash_one(()).cast_signed() | 1,
        pool: Arc::new(Pool::new(connector)),
        state: Mutex::default(),
        work: Notify::new(),
        watchers: Watchers::default(),
        unannounced: Unannounced::default(),
        turns: Turns::default(),
        counts: Mutex::default(),
    });
    let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
    let (writer, written) = (writer::Writer::new(shared.clone(), connection), CancellationToken::new());
    tasks.spawn(changes::exchange(shared.clone(), written.clone()));
    tasks.spawn(async move {
        writer.run().await;
        written.cancel();
    });
    tasks.spawn(shared.clone().write_counts_until(stop.clone()));
    tasks.close();
    Ok(Arc::new(PostgresStore { shared, tasks, stop }))
}

impl PostgresStore {
    fn stop(&self) {
        self.shared.state.lock().closing = true;
        self.shared.work.notify_one();
        self.stop.cancel();
    }
}

impl Drop for PostgresStore {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    /// The values that a commit made now is likely to meet, durable or not.
    async fn newest(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        let mut fetched = HashMap::<Vec<u8>, Value>::default();
        // Everything is looked up again after a fetch, since commits have been added meanwhile. This ends,
        // because a key is fetched once at most.
        loop {
            let (mut values, mut missing) = (Vec::with_capacity(keys.len()), Vec::new());
            {
                let pending = &mut self.state.lock().pending;
                for key in keys {
                    if let Some(value) = pending.lookup(key) {
                        values.push(value.map(<[u8]>::to_vec));
                    } else if let Some(value) = fetched.get(key) {
                        pending.cache.fill(key, value);
                        values.push(value.clone());
                    } else {
                        missing.push(key.clone());
                    }
                }
            }
            if missing.is_empty() {
                return Ok(values);
            }
            let values = self.pool.get(missing.clone()).await?;
            fetched.extend(missing.into_iter().zip(values));
        }
    }

    fn submit(&self, commit: Commit, is_retry: bool, has_turn: bool) -> Result<()> {
        let mut state = self.state.lock();
        if state.closing {
            return Err(pool::closed());
        }
        if state.pending.is_full() {
            METRICS.count_refusals(Limit::WriteBuffer, 1);
            return Err(Error::Busy("writes are arriving faster than the database takes them".into()));
        }
        if has_turn {
            // Then only another node can have beaten it. The database must see that, to give this node a turn.
            commit.reads.keys().for_each(|key| _ = state.pending.cache.remove(key));
        }
        if state.pending.add(commit).is_some() {
            state.retries_due += usize::from(!is_retry);
            return Err(Error::Conflict);
        }
        state.retries_due = state.retries_due.saturating_sub(is_retry.into());
        drop(state);
        self.work.notify_one();
        Ok(())
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        let mut counts = self.counts.lock();
        for (key, delta) in deltas {
            let count = counts.entry(key).or_default();
            *count = count.saturating_add(delta);
        }
    }

    async fn write_counts_until(self: Arc<Self>, stop: CancellationToken) {
        loop {
            let stopped = stop.run_until_cancelled(tokio::time::sleep(limits::COUNT_FLUSH)).await.is_none();
            let counts: Vec<_> = std::mem::take(&mut *self.counts.lock()).into_iter().collect();
            if !counts.is_empty() {
                match self.pool.with(async |connection| connection.count(&counts).await).await {
                    Ok(()) => {}
                    Err(Error::Busy(_)) if !stopped => self.count(counts),
                    Err(error) => tracing::warn!(%error, "usage counts may have been lost"),
                }
            }
            if stopped {
                return;
            }
        }
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        self.shared.pool.get(keys).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>> {
        self.shared.pool.scan(&scan).await
    }

    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value> {
        let read = || async { Ok(self.shared.pool.get(vec![key.to_vec()]).await?.pop().flatten()) };
        // A node may die between its commit and its notification.
        self.shared
            .watchers
            .watch_and_recheck(changes::announced(key), seen, read, Some(limits::POSTGRES_RECHECK))
            .await
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction> {
        Box::new(PostgresTransaction {
            shared: self.shared.clone(),
            conflicts,
            turn: None,
            reads: BTreeMap::new(),
        })
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        self.shared.count(deltas);
    }

    fn limit_buffer(&self, max_bytes: usize) {
        // A commit is kept twice: in its batch, and by itself in case that must be built again.
        self.shared.state.lock().pending.max_bytes = Some(max_bytes / 2);
    }

    async fn size_bytes(&self) -> Option<u64> {
        self.shared.pool.with(async |connection| connection.size_bytes().await).await.ok()
    }

    async fn identity(&self) -> Result<String> {
        self.shared.pool.with(async |connection| connection.identity().await).await
    }

    async fn close(&self) {
        self.stop();
        self.tasks.wait().await;
        self.shared.pool.close();
    }
}

struct PostgresTransaction {
    shared: Arc<Shared>,
    conflicts: u32,
    turn: Option<Turn>,
    reads: BTreeMap<Vec<u8>, Value>,
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        if self.reads.is_empty() && self.turn.is_none() {
            self.turn = self.shared.turns.take(self.conflicts).await;
        }
        let values = self.shared.newest(&keys).await?;
        // A key that is read again keeps its first value, which is the one that the commit will require.
        let first = |(key, value)| self.reads.entry(key).or_insert(value).clone();
        Ok(keys.into_iter().zip(values).map(first).collect())
    }

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()> {
        let Self { shared, conflicts, turn, reads } = *self;
        if reads.is_empty() && writes.is_empty() {
            return Ok(());
        }
        // The database would refuse the whole batch.
        if writes.puts.iter().any(|put| put.key.len() > limits::POSTGRES_KEY_BYTES) {
            return Err(Error::Failed("a key is longer than the store takes".into()));
        }
        let way = if turn.is_some() || writes.is_empty() { None } else { shared.turns.give_way().await };
        let (outcome, settled) = oneshot::channel();
        shared.submit(Commit { reads, writes, outcome }, conflicts > 0, turn.is_some())?;
        drop((way, turn));
        settled.await.map_err(|_| pool::closed())?
    }
}
