//! A transaction: it reads the best guesses at what its commit will meet, and then joins the open batch.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::Node;
use crate::limits;
use crate::metrics::{Limit, METRICS};
use crate::store::pending::Commit;
use crate::store::turns::Turn;
use crate::store::{Entry, Error, Result, Transaction, Value, Writes};

pub struct GroupedTransaction {
    node: Arc<Node>,
    conflicts: u32,
    turn: Option<Turn>,
    reads: BTreeMap<Vec<u8>, Value>,
}

impl GroupedTransaction {
    pub fn new(node: Arc<Node>, conflicts: u32) -> Self {
        Self { node, conflicts, turn: None, reads: BTreeMap::new() }
    }

    /// The values that a commit made now is likely to meet, durable or not.
    async fn newest(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        if self.turn.is_some() {
            // News of another node's last commit may still be on its way.
            let cache = &mut self.node.state.lock().pending.cache;
            keys.iter().for_each(|key| _ = cache.remove(key));
        }
        let mut fetched = HashMap::<Vec<u8>, Value>::default();
        // Everything is looked up again after a fetch, since commits have been added meanwhile. This ends,
        // because a key is fetched once at most.
        loop {
            let (mut values, mut missing) = (Vec::with_capacity(keys.len()), Vec::new());
            {
                let pending = &mut self.node.state.lock().pending;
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
            let values = self.node.database.get(&missing).await?;
            fetched.extend(missing.into_iter().zip(values));
        }
    }
}

#[async_trait]
impl Transaction for GroupedTransaction {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        if self.reads.is_empty() && self.turn.is_none() {
            self.turn = self.node.turns.take(self.conflicts).await;
            if self.turn.is_some() {
                self.node.database.take_turn().await;
            }
        }
        let values = self.newest(&keys).await?;
        // A key that is read again keeps its first value, which is the one that the commit will require.
        let first = |(key, value)| self.reads.entry(key).or_insert(value).clone();
        Ok(keys.into_iter().zip(values).map(first).collect())
    }

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()> {
        let Self { node, turn, reads, .. } = *self;
        if reads.is_empty() && writes.is_empty() {
            return Ok(());
        }
        // The database might refuse the whole batch.
        let is_too_large = |put: &Entry| {
            put.key.len() > limits::BATCH_KEY_BYTES || put.value.len() > limits::BATCH_VALUE_BYTES
        };
        if writes.puts.iter().any(is_too_large) {
            return Err(Error::Failed("a key or a value is longer than the store takes".into()));
        }
        let way = if turn.is_some() || writes.is_empty() { None } else { node.turns.give_way().await };
        let (outcome, settled) = oneshot::channel();
        submit(&node, Commit { reads, writes, outcome })?;
        drop((way, turn));
        node.work.notify_one();
        settled.await.map_err(|_| closed())?
    }
}

fn submit(node: &Node, commit: Commit) -> Result<()> {
    let mut state = node.state.lock();
    if state.closing {
        return Err(closed());
    }
    if state.pending.is_full() {
        METRICS.count_refusals(Limit::WriteBuffer, 1);
        return Err(Error::Busy("writes are arriving faster than the database takes them".into()));
    }
    state.pending.add(commit).map_or(Ok(()), |_| Err(Error::Conflict))
}

fn closed() -> Error {
    Error::Failed("the store is closed".into())
}
