//! A SQLite file behind the read-only store.

use std::fs::File;
use std::path::Path;

use async_trait::async_trait;
use rusqlite::OpenFlags;

use super::readers::Readers;
use super::{damage, file};
use crate::store::read_only::Source;
use crate::store::{Entry, Result, Scan, Value};

pub struct SqliteSource(Readers);

impl SqliteSource {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        file::open_existing(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self(Readers::new(path)))
    }

    fn count(&self) -> anyhow::Result<u64> {
        let sql = "SELECT count(*) FROM tailrace_entries";
        Ok(self
            .0
            .read(|connection| connection.query_row(sql, [], |row| row.get::<_, i64>(0)))?
            .unsigned_abs())
    }
}

/// How many entries an existing database holds. This sets nothing up.
pub fn count_entries(database: &Path) -> anyhow::Result<u64> {
    SqliteSource::open(database)?.count()
}

/// Keeps servers off an existing database until the result is dropped. It fails if one is using it.
pub fn lock(database: &Path) -> anyhow::Result<File> {
    file::lock(database)
}

#[async_trait]
impl Source for SqliteSource {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        keys.iter().map(|key| self.0.get(key)).collect()
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.0.scan(scan)
    }

    async fn count_entries(&self) -> anyhow::Result<u64> {
        self.count()
    }

    async fn check_structure(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.0.read(damage::check)?)
    }
}
