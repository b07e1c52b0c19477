//! A PostgreSQL database behind the read-only store.

use anyhow::Context;
use async_trait::async_trait;

use super::CANNOT_OPEN;
use super::address::Purpose;
use super::connection::Connection;
use super::connector::Connector;
use crate::store::read_only::Source;
use crate::store::{Entry, Result, Scan, Value};

/// The check of the extension `amcheck`, if that is installed and this role may call it.
const FIND_CHECK: &str = "SELECT pronamespace::regnamespace::text FROM pg_proc
    WHERE proname = 'bt_index_check' AND pronargs = 2 AND has_function_privilege(oid, 'EXECUTE')
    AND pronamespace = (SELECT extnamespace FROM pg_extension WHERE extname = 'amcheck')";
/// The class of SQLSTATEs that reports corrupt data and indexes.
const INTERNAL_ERROR: &str = "XX";

pub struct PostgresSource(Connection);

impl PostgresSource {
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        let open = async {
            let session = Connector::new(url, Purpose::Read).await?.open().await?;
            let version = session.version().await?;
            anyhow::Ok(Self(Connection::prepare(session, version).await?))
        };
        open.await.context(CANNOT_OPEN)
    }
}

/// How many entries an existing database holds. This sets nothing up.
pub async fn count_entries(url: &str) -> anyhow::Result<u64> {
    PostgresSource::open(url).await?.count_entries().await
}

#[async_trait]
impl Source for PostgresSource {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        self.0.get(keys).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.0.scan(scan).await
    }

    async fn count_entries(&self) -> anyhow::Result<u64> {
        let row = self.0.session.client.query_one("SELECT count(*) FROM tailrace_entries", &[]).await?;
        Ok(row.try_get::<_, i64>(0)?.unsigned_abs())
    }

    async fn check_structure(&self) -> anyhow::Result<Vec<String>> {
        let client = &self.0.session.client;
        let Some(found) = client.query_opt(FIND_CHECK, &[]).await? else { return Ok(Vec::new()) };
        // PostgreSQL has quoted the name.
        let schema: &str = found.try_get(0)?;
        let check = format!("SELECT {schema}.bt_index_check('tailrace_entries_pkey', true)");
        let Err(error) = client.batch_execute(&check).await else { return Ok(Vec::new()) };
        match error.as_db_error().filter(|db| db.code().code().starts_with(INTERNAL_ERROR)) {
            Some(db) => Ok(vec![format!("PostgreSQL finds its index damaged: {}", db.message())]),
            None => Err(error).context("cannot run PostgreSQL's own check"),
        }
    }
}
