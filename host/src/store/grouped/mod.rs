//! A store over a database that takes commits a batch at a time, as MongoDB and Cassandra do here.
//!
//! A transaction reads from this node's pending commits and its cache where it can. Its commit joins a
//! batch, which the database validates and applies whole. Durable reads always ask the database.

mod counts;
mod transaction;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::transaction::GroupedTransaction;
use super::pending::{Batch, Pending};
use super::turns::Turns;
use super::watchers::Watchers;
use super::{Entry, Result, Scan, Store, Transaction, Value};
use crate::limits;

#[async_trait]
pub trait Database: Send + Sync {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>>;

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>>;

    /// Makes the batch durable, unless some of its reads are `Stale`. Only one call is under way at a time.
    /// It also ends this node's turn, unless it `keeps_turn`.
    async fn commit(&self, batch: &Batch, keeps_turn: bool) -> Result<Stale>;

    /// Holds other nodes' commits back for a moment, if it can, so that a transaction does not starve.
    async fn take_turn(&self) {}

    /// Does the database's own work, and tells `node` of others' changes, until it is dropped.
    async fn attend(&self, node: &Node);

    async fn identity(&self) -> Result<String>;

    async fn size_bytes(&self) -> Option<u64> {
        None
    }

    async fn close(&self);
}

/// The keys that no longer have the value that a batch read, and the values that they have.
pub type Stale = BTreeMap<Vec<u8>, Value>;

/// Compares a batch's reads with the `current` values of the same keys.
pub fn stale(batch: &Batch, current: Vec<Value>) -> Stale {
    let changed = batch.reads.iter().zip(current).filter(|((_, read), current)| *read != current);
    changed.map(|((key, _), current)| (key.clone(), current)).collect()
}

/// What a store's transactions and tasks share.
pub struct Node {
    database: Box<dyn Database>,
    state: Mutex<State>,
    /// Tells the writer that there is a commit, or that the store is closing.
    work: Notify,
    watchers: Watchers,
    turns: Turns,
    counts: Mutex<HashMap<Vec<u8>, i64>>,
}

#[derive(Default)]
struct State {
    pending: Pending,
    closing: bool,
}

impl Node {
    /// Another node has changed the keys and ranges of `changed`. Its values mean nothing.
    #[cfg(feature = "mongodb")]
    pub fn hear(&self, changed: &super::buffer::Group) {
        {
            let cache = &mut self.state.lock().pending.cache;
            cache.apply(changed);
            changed.writes.keys().for_each(|key| _ = cache.remove(key));
        }
        self.watchers.wake(changed);
    }

    /// Anything may have changed.
    pub fn forget_everything(&self) {
        let cache = std::mem::take(&mut self.state.lock().pending.cache);
        self.watchers.wake_all();
        drop(cache);
    }
}

pub struct GroupedStore {
    node: Arc<Node>,
    task: TaskTracker,
    stop: CancellationToken,
}

impl GroupedStore {
    pub fn start(database: impl Database + 'static) -> Arc<dyn Store> {
        let node = Arc::new(Node {
            database: Box::new(database),
            state: Mutex::default(),
            work: Notify::new(),
            watchers: Watchers::default(),
            turns: Turns::default(),
            counts: Mutex::default(),
        });
        let store = Self { node, task: TaskTracker::new(), stop: CancellationToken::new() };
        store.limit_buffer(limits::WRITE_BUFFER_BYTES);
        store.task.spawn(run(store.node.clone(), store.stop.clone()));
        store.task.close();
        Arc::new(store)
    }
}

/// The writer outlasts the last counts, and the database's own work outlasts the writer.
async fn run(node: Arc<Node>, stop: CancellationToken) {
    let (writer, written) = (tokio::spawn(writer::run(node.clone())), CancellationToken::new());
    let write = async {
        counts::write_until(&node, &stop).await;
        node.state.lock().closing = true;
        node.work.notify_one();
        _ = writer.await;
        written.cancel();
    };
    tokio::join!(write, written.run_until_cancelled(node.database.attend(&node)));
    node.database.close().await;
}

impl Drop for GroupedStore {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

#[async_trait]
impl Store for GroupedStore {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        self.node.database.get(&keys).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>> {
        self.node.database.scan(&scan).await
    }

    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value> {
        let read = || async { Ok(self.node.database.get(&[key.to_vec()]).await?.pop().flatten()) };
        self.node.watchers.watch(key, seen, read).await
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction> {
        Box::new(GroupedTransaction::new(self.node.clone(), conflicts))
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        counts::add(&self.node, deltas);
    }

    fn limit_buffer(&self, max_bytes: usize) {
        // A commit is kept twice: in its batch, and by itself in case that must be built again.
        self.node.state.lock().pending.max_bytes = Some((max_bytes / 2).min(limits::BATCH_BYTES));
    }

    async fn size_bytes(&self) -> Option<u64> {
        self.node.database.size_bytes().await
    }

    async fn identity(&self) -> Result<String> {
        self.node.database.identity().await
    }

    async fn close(&self) {
        self.stop.cancel();
        self.task.wait().await;
    }
}
