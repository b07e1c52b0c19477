//! The store import as a `Store`.

use super::bindings::tailrace::store::store as wit;
use crate::base::store::{Archive, Entry, Range, Scan, Store, StoreError, Transaction, Value, Writes};

pub struct Imported;

impl Store for Imported {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        Ok(wit::get(keys)?)
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        let entries = wit::scan(range(&scan.range), scan.reverse, scan.max_entries, scan.max_bytes)?;
        Ok(entries.into_iter().map(|entry| Entry { key: entry.key, value: entry.value }).collect())
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        Ok(wit::watch(key, seen, timeout_ms)?)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(wit::Transaction::new(conflicts))
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        wit::count(&deltas.iter().map(|(key, delta)| (key.as_slice(), *delta)).collect::<Vec<_>>());
    }

    fn draining(&self) -> bool {
        wit::draining()
    }

    fn archive(&self) -> Option<&dyn Archive> {
        Some(&super::archive::Served)
    }
}

impl Transaction for wit::Transaction {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        Ok(self.get(keys)?)
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let range_deletes: Vec<_> = writes.range_deletes.iter().map(range).collect();
        let deletes: Vec<_> = writes.deletes.iter().map(Vec::as_slice).collect();
        let puts: Vec<_> =
            writes.puts.iter().map(|put| wit::EntryParam { key: &put.key, value: &put.value }).collect();
        let writes = wit::WritesParam { range_deletes: &range_deletes, deletes: &deletes, puts: &puts };
        Ok(wit::Transaction::commit(*self, writes)?)
    }
}

fn range(range: &Range) -> wit::RangeParam<'_> {
    wit::RangeParam { start: &range.start, end: &range.end }
}

impl From<wit::Error> for StoreError {
    fn from(error: wit::Error) -> Self {
        match error {
            wit::Error::Conflict => Self::Conflict,
            wit::Error::Busy(reason) => Self::Busy(reason),
            wit::Error::Failed(reason) => Self::Failed(reason),
        }
    }
}
