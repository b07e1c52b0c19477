//! A bounded cache of durable values, absent ones included.
//!
//! It has two halves. Entries in use move to the young one, and when that is full the old one is dropped.

use std::collections::BTreeMap;

use super::Value;
use super::buffer::Group;
use crate::limits;

/// What an entry costs beyond its bytes.
const ENTRY_OVERHEAD_BYTES: usize = 96;

#[derive(Default)]
pub struct Cache {
    young: BTreeMap<Vec<u8>, Value>,
    old: BTreeMap<Vec<u8>, Value>,
    young_bytes: usize,
}

impl Cache {
    pub fn get(&mut self, key: &[u8]) -> Option<&Value> {
        if let Some((key, value)) = self.old.remove_entry(key) {
            self.insert(key, value);
        }
        self.young.get(key)
    }

    /// Adds a durable value, unless it is large.
    pub fn fill(&mut self, key: &[u8], value: &Value) {
        if is_small(value) && self.get(key).is_none() {
            self.insert(key.to_vec(), value.clone());
        }
    }

    fn insert(&mut self, key: Vec<u8>, value: Value) {
        if self.young_bytes > limits::CACHE_BYTES / 2 {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += cost(&key, &value);
        self.young.insert(key, value);
    }

    /// Follows a group that has become durable. Keys that nobody has read stay out.
    pub fn apply(&mut self, group: &Group) {
        for range in &group.range_deletes {
            let keys = range.start.clone()..range.end.clone();
            self.old.extract_if(keys.clone(), |_, _| true).for_each(drop);
            for (key, value) in self.young.extract_if(keys, |_, _| true) {
                self.young_bytes -= cost(&key, &value);
            }
        }
        for (key, value) in &group.writes {
            if let Some(key) = self.remove(key).filter(|_| is_small(value)) {
                self.insert(key, value.clone());
            }
        }
        for key in group.counts.keys() {
            self.remove(key);
        }
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        let young = self.young.remove_entry(key).inspect(|(key, value)| self.young_bytes -= cost(key, value));
        young.or_else(|| self.old.remove_entry(key)).map(|(key, _)| key)
    }
}

fn is_small(value: &Value) -> bool {
    value.as_ref().is_none_or(|value| value.len() <= limits::CACHED_VALUE_BYTES)
}

fn cost(key: &[u8], value: &Value) -> usize {
    key.len() + value.as_ref().map_or(0, Vec::len) + ENTRY_OVERHEAD_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_bounded_and_keeps_what_is_in_use() {
        let mut cache = Cache::default();
        cache.fill(b"hot", &None);
        for n in 0..20_000u32 {
            cache.fill(&n.to_be_bytes(), &Some(vec![0; 4000]));
            assert_eq!(cache.get(b"hot"), Some(&None));
        }
        let bytes: usize = cache.young.iter().chain(&cache.old).map(|(key, value)| cost(key, value)).sum();
        assert!(bytes <= limits::CACHE_BYTES + 2 * limits::CACHED_VALUE_BYTES, "{bytes}");
    }
}
