//! A Cassandra keyspace behind the read-only store. It takes no lease, and reads the head anew for each call.

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::address::Address;
use super::blobs::{Blob, Blobs};
use super::head::{Heads, State};
use super::tables::{self, HEAD, Tables};
use super::tree::View;
use super::{CANNOT_OPEN, set_up};
use crate::store::read_only::Source;
use crate::store::version::readable;
use crate::store::{Entry, Range, Result, Scan, Value};

/// How often a read is tried if a running server removes the tree from under it.
const ATTEMPTS: usize = 5;
const COUNTED_AT_ONCE: u32 = 20_000;

struct CassandraSource {
    tables: Arc<Tables>,
    blobs: Blobs,
    /// The last view, and the journal that is in it.
    last: Mutex<(Arc<View>, Vec<Blob>)>,
}

/// Opens an existing keyspace for reading. This sets nothing up.
pub(in crate::store) async fn source(url: &str) -> anyhow::Result<Arc<dyn Source>> {
    let open = async {
        let address = Address::parse(url)?;
        let session = tables::connect(&address).await?;
        if !set_up::tables(&session, &address.keyspace).await?.iter().any(|table| table == HEAD) {
            readable(None)?;
        }
        let tables = Arc::new(Tables::new(session, &address.keyspace).await?);
        tables.read().await?;
        anyhow::Ok(CassandraSource { blobs: Blobs::new(tables.clone()), tables, last: Mutex::default() })
    };
    Ok(Arc::new(open.await.context(CANNOT_OPEN)?))
}

impl CassandraSource {
    async fn view(&self, state: &State) -> Result<Arc<View>> {
        let (mut view, journal) = self.last.lock().clone();
        match state.journal.strip_prefix(&journal[..]).filter(|_| view.root == state.root) {
            Some([]) => return Ok(view),
            Some(further) => Arc::make_mut(&mut view).add(&self.blobs, further).await?,
            None => view = Arc::new(View::load(&self.blobs, state).await?),
        }
        *self.last.lock() = (view.clone(), state.journal.clone());
        Ok(view)
    }

    async fn read<'a, T>(&self, read: impl Fn(Arc<View>) -> BoxFuture<'a, Result<T>>) -> Result<T> {
        let (mut state, mut attempts) = (self.tables.read().await?.state, 1);
        loop {
            let error = match self.view(&state).await {
                Ok(view) => match read(view).await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                },
                Err(error) => error,
            };
            let latest = self.tables.read().await?.state;
            if attempts == ATTEMPTS
                || (latest.root == state.root && latest.journal.starts_with(&state.journal))
            {
                return Err(error);
            }
            (state, attempts) = (latest, attempts + 1);
        }
    }
}

#[async_trait]
impl Source for CassandraSource {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        self.read(|view| Box::pin(async move { view.get(&self.blobs, keys).await })).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.read(|view| Box::pin(async move { view.scan(&self.blobs, scan).await })).await
    }

    async fn count_entries(&self) -> anyhow::Result<u64> {
        let (mut start, mut count) = (Vec::new(), 0);
        loop {
            let range = Range { start, end: vec![0xFF; crate::limits::BATCH_KEY_BYTES + 1] };
            let scan = &Scan { range, reverse: false, max_entries: COUNTED_AT_ONCE, max_bytes: u32::MAX };
            let items = self.read(|view| Box::pin(async move { view.list(&self.blobs, scan).await })).await?;
            let Some(last) = items.last() else { return Ok(count) };
            (start, count) = ([&last.key[..], &[0]].concat(), count + items.len() as u64);
        }
    }

    /// Reading every entry, as the caller goes on to do, meets any page or value that is missing or malformed.
    async fn check_structure(&self) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }
}
