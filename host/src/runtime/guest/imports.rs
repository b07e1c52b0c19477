//! The handler's imports beyond WASI: its store and its settings.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::tailrace::store::store as wit;
use self::bindings::wasi::config::store as config;
use super::instance::State;
use crate::store::{Entry, Error, Range, Scan, Transaction, Value, Writes};

pub struct OpenTransaction(Box<dyn Transaction>);

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "handler",
        imports: {
            "tailrace:store/store.get": async,
            "tailrace:store/store.scan": async,
            "tailrace:store/store.watch": async,
            "tailrace:store/store.[constructor]transaction": trappable,
            "tailrace:store/store.[method]transaction.get": async | trappable,
            "tailrace:store/store.[static]transaction.commit": async | trappable,
        },
        with: { "tailrace:store/store.transaction": super::OpenTransaction },
    });
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    bindings::Handler::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

type Answer<T> = std::result::Result<T, wit::Error>;

impl State {
    /// Comes before each call that could show whether the guest's last commit is durable yet.
    async fn settle(&mut self) -> Answer<()> {
        match &self.gate {
            Some(gate) => Ok(gate.settle().await?),
            None => Ok(()),
        }
    }

    async fn commit_at_gate(&mut self, transaction: Box<dyn Transaction>, writes: Writes) -> Answer<()> {
        let Some(gate) = &self.gate else { return Ok(transaction.commit(writes).await?) };
        gate.settle().await?;
        if !writes.is_empty() {
            gate.note_write();
        }
        match transaction.submit(writes).await? {
            Some(ticket) => Ok(gate.hold(ticket).await?),
            None => Ok(()),
        }
    }
}

impl wit::Host for State {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Answer<Vec<Value>> {
        self.settle().await?;
        Ok(self.shared.options.store.get(keys).await?)
    }

    async fn scan(
        &mut self,
        range: wit::Range,
        reverse: bool,
        max_entries: u32,
        max_bytes: u32,
    ) -> Answer<Vec<wit::Entry>> {
        self.settle().await?;
        let scan = Scan { range: range.into(), reverse, max_entries, max_bytes };
        let entries = self.shared.options.store.scan(scan).await?;
        Ok(entries.into_iter().map(|Entry { key, value }| wit::Entry { key, value }).collect())
    }

    async fn watch(&mut self, key: Vec<u8>, seen: Value, timeout_ms: u32) -> Answer<Value> {
        self.settle().await?;
        let store = &self.shared.options.store;
        tokio::select! {
            biased;
            value = store.watch(&key, seen.as_deref()) => return Ok(value?),
            () = self.shared.draining.cancelled() => return Ok(seen),
            () = tokio::time::sleep(Duration::from_millis(timeout_ms.into())) => {}
        }
        // The watch may not have finished its first read, and a change made before the call must show.
        Ok(store.get(vec![key]).await?.pop().flatten())
    }

    fn count(&mut self, deltas: Vec<(Vec<u8>, i64)>) {
        match &self.gate {
            Some(gate) => gate.count(deltas),
            None => self.shared.options.store.count(deltas),
        }
    }

    fn draining(&mut self) -> bool {
        self.shared.draining.is_cancelled()
    }
}

impl wit::HostTransaction for State {
    fn new(&mut self, conflicts: u32) -> Result<Resource<OpenTransaction>> {
        Ok(self.table.push(OpenTransaction(self.shared.options.store.begin(conflicts)))?)
    }

    async fn get(
        &mut self,
        this: Resource<OpenTransaction>,
        keys: Vec<Vec<u8>>,
    ) -> Result<Answer<Vec<Value>>> {
        if let Err(error) = self.settle().await {
            return Ok(Err(error));
        }
        Ok(self.table.get_mut(&this)?.0.get(keys).await.map_err(Into::into))
    }

    async fn commit(&mut self, this: Resource<OpenTransaction>, writes: wit::Writes) -> Result<Answer<()>> {
        let writes = Writes {
            range_deletes: writes.range_deletes.into_iter().map(Into::into).collect(),
            deletes: writes.deletes,
            puts: writes.puts.into_iter().map(|wit::Entry { key, value }| Entry { key, value }).collect(),
        };
        let transaction = self.table.delete(this)?.0;
        Ok(self.commit_at_gate(transaction, writes).await)
    }

    fn drop(&mut self, this: Resource<OpenTransaction>) -> Result<()> {
        self.table.delete(this)?;
        Ok(())
    }
}

impl config::Host for State {
    fn get(&mut self, key: String) -> std::result::Result<Option<String>, config::Error> {
        Ok(self.shared.setting(&key))
    }

    fn get_all(&mut self) -> std::result::Result<Vec<(String, String)>, config::Error> {
        let owner =
            self.shared.options.archive.iter().map(|archive| ("archive_owner".into(), archive.owner.clone()));
        Ok(self.shared.settings.read().iter().cloned().chain(owner).collect())
    }
}

impl From<wit::Range> for Range {
    fn from(wit::Range { start, end }: wit::Range) -> Self {
        Self { start, end }
    }
}

impl From<Error> for wit::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Conflict => Self::Conflict,
            Error::Busy(reason) => Self::Busy(reason),
            Error::Failed(reason) => Self::Failed(reason),
        }
    }
}
