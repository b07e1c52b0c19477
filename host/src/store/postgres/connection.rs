//! Connections that know the schema: its set-up, the format check, and the calls on `schema/postgres.sql`.

use anyhow::ensure;
use tailrace_schema::{FORMAT_VERSION, is_older};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, Statement};

use super::connector::{Connector, Session};
use super::errors::{Answer, run_read, run_write, unknown};
use crate::store::pending::Batch;
use crate::store::version::readable;
use crate::store::{Entry, Error, Result, Scan, Value};

impl Session {
    /// Creates the schema if the database is empty, or upgrades it. Any number of nodes may do this at once.
    pub async fn set_up(&self) -> anyhow::Result<()> {
        let version = self.recorded_version().await?;
        if let Some(from) = version.filter(|version| is_older(*version)) {
            tracing::info!(from, to = FORMAT_VERSION, "upgrading the database");
        }
        if version.is_none_or(is_older) {
            run_read(self.client.batch_execute(tailrace_schema::POSTGRES)).await?;
        }
        self.check_format().await
    }

    async fn recorded_version(&self) -> Result<Option<i64>> {
        let row = self.client.query_one("SELECT to_regclass('tailrace_format') IS NOT NULL", &[]);
        if !run_read(async { row.await?.try_get::<_, bool>(0) }).await? {
            return Ok(None);
        }
        let row = self.client.query_one("SELECT version::bigint FROM tailrace_format", &[]);
        run_read(async { row.await?.try_get(0) }).await
    }

    /// The version of a database that we can read, which may be an older one.
    pub async fn version(&self) -> anyhow::Result<i64> {
        readable(self.recorded_version().await?)
    }

    async fn check_format(&self) -> anyhow::Result<()> {
        let version = self.version().await?;
        ensure!(
            version == FORMAT_VERSION,
            "it has gone back to format version {version}; restart to upgrade it"
        );
        Ok(())
    }
}

/// A session on a database of our format, with its statements prepared.
pub struct Connection {
    pub session: Session,
    get: Statement,
    scan: Statement,
    commit: Statement,
    take_turn: Statement,
    end_turn: Statement,
    count: Statement,
}

impl Connection {
    pub async fn open(connector: &Connector) -> Result<Self> {
        let session = connector.open().await?;
        session.check_format().await.map_err(|error| {
            error
                .downcast()
                .unwrap_or_else(|error| Error::Failed(format!("cannot use the database: {error}")))
        })?;
        Self::prepare(session, FORMAT_VERSION).await
    }

    /// Prepares the calls of this version of the schema.
    pub async fn prepare(session: Session, version: i64) -> Result<Self> {
        let known = if version == 1 { String::new() } else { format!("{version}, ") };
        let client = &session.client;
        let prepare = |sql: String| async move { run_read(client.prepare(&sql)).await };
        let (get, scan, commit, take_turn, end_turn, count) = tokio::try_join!(
            prepare(format!("SELECT * FROM tailrace_get({known}$1)")),
            prepare(format!("SELECT key, value FROM tailrace_scan({known}$1, $2, $3, $4, $5)")),
            prepare(format!("SELECT * FROM tailrace_commit({known}$1, $2, $3, $4, $5, $6, $7, $8)")),
            prepare("SELECT FROM tailrace_take_turn($1, $2)".into()),
            prepare("SELECT FROM tailrace_end_turn($1)".into()),
            prepare(format!("SELECT FROM tailrace_count({known}$1, $2)")),
        )?;
        Ok(Self { session, get, scan, commit, take_turn, end_turn, count })
    }

    pub fn is_closed(&self) -> bool {
        self.session.client.is_closed()
    }

    pub async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        let values = run_read(self.rows(&self.get, &[&keys], |row| row.try_get(0))).await?;
        let complete = values.len() == keys.len();
        complete.then_some(values).ok_or_else(|| Error::Failed("PostgreSQL left out some values".into()))
    }

    pub async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        let (max_entries, max_bytes) = (i64::from(scan.max_entries), i64::from(scan.max_bytes));
        let entry = |row: &Row| Ok(Entry { key: row.try_get(0)?, value: row.try_get(1)? });
        let (start, end) = (&scan.range.start, &scan.range.end);
        run_read(self.rows(&self.scan, &[start, end, &scan.reverse, &max_entries, &max_bytes], entry)).await
    }

    /// Returns no keys if the batch was written, and otherwise those on which it met another writer.
    pub async fn commit(&self, node: i64, ends_turn: bool, batch: &Batch) -> Result<Vec<Vec<u8>>> {
        let (read_keys, read_values): (Vec<_>, Vec<_>) = batch.reads.iter().unzip();
        let (keys, values): (Vec<_>, Vec<_>) = batch.group.writes.iter().unzip();
        let ranges = batch.group.range_deletes.iter();
        let (starts, ends): (Vec<_>, Vec<_>) = ranges.map(|range| (&range.start, &range.end)).unzip();
        let parameters: [&(dyn ToSql + Sync); _] =
            [&node, &ends_turn, &read_keys, &read_values, &starts, &ends, &keys, &values];
        let contended = run_write(self.rows(&self.commit, &parameters, |row| row.try_get(0))).await?;
        if self.session.has_unreplicated_commit() {
            return Err(unknown("its wait for a synchronous standby was cancelled"));
        }
        Ok(contended)
    }

    pub async fn take_turn(&self, node: i64, keys: &[Vec<u8>]) -> Result<()> {
        run_read(self.session.client.execute(&self.take_turn, &[&node, &keys])).await.map(drop)
    }

    pub async fn end_turn(&self, node: i64) -> Result<()> {
        run_read(self.session.client.execute(&self.end_turn, &[&node])).await.map(drop)
    }

    pub async fn count(&self, counts: &[(Vec<u8>, i64)]) -> Result<()> {
        let (keys, deltas): (Vec<_>, Vec<i64>) = counts.iter().map(|(key, delta)| (key, *delta)).unzip();
        run_write(self.session.client.execute(&self.count, &[&keys, &deltas])).await.map(drop)
    }

    /// The space that the entries take, with their index.
    pub async fn size_bytes(&self) -> Result<u64> {
        let row = self.session.client.query_one("SELECT pg_total_relation_size('tailrace_entries')", &[]);
        run_read(async { row.await?.try_get(0) }).await.map(i64::unsigned_abs)
    }

    /// A dump that is restored has another table, and a recovery to a point in time another timeline.
    pub async fn identity(&self) -> Result<String> {
        const IDENTITY: &str = "SELECT concat_ws(' ', 'postgres', system_identifier,
            left(pg_walfile_name(pg_current_wal_lsn()), 8), 'tailrace_entries'::regclass::oid,
            (SELECT oid FROM pg_database WHERE datname = current_database())) FROM pg_control_system()";
        run_read(async { self.session.client.query_typed_one(IDENTITY, &[]).await?.try_get(0) }).await
    }

    /// Unlike a stream of rows, this ends only once the server has said that the statement committed.
    async fn rows<T>(
        &self,
        statement: &Statement,
        parameters: &[&(dyn ToSql + Sync)],
        decode: impl Fn(&Row) -> Answer<T>,
    ) -> Answer<Vec<T>> {
        self.session.client.query(statement, parameters).await?.into_iter().map(|row| decode(&row)).collect()
    }
}
