//! Transactions: one attempt that reads its own writes, and the loop that retries it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Entry, Range, StoreError, Transaction, Value, Writes, checksum, parse_json};
use crate::base::format::Format;
use crate::base::usage::Tally;
use crate::base::{Env, limits};

/// One attempt at a transaction. Writes are held here until it commits.
pub struct Tx<'a> {
    inner: Box<dyn Transaction + 'a>,
    env: &'a Env<'a>,
    now_ms: u64,
    /// What this attempt has read. Under `writes`, it is the attempt's view of the store.
    reads: BTreeMap<Vec<u8>, Value>,
    /// The keys in `reads` whose values have no good checksum, and the format that says what that means.
    unchecked: BTreeSet<Vec<u8>>,
    format: Option<Format>,
    range_deletes: Vec<Range>,
    writes: BTreeMap<Vec<u8>, Value>,
    /// Inside `all_or_nothing`, what each change to `writes` has replaced.
    undo: Option<Vec<(Vec<u8>, Option<Value>)>>,
    /// The size of the values that it has read and written.
    pub(crate) held_bytes: usize,
    /// The size of what its range deletes free, as far as their callers have said.
    pub(crate) freed_bytes: u64,
    /// Usage that counts only if the writes commit.
    pub(crate) usage: Tally,
    /// A read that failed. It decides the attempt, whatever the caller made of the error.
    failure: Option<StoreError>,
}

impl<'a> Tx<'a> {
    pub(crate) fn env(&self) -> &'a Env<'a> {
        self.env
    }

    /// The time of this attempt. The clock is read once for it.
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    pub fn get(&mut self, key: &[u8]) -> Result<Value, StoreError> {
        Ok(self.checked(key)?.map(<[u8]>::to_vec))
    }

    pub fn get_json<T: DeserializeOwned>(&mut self, key: &[u8]) -> Result<Option<T>, StoreError> {
        self.checked(key)?.map(parse_json).transpose()
    }

    /// If an upgrade has given the value its checksum since it was read, the commit finds a conflict.
    fn checked(&mut self, key: &[u8]) -> Result<Option<&[u8]>, StoreError> {
        self.prefetch(&[key])?;
        if self.unchecked.contains(key) && !self.writes.contains_key(key) && self.known(key) != Some(None) {
            if self.format.is_none() {
                let format = Format::load(self.env.store);
                self.format = Some(format.inspect_err(|error| self.failure = Some(error.clone()))?);
            }
            if self.format.as_ref().is_some_and(|format| format.demands_checksum(key)) {
                return Err(self.env.damaged(key));
            }
        }
        Ok(self.known(key).flatten())
    }

    /// Reads several keys in one call to the store, so that `get` need not make one for each.
    pub fn prefetch(&mut self, keys: &[&[u8]]) -> Result<(), StoreError> {
        let unknown: Vec<&[u8]> = keys.iter().copied().filter(|key| self.known(key).is_none()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let values = self.inner.get_many(&unknown).inspect_err(|error| self.failure = Some(error.clone()))?;
        for (key, mut value) in unknown.into_iter().zip(values) {
            if let Some(value) = &mut value {
                self.held_bytes += value.len();
                if !checksum::remove(key, value) {
                    self.unchecked.insert(key.to_vec());
                }
            }
            self.reads.insert(key.to_vec(), value);
        }
        Ok(())
    }

    fn known(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        match self.writes.get(key) {
            Some(written) => Some(written.as_deref()),
            None if self.range_deletes.iter().any(|range| range.contains(key)) => Some(None),
            None => self.reads.get(key).map(Option::as_deref),
        }
    }

    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: Vec<u8>) {
        self.held_bytes += value.len();
        self.write(key.into(), Some(value));
    }

    fn write(&mut self, key: Vec<u8>, value: Value) {
        match &mut self.undo {
            Some(undo) => undo.push((key.clone(), self.writes.insert(key, value))),
            None => _ = self.writes.insert(key, value),
        }
    }

    pub fn put_json(&mut self, key: impl Into<Vec<u8>>, value: &impl Serialize) -> Result<(), StoreError> {
        let value = serde_json::to_vec(value).map_err(|error| StoreError::Failed(error.to_string()))?;
        self.put(key, value);
        Ok(())
    }

    pub fn delete(&mut self, key: impl Into<Vec<u8>>) {
        self.write(key.into(), None);
    }

    /// Deletes a range. The caller bounds how much is in it, since other writers wait meanwhile.
    pub fn delete_range(&mut self, range: Range) {
        if range.start < range.end {
            for (key, value) in self.writes.extract_if(range.start.clone()..range.end.clone(), |_, _| true) {
                self.undo.iter_mut().for_each(|undo| undo.push((key.clone(), Some(value.clone()))));
            }
            self.range_deletes.push(range);
        }
    }

    /// Runs `work`, and takes back its writes if it fails. Calls do not nest.
    pub(crate) fn all_or_nothing<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let (ranges, earlier_usage) = (self.range_deletes.len(), std::mem::take(&mut self.usage));
        self.undo = Some(Vec::new());
        let outcome = work(self);
        let (undo, usage) = (self.undo.take(), std::mem::replace(&mut self.usage, earlier_usage));
        if outcome.is_ok() {
            self.usage.absorb(usage);
            return outcome;
        }
        self.range_deletes.truncate(ranges);
        for (key, replaced) in undo.into_iter().flatten().rev() {
            match replaced {
                Some(value) => self.writes.insert(key, value),
                None => self.writes.remove(&key),
            };
        }
        outcome
    }

    fn will_write(&self) -> bool {
        self.failure.is_none() && !(self.writes.is_empty() && self.range_deletes.is_empty())
    }

    /// Commits the writes if `apply`, and otherwise only confirms the reads.
    fn commit(self, apply: bool) -> Result<Tally, StoreError> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if !apply {
            return self.inner.commit(Writes::default()).map(|()| Tally::default());
        }
        let mut writes = Writes { range_deletes: self.range_deletes, ..Writes::default() };
        for (key, mut value) in self.writes {
            value.iter_mut().for_each(|value| checksum::add(&key, value));
            match value {
                Some(value) if key.len() > limits::KEY_BYTES || value.len() > limits::VALUE_BYTES => {
                    return Err(StoreError::Failed("a key or a value is larger than a store takes".into()));
                }
                Some(value) => writes.puts.push(Entry { key, value }),
                None => writes.deletes.push(key),
            }
        }
        self.inner.commit(writes).map(|()| self.usage)
    }
}

impl Env<'_> {
    /// Runs `work` as a transaction, again and again until it commits or the deadline passes.
    ///
    /// If `work` fails, its writes are dropped but its reads are still committed, so that no answer
    /// reveals state that is not durable. An error that must keep the writes travels inside `Ok`.
    pub fn transact<T, E: From<StoreError>>(
        &self,
        mut work: impl FnMut(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        self.admit()?;
        let earlier_damage = self.damage.borrow().len();
        let mut conflicts = 0;
        let mut pause_ms = 5;
        let mut deadline_ms = None;
        loop {
            let mut tx = Tx {
                now_ms: self.now_ms(),
                inner: self.store.begin(conflicts),
                env: self,
                reads: BTreeMap::new(),
                unchecked: BTreeSet::new(),
                format: None,
                undo: None,
                held_bytes: 0,
                freed_bytes: 0,
                range_deletes: Vec::new(),
                writes: BTreeMap::new(),
                usage: Tally::default(),
                failure: None,
            };
            let outcome = work(&mut tx);
            let is_ahead = self.settings.count_in_commit && outcome.is_ok() && tx.will_write();
            let ahead =
                is_ahead.then(|| std::mem::take(&mut tx.usage)).inspect(|usage| self.count_ahead(usage));
            let committed = tx.commit(outcome.is_ok());
            if let (Err(_), Some(usage)) = (&committed, ahead) {
                self.take_back(usage);
            }
            let reason = match committed {
                Ok(usage) => {
                    self.add_usage(usage);
                    return outcome;
                }
                Err(StoreError::Conflict) => {
                    conflicts += 1;
                    "too many writers are changing the same data".to_owned()
                }
                Err(StoreError::Busy(reason)) => {
                    self.clock.sleep(pause_ms);
                    pause_ms = (pause_ms * 2).min(200);
                    reason
                }
                Err(failed) => return Err(failed.into()),
            };
            // What looked like damage may have been a stale read.
            self.damage.borrow_mut().truncate(earlier_damage);
            let now_ms = self.clock.monotonic_ms();
            let patience_ms = limits::TRANSACTION_RETRY_MS.min(self.time_left_ms());
            if now_ms >= *deadline_ms.get_or_insert(now_ms + patience_ms.max(limits::WIND_UP_MS / 2)) {
                return Err(StoreError::Busy(reason).into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::app::testing::Native;
    use crate::base::store::{Range, Store, StoreError};

    #[test]
    fn a_transaction_reads_its_own_writes_in_order() {
        let server = Native::default();
        server.commit(|tx| tx.put(*b"ka", vec![1]));
        server.commit(|tx| {
            tx.put(*b"kb", vec![2]);
            tx.delete_range(Range::prefixed(b"k".to_vec()));
            tx.put(*b"kc", vec![3]);
            assert_eq!([b"ka", b"kb", b"kc"].map(|key| tx.get(key).unwrap()), [None, None, Some(vec![3])]);
        });
        assert_eq!(server.store.get_many(&[b"ka", b"kb", b"kc"]).unwrap(), [None, None, Some(vec![3])]);
    }

    #[test]
    fn a_part_that_fails_leaves_the_rest_of_its_transaction_as_it_was() {
        let server = Native::default();
        server.commit(|tx| tx.put(*b"ka", vec![1]));
        server.commit(|tx| {
            tx.put(*b"kb", vec![2]);
            let outcome = tx.all_or_nothing(|tx| {
                tx.put(*b"kb", vec![3]);
                tx.delete_range(Range::prefixed(b"k".to_vec()));
                tx.put(*b"kc", vec![4]);
                Err::<(), _>(StoreError::corrupt("thing"))
            });
            assert!(outcome.is_err());
        });
        assert_eq!(
            server.store.get_many(&[b"ka", b"kb", b"kc"]).unwrap(),
            [Some(vec![1]), Some(vec![2]), None]
        );
    }

    #[test]
    fn a_refusal_based_on_a_stale_read_is_retried_and_its_writes_are_dropped() {
        let server = Native::default();
        let outcome: Result<(), StoreError> = server.env().transact(|tx| {
            let seen = tx.get(b"k")?;
            tx.put(*b"dropped", vec![]);
            server.commit(|other| other.put(*b"k", vec![1]));
            Err(StoreError::Failed(format!("{seen:?}")))
        });
        assert_eq!(outcome, Err(StoreError::Failed("Some([1])".into())));
        assert_eq!(server.store.get(b"dropped").unwrap(), None);
    }
}
