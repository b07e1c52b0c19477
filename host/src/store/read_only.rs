//! A store that only reads a database: it upgrades nothing, takes no lock, and keeps no cache.
//!
//! So servers may be writing meanwhile, and a database of an older release stays fit for that release.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::location::Kind;
use super::postgres::PostgresSource;
use super::sqlite::SqliteSource;
use super::{Entry, Error, Result, Scan, Store, Transaction, Value, Writes};

/// What each kind of database provides.
#[async_trait]
pub(super) trait Source: Send + Sync {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>>;

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>>;

    async fn count_entries(&self) -> anyhow::Result<u64>;

    async fn check_structure(&self) -> anyhow::Result<Vec<String>>;
}

pub struct ReadOnly(Arc<dyn Source>);

impl ReadOnly {
    /// Opens an existing database at a file path or a URL.
    pub async fn open(location: &str) -> anyhow::Result<Self> {
        super::location::check(location)?;
        match Kind::of(location) {
            Some(Kind::Postgres) => Ok(Self(Arc::new(PostgresSource::open(location).await?))),
            #[cfg(feature = "mongodb")]
            Some(Kind::Mongodb) => Box::pin(super::mongodb::source(location)).await.map(Self),
            #[cfg(feature = "cassandra")]
            Some(Kind::Cassandra) => Box::pin(super::cassandra::source(location)).await.map(Self),
            _ => Self::file(super::file_path(location)?),
        }
    }

    pub fn file(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(SqliteSource::open(path)?)))
    }

    pub async fn count_entries(&self) -> anyhow::Result<u64> {
        self.0.count_entries().await
    }

    /// What the database's own check finds wrong, if it has one.
    pub async fn check_structure(&self) -> anyhow::Result<Vec<String>> {
        self.0.check_structure().await
    }
}

#[async_trait]
impl Store for ReadOnly {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        self.0.get(&keys).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>> {
        self.0.scan(&scan).await
    }

    async fn watch(&self, _key: &[u8], _seen: Option<&[u8]>) -> Result<Value> {
        Err(Error::Failed("a read-only store cannot wait for changes".into()))
    }

    fn begin(&self, _conflicts: u32) -> Box<dyn Transaction> {
        Box::new(Reads { source: self.0.clone(), keys: Vec::new(), values: Vec::new() })
    }

    fn count(&self, _deltas: Vec<(Vec<u8>, i64)>) {}

    async fn close(&self) {}
}

struct Reads {
    source: Arc<dyn Source>,
    keys: Vec<Vec<u8>>,
    values: Vec<Value>,
}

#[async_trait]
impl Transaction for Reads {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        let values = self.source.get(&keys).await?;
        self.keys.extend(keys);
        self.values.extend_from_slice(&values);
        Ok(values)
    }

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()> {
        if !writes.is_empty() {
            return Err(Error::Failed("the store is open only for reading".into()));
        }
        if self.source.get(&self.keys).await? == self.values { Ok(()) } else { Err(Error::Conflict) }
    }
}
