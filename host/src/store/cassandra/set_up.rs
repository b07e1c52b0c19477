//! Checks that a keyspace is fit for the store, and makes the tables in an empty one.

use anyhow::{Result, ensure};
use scylla::client::session::Session;
use scylla::response::query_result::QueryResult;
use tailrace_schema::FORMAT_VERSION;

use super::address::Address;
use super::head::State;
use super::tables::{BLOCKS, HEAD, failure, rows};
use crate::store::version::readable;

/// Both tables are read by key alone. A deleted block that came back would only waste space, so tombstones are kept
/// no longer than Cassandra keeps hints.
const OPTIONS: &str = "WITH compaction = {'class': 'LeveledCompactionStrategy'} AND gc_grace_seconds = 10800";

pub async fn prepare(session: &Session, address: &Address) -> Result<()> {
    let keyspace = &address.keyspace;
    let tables = tables(session, keyspace).await?;
    let has = |name| tables.iter().any(|table| table == name);
    let (head, blocks) = (format!(r#""{keyspace}".{HEAD}"#), format!(r#""{keyspace}".{BLOCKS}"#));
    let version = if has(HEAD) {
        rows::<(i64,)>(run(session, format!("SELECT version FROM {head} WHERE id = 0")).await?)?.pop()
    } else {
        None
    };
    if version.is_some() || tables.iter().any(|table| table != HEAD && table != BLOCKS) {
        readable(version.map(|row| row.0))?;
    }
    let durable =
        format!("SELECT durable_writes FROM system_schema.keyspaces WHERE keyspace_name = '{keyspace}'");
    ensure!(
        rows::<(bool,)>(run(session, durable).await?)? == [(true,)],
        "its writes skip the commit log; run `ALTER KEYSPACE \"{keyspace}\" WITH durable_writes = true`"
    );
    if !address.allows_periodic_sync {
        ensure_syncs(session).await?;
    }
    if version.is_some() {
        return Ok(());
    }
    if has(BLOCKS) {
        let first = rows::<(i64,)>(run(session, format!("SELECT term FROM {blocks} LIMIT 1")).await?)?;
        ensure!(first.is_empty(), "it has data in {BLOCKS} but no row in {HEAD}; restore both tables");
    }
    let columns = "term bigint, number bigint, data blob, PRIMARY KEY ((term, number))";
    run(session, format!("CREATE TABLE IF NOT EXISTS {blocks} ({columns}) {OPTIONS}")).await?;
    let columns = "id int PRIMARY KEY, version bigint, revision bigint, state text";
    run(session, format!("CREATE TABLE IF NOT EXISTS {head} ({columns}) {OPTIONS}")).await?;
    let values = format!("0, {FORMAT_VERSION}, 0, '{}'", serde_json::to_string(&State::default())?);
    run(
        session,
        format!("INSERT INTO {head} (id, version, revision, state) VALUES ({values}) IF NOT EXISTS"),
    )
    .await?;
    Ok(())
}

/// The names of the tables in a keyspace, which must exist.
pub async fn tables(session: &Session, keyspace: &str) -> Result<Vec<String>> {
    let names = async |column: &str, table: &str| {
        let cql = format!("SELECT {column} FROM system_schema.{table} WHERE keyspace_name = '{keyspace}'");
        rows::<(String,)>(run(session, cql).await?)
    };
    ensure!(
        !names("keyspace_name", "keyspaces").await?.is_empty(),
        "it does not exist; make it with `CREATE KEYSPACE \"{keyspace}\" WITH replication = \
         {{'class': 'NetworkTopologyStrategy', 'replication_factor': 3}}`"
    );
    Ok(names("table_name", "tables").await?.into_iter().map(|row| row.0).collect())
}

/// Asks whichever host takes the query.
async fn ensure_syncs(session: &Session) -> Result<()> {
    let setting = "SELECT value FROM system_views.settings WHERE name = 'commitlog_sync'";
    match run(session, setting.into()).await.and_then(rows::<(String,)>) {
        Ok(values) => ensure!(
            values.iter().all(|(value,)| value != "periodic"),
            "Cassandra acknowledges writes before it syncs them, so a power cut could damage the store; set \
             `commitlog_sync: batch` in cassandra.yaml, or accept that with `?commitlog_sync=periodic` in the URL"
        ),
        Err(error) => {
            tracing::warn!(%error, "cannot check that Cassandra's `commitlog_sync` is `batch` or `group`")
        }
    }
    Ok(())
}

async fn run(session: &Session, cql: String) -> crate::store::Result<QueryResult> {
    Box::pin(session.query_unpaged(cql, ())).await.map_err(failure)
}
