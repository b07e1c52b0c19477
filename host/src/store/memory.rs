//! The store in this process's memory. It has no file and no sync, and ends with the process.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::RwLock;

use super::buffer::Group;
use super::turns::{Turn, Turns};
use super::watchers::Watchers;
use super::{Entry, Error, Result, Scan, Store, Transaction, Value, Writes};
use crate::metrics::METRICS;

#[derive(Default)]
pub struct MemoryStore(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: RwLock<State>,
    watchers: Watchers,
    turns: Turns,
    is_scratch: bool,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The size of the keys and the values.
    bytes: usize,
    is_closed: bool,
}

impl MemoryStore {
    /// One whose commits are left out of the server's metrics.
    pub fn scratch() -> Self {
        Self(Arc::new(Shared { is_scratch: true, ..Shared::default() }))
    }
}

impl State {
    fn get(&self, keys: &[Vec<u8>]) -> Vec<Value> {
        keys.iter().map(|key| self.entries.get(key).cloned()).collect()
    }

    fn set(&mut self, key: &[u8], value: Value) {
        let size = |value: &Value| value.as_ref().map_or(0, |value| key.len() + value.len());
        self.bytes += size(&value);
        self.bytes -= size(&match value {
            Some(value) => self.entries.insert(key.to_vec(), value),
            None => self.entries.remove(key),
        });
    }

    /// Takes the values out of the group, and leaves its keys.
    fn apply(&mut self, group: &mut Group) {
        for range in &group.range_deletes {
            let deleted = self.entries.extract_if(range.start.clone()..range.end.clone(), |_, _| true);
            self.bytes -= deleted.map(|(key, value)| key.len() + value.len()).sum::<usize>();
        }
        group.writes.iter_mut().for_each(|(key, value)| self.set(key, value.take()));
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        Ok(self.0.state.read().get(&keys))
    }

    async fn scan(&self, Scan { range, reverse, max_entries, max_bytes }: Scan) -> Result<Vec<Entry>> {
        let (state, end) = (self.0.state.read(), range.end.as_slice().max(range.start.as_slice()));
        let mut found = state.entries.range::<[u8], _>((Included(range.start.as_slice()), Excluded(end)));
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < max_entries as usize && bytes < max_bytes as usize {
            let Some((key, value)) = (if reverse { found.next_back() } else { found.next() }) else { break };
            bytes += value.len();
            entries.push(Entry { key: key.clone(), value: value.clone() });
        }
        Ok(entries)
    }

    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value> {
        self.0.watchers.watch(key, seen, || async { Ok(self.0.state.read().entries.get(key).cloned()) }).await
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction> {
        Box::new(MemoryTransaction { shared: self.0.clone(), conflicts, turn: None, reads: Vec::new() })
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        let mut state = self.0.state.write();
        for (key, delta) in deltas {
            let count = state.entries.get(&key).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            state.set(&key, Some(delta.saturating_add(count.unwrap_or(0)).to_string().into()));
        }
    }

    async fn size_bytes(&self) -> Option<u64> {
        Some(self.0.state.read().bytes as u64)
    }

    async fn close(&self) {
        self.0.state.write().is_closed = true;
    }
}

struct MemoryTransaction {
    shared: Arc<Shared>,
    conflicts: u32,
    turn: Option<Turn>,
    reads: Vec<(Vec<u8>, Value)>,
}

#[async_trait]
impl Transaction for MemoryTransaction {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        if self.reads.is_empty() && self.turn.is_none() {
            self.turn = self.shared.turns.take(self.conflicts).await;
        }
        let values = self.shared.state.read().get(&keys);
        self.reads.extend(keys.into_iter().zip(values.iter().cloned()));
        Ok(values)
    }

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()> {
        let Self { shared, turn, reads, .. } = *self;
        let only_read = writes.is_empty();
        let _way = if turn.is_some() || only_read { None } else { shared.turns.give_way().await };
        let mut group = Group::default();
        group.add(writes);

        let mut state = shared.state.write();
        if reads.iter().any(|(key, value)| state.entries.get(key) != value.as_ref()) {
            return Err(Error::Conflict);
        }
        if only_read {
            return Ok(());
        }
        if state.is_closed {
            return Err(Error::Failed("the store is closed".into()));
        }
        state.apply(&mut group);
        drop(state);
        if !shared.is_scratch {
            METRICS.count_group(1, true);
        }
        shared.watchers.wake(&group);
        Ok(())
    }
}
