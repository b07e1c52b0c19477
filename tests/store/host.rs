//! A store of our host, behind the handler's blocking trait.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use handler::store::{Entry, Range, Scan, Store, StoreError, Transaction, Value, Writes};
use tailrace::store as host;
use tokio::runtime::Runtime;

pub static TOKIO: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct HostStore(Arc<dyn host::Store>);

impl HostStore {
    pub fn open(location: &str) -> Result<Self, StoreError> {
        TOKIO
            .block_on(host::open(location))
            .map(Self)
            .map_err(|error| StoreError::Failed(format!("{error:#}")))
    }
}

impl Drop for HostStore {
    fn drop(&mut self) {
        TOKIO.block_on(self.0.close());
    }
}

impl Store for HostStore {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        wait(self.0.get(owned(keys)))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        let Scan { reverse, max_entries, max_bytes, .. } = *scan;
        let scan = host::Scan { range: range(scan.range.clone()), reverse, max_entries, max_bytes };
        Ok(wait(self.0.scan(scan))?
            .into_iter()
            .map(|host::Entry { key, value }| Entry { key, value })
            .collect())
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        let timeout = Duration::from_millis(timeout_ms.into());
        // There is no last look at the timeout, which would hide a missed wake-up.
        let unchanged = |_| Ok(seen.map(Vec::from));
        wait(async { tokio::time::timeout(timeout, self.0.watch(key, seen)).await.unwrap_or_else(unchanged) })
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(HostTransaction(self.0.begin(conflicts)))
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.0.count(deltas.to_vec());
    }

    fn draining(&self) -> bool {
        false
    }
}

struct HostTransaction(Box<dyn host::Transaction>);

impl Transaction for HostTransaction {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        wait(self.0.get(owned(keys)))
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        wait(self.0.commit(host::Writes {
            range_deletes: writes.range_deletes.into_iter().map(range).collect(),
            deletes: writes.deletes,
            puts: writes.puts.into_iter().map(|Entry { key, value }| host::Entry { key, value }).collect(),
        }))
    }
}

pub fn owned(keys: &[&[u8]]) -> Vec<Vec<u8>> {
    keys.iter().map(|key| key.to_vec()).collect()
}

fn range(Range { start, end }: Range) -> host::Range {
    host::Range { start, end }
}

fn wait<T>(call: impl Future<Output = host::Result<T>>) -> Result<T, StoreError> {
    TOKIO.block_on(call).map_err(|error| match error {
        host::Error::Conflict => StoreError::Conflict,
        host::Error::Busy(reason) => StoreError::Busy(reason),
        host::Error::Failed(reason) => StoreError::Failed(reason),
    })
}
