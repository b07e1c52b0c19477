//! The store on Cassandra, which one node uses at a time.
//!
//! Cassandra has no transactions across partitions, so only one row ever changes: the `head`, by lightweight
//! transactions. All else is `blobs`, each written once under a new name and read only by that name. The head names
//! the holder of the `lease`, the groups of commits in the `journal`, and the root of a `tree` that has all before
//! those. A group is committed once the head names it, so a node that has lost the lease can commit nothing.

mod address;
mod blobs;
mod edit;
mod garbage;
mod head;
mod journal;
mod lease;
mod page;
mod set_up;
mod source;
mod tables;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;

use self::address::Address;
use self::blobs::Blobs;
use self::lease::Lease;
pub(super) use self::source::source;
use self::tables::Tables;
use self::tree::View;
use self::writer::Writer;
use super::grouped::{Database, GroupedStore, Node, Stale, stale};
use super::pending::Batch;
use super::{Entry, Error, Result, Scan, Store, Value};

const CANNOT_OPEN: &str = "cannot open the Cassandra keyspace";

struct Cassandra {
    tables: Arc<Tables>,
    blobs: Arc<Blobs>,
    lease: Arc<Lease>,
    writer: Writer,
}

/// Connects, sets the keyspace up if it is empty, and waits for as long as another node holds the lease.
pub async fn open(url: &str) -> anyhow::Result<Arc<dyn Store>> {
    let open = async {
        let address = Address::parse(url)?;
        let session = tables::connect(&address).await?;
        set_up::prepare(&session, &address).await?;
        let tables = Arc::new(Tables::new(session, &address.keyspace).await?);
        let blobs = Arc::new(Blobs::new(tables.clone()));
        let lease = Arc::new(Lease::new(tables.clone(), blobs.clone(), address.lease));
        lease.acquire().await?;
        anyhow::Ok(Cassandra { writer: Writer::new(blobs.clone(), lease.clone()), tables, blobs, lease })
    };
    Ok(GroupedStore::start(open.await.context(CANNOT_OPEN)?))
}

impl Cassandra {
    /// A read that takes long may find that the tree it began with has been replaced and removed.
    fn explain(&self, error: Error, view: &View) -> Error {
        match self.lease.held() {
            Ok(held) if held.view.root == view.root => error,
            _ => Error::Busy(format!("the data moved on during a read: {error}")),
        }
    }
}

#[async_trait]
impl Database for Cassandra {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        let view = self.lease.held()?.view;
        view.get(&self.blobs, keys).await.map_err(|error| self.explain(error, &view))
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        let view = self.lease.held()?.view;
        view.scan(&self.blobs, scan).await.map_err(|error| self.explain(error, &view))
    }

    async fn commit(&self, batch: &Batch, _keeps_turn: bool) -> Result<Stale> {
        // Within one term of the lease, no entry changes but by this call.
        let term = self.lease.held()?.state.term;
        let keys: Vec<_> = batch.reads.keys().cloned().collect();
        let stale = stale(batch, self.get(&keys).await?);
        if stale.is_empty() && !(batch.group.writes.is_empty() && batch.group.range_deletes.is_empty()) {
            self.writer.commit(term, &batch.group).await?;
        }
        Ok(stale)
    }

    async fn attend(&self, node: &Node) {
        tokio::join!(self.lease.keep(|| node.forget_everything()), self.writer.tidy());
    }

    async fn identity(&self) -> Result<String> {
        self.tables.identity().await
    }

    async fn close(&self) {
        self.lease.release().await;
    }
}
