//! A store in memory, for tests. Every commit counts as durable at once.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Entry, Scan, Store, StoreError, Transaction, Value, Writes};

type Map = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Default)]
pub struct MemoryStore {
    map: Mutex<Map>,
    changed: Condvar,
}

impl MemoryStore {
    fn map(&self) -> MutexGuard<'_, Map> {
        self.map.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        let map = self.map();
        Ok(keys.iter().map(|key| map.get(*key).cloned()).collect())
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        if scan.range.start >= scan.range.end {
            return Ok(Vec::new());
        }
        let map = self.map();
        let mut range = map.range(scan.range.start.clone()..scan.range.end.clone());
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < scan.max_entries as usize && bytes < scan.max_bytes as usize {
            let Some((key, value)) = (if scan.reverse { range.next_back() } else { range.next() }) else {
                break;
            };
            bytes += value.len();
            entries.push(Entry { key: key.clone(), value: value.clone() });
        }
        Ok(entries)
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        let timeout = Duration::from_millis(timeout_ms.into());
        let (map, _) = self
            .changed
            .wait_timeout_while(self.map(), timeout, |map| map.get(key).map(Vec::as_slice) == seen)
            .unwrap_or_else(PoisonError::into_inner);
        Ok(map.get(key).cloned())
    }

    fn begin(&self, _conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(MemoryTransaction { store: self, reads: Vec::new() })
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        let mut map = self.map();
        for (key, delta) in deltas {
            let value = map.entry(key.clone()).or_default();
            *value = crate::base::usage::decode(value).saturating_add(*delta).to_string().into_bytes();
        }
    }

    fn draining(&self) -> bool {
        false
    }
}

struct MemoryTransaction<'a> {
    store: &'a MemoryStore,
    reads: Vec<(Vec<u8>, Value)>,
}

impl Transaction for MemoryTransaction<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        let values = self.store.get_many(keys)?;
        self.reads.extend(keys.iter().map(|key| key.to_vec()).zip(values.iter().cloned()));
        Ok(values)
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let mut map = self.store.map();
        if self.reads.iter().any(|(key, seen)| map.get(key) != seen.as_ref()) {
            return Err(StoreError::Conflict);
        }
        for range in writes.range_deletes.into_iter().filter(|range| range.start < range.end) {
            map.extract_if(range.start..range.end, |_, _| true).for_each(drop);
        }
        for key in &writes.deletes {
            map.remove(key);
        }
        map.extend(writes.puts.into_iter().map(|entry| (entry.key, entry.value)));
        self.store.changed.notify_all();
        Ok(())
    }
}
