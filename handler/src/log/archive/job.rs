//! The queue of work on the archive. Any job may run twice, early or late, and do no harm.

use std::ops::Range;

use super::keys;
use crate::base::Env;
use crate::base::keyspace::{Fields, Key};
use crate::base::store::{Intact, StoreError, Tx};
use crate::log::LogId;

/// The numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Move these segments, with any earlier ones that were too few for an object.
    Move = 0,
    /// Move these alone.
    MoveOn = 1,
    /// Delete those of these records' objects that are of no more use.
    Collect = 2,
}

#[derive(Clone)]
pub struct Job {
    pub due_ms: u64,
    pub kind: Kind,
    pub log: LogId,
    pub records: Range<u64>,
}

/// A job whose value is damaged is about the whole log.
fn records(value: Option<&[u8]>) -> Range<u64> {
    let mut fields = Fields::of("job", value.unwrap_or_default());
    fields.number().unwrap_or(0)..fields.number().unwrap_or(u64::MAX)
}

impl Job {
    fn key(&self) -> Key {
        keys::jobs().number(self.due_ms).bytes([self.kind as u8]).number(self.log.0)
    }

    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Option<Self> {
        let mut fields = Fields::of("job", key.get(keys::jobs().len()..)?);
        let (due_ms, [kind], log) =
            (fields.number().ok()?, fields.array().ok()?, LogId(fields.number().ok()?));
        let kind = *[Kind::Move, Kind::MoveOn, Kind::Collect].get(usize::from(kind))?;
        fields.rest().is_empty().then(|| Self { due_ms, kind, log, records: records(value) })
    }

    pub fn first_due(env: &Env) -> Result<Option<Self>, StoreError> {
        while let Some(entry) = env.scan(&keys::jobs_until(env.now_ms()).first(1))?.entries.pop() {
            match Self::decode(&entry.key, entry.value.as_deref().ok()) {
                Some(job) => return Ok(Some(job)),
                None => env.transact(|tx| {
                    tx.delete(entry.key.clone());
                    Ok::<_, StoreError>(())
                })?,
            }
        }
        Ok(None)
    }

    /// What the queue has under this job's key.
    fn queued(&self, tx: &mut Tx) -> Result<Option<Range<u64>>, StoreError> {
        Ok(match tx.get(&self.key()).intact()? {
            Some(value) => value.map(|value| records(Some(&value))),
            None => Some(records(None)),
        })
    }

    /// Adds it to the queue, where it joins any job of the same time, kind and log.
    pub fn add(&self, tx: &mut Tx) -> Result<(), StoreError> {
        let Range { start, end } = self.queued(tx)?.unwrap_or(self.records.clone());
        let numbers = [start.min(self.records.start), end.max(self.records.end)];
        tx.put(self.key(), numbers.map(u64::to_be_bytes).concat());
        Ok(())
    }

    /// Takes it off the queue, unless it has grown or gone since it was read. Returns whether it did.
    pub fn take(&self, tx: &mut Tx) -> Result<bool, StoreError> {
        let is_same = self.queued(tx)?.is_some_and(|records| records == self.records);
        if is_same {
            tx.delete(self.key());
        }
        Ok(is_same)
    }

    /// Returns the job as it then stands, if it could be taken.
    pub fn put_off(&self, tx: &mut Tx, wait_ms: u64) -> Result<Option<Self>, StoreError> {
        let later = Self { due_ms: tx.now_ms() + wait_ms, ..self.clone() };
        if self.take(tx)? { later.add(tx).map(|()| Some(later)) } else { Ok(None) }
    }
}
