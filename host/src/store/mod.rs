//! The stores that the host gives the handler. `wit/store.wit` states what each call promises.

mod buffer;
mod cache;
#[cfg(feature = "cassandra")]
mod cassandra;
#[cfg(any(feature = "cassandra", feature = "mongodb"))]
mod grouped;
pub mod location;
mod memory;
#[cfg(feature = "mongodb")]
mod mongodb;
mod pending;
pub mod postgres;
mod read_only;
pub mod sqlite;
mod turns;
mod version;
mod watchers;

use std::sync::Arc;

use async_trait::async_trait;
pub use buffer::Ticket;
pub use location::{file_path, is_postgres};
pub use memory::MemoryStore;
pub use read_only::ReadOnly;

use self::location::Kind;

pub type Value = Option<Vec<u8>>;
pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing was written.
    #[error("the transaction met a conflict")]
    Conflict,
    /// Nothing was written, and waiting may help.
    #[error("{0}")]
    Busy(String),
    /// A commit that fails so may have been applied.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// The keys from `start` up to, but not including, `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

impl Range {
    pub fn contains(&self, key: &[u8]) -> bool {
        self.start.as_slice() <= key && key < self.end.as_slice()
    }
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub range: Range,
    pub reverse: bool,
    pub max_entries: u32,
    /// The scan ends with the entry that brings the size of its values to this.
    pub max_bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// These are applied first.
    pub range_deletes: Vec<Range>,
    pub deletes: Vec<Vec<u8>>,
    pub puts: Vec<Entry>,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.range_deletes.is_empty() && self.deletes.is_empty() && self.puts.is_empty()
    }
}

#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>>;

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>>;

    /// Returns once the durable value differs from `seen`. The caller times out by dropping the future.
    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value>;

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction>;

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>);

    /// Sets how many bytes of commits may wait to be written before the store is busy.
    fn limit_buffer(&self, _max_bytes: usize) {}

    /// The space that the database takes, if that can be told just now.
    async fn size_bytes(&self) -> Option<u64> {
        None
    }

    /// A text that is the same for every node of this database, and differs in any copy of it.
    async fn identity(&self) -> Result<String> {
        Err(Error::Failed("this kind of database cannot have an archive".into()))
    }

    /// Writes what is buffered and lets go of the database. Commits fail afterwards.
    async fn close(&self);
}

#[async_trait]
pub trait Transaction: Send {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>>;

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()>;

    /// Like `commit`, but once only a fault can undo the writes, it may leave the wait to the caller.
    async fn submit(self: Box<Self>, writes: Writes) -> Result<Option<Ticket>> {
        self.commit(writes).await.map(|()| None)
    }
}

/// Opens the store at a file path, a database's URL or `:memory:`. It is set up if it is new, and upgraded if
/// it is older. On Cassandra this waits for as long as another node holds the lease.
pub async fn open(location: &str) -> anyhow::Result<Arc<dyn Store>> {
    location::check(location)?;
    match Kind::of(location) {
        Some(Kind::Postgres) => postgres::open(location).await,
        #[cfg(feature = "mongodb")]
        Some(Kind::Mongodb) => Box::pin(mongodb::open(location)).await,
        #[cfg(feature = "cassandra")]
        Some(Kind::Cassandra) => Box::pin(cassandra::open(location)).await,
        _ if location == location::MEMORY => Ok(Arc::new(MemoryStore::default())),
        _ => Ok(Arc::new(sqlite::SqliteStore::open(file_path(location)?)?)),
    }
}
