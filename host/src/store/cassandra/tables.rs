//! The two tables, and every statement that a running store sends. Each asks a quorum and names one partition.

use std::fmt::Display;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::retry::FallthroughRetryPolicy;
use scylla::response::query_result::QueryResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;
use scylla::statement::{Consistency, SerialConsistency};
use scylla::value::{CqlValue, Row};
use tailrace_schema::FORMAT_VERSION;

use super::address::Address;
use super::blobs::{Block, Blocks};
use super::head::{Head, Heads, State};
use crate::limits;
use crate::store::version::readable;
use crate::store::{Error, Result};

pub const HEAD: &str = "tailrace_head";
pub const BLOCKS: &str = "tailrace_blocks";

pub async fn connect(address: &Address) -> anyhow::Result<Session> {
    let profile = ExecutionProfile::builder()
        .consistency(Consistency::Quorum)
        .serial_consistency(Some(SerialConsistency::Serial))
        .request_timeout(Some(limits::CASSANDRA_CALL));
    let mut builder = SessionBuilder::new()
        .known_nodes(&address.hosts)
        .default_execution_profile_handle(profile.build().into_handle())
        .fetch_schema_metadata(false)
        .refresh_metadata_on_auto_schema_agreement(false);
    if let Some((user, password)) = &address.login {
        builder = builder.user(user, password);
    }
    // Its message already has those of its causes.
    Box::pin(builder.build()).await.map_err(|error| anyhow::anyhow!("{error}"))
}

pub struct Tables {
    session: Session,
    keyspace: String,
    read_head: PreparedStatement,
    swap_head: PreparedStatement,
    get_block: PreparedStatement,
    put_block: PreparedStatement,
    delete_block: PreparedStatement,
}

impl Tables {
    pub async fn new(session: Session, keyspace: &str) -> anyhow::Result<Self> {
        let (head, blocks) = (format!(r#""{keyspace}".{HEAD}"#), format!(r#""{keyspace}".{BLOCKS}"#));
        // Sent again after it was applied, it would report that it was not.
        let swap =
            format!("UPDATE {head} SET version = ?, revision = ?, state = ? WHERE id = 0 IF revision = ?");
        let mut swap_head = session.prepare(swap).await?;
        swap_head.set_retry_policy(Some(Arc::new(FallthroughRetryPolicy)));
        let block = "WHERE term = ? AND number = ?";
        Ok(Self {
            read_head: repeatable(
                &session,
                format!("SELECT version, revision, state FROM {head} WHERE id = 0"),
            )
            .await?,
            get_block: repeatable(&session, format!("SELECT data FROM {blocks} {block}")).await?,
            put_block: repeatable(
                &session,
                format!("INSERT INTO {blocks} (term, number, data) VALUES (?, ?, ?)"),
            )
            .await?,
            delete_block: repeatable(&session, format!("DELETE FROM {blocks} {block}")).await?,
            swap_head,
            keyspace: keyspace.into(),
            session,
        })
    }

    /// The id of the head's table, which a table that is made anew for a copy does not share.
    pub async fn identity(&self) -> Result<String> {
        let find = "SELECT id FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";
        let found =
            Box::pin(self.session.query_unpaged(find, (&self.keyspace, HEAD))).await.map_err(failure)?;
        match rows(found)?.pop() {
            Some((CqlValue::Uuid(id),)) => Ok(format!("cassandra {id}")),
            _ => Err(Error::Failed(format!("Cassandra has no table {HEAD}"))),
        }
    }

    async fn execute(&self, statement: &PreparedStatement, values: impl SerializeRow) -> Result<QueryResult> {
        Box::pin(self.session.execute_unpaged(statement, values)).await.map_err(failure)
    }
}

/// A statement that the driver may send again, to another host.
async fn repeatable(session: &Session, cql: String) -> anyhow::Result<PreparedStatement> {
    let mut statement = session.prepare(cql).await?;
    statement.set_is_idempotent(true);
    Ok(statement)
}

#[async_trait]
impl Heads for Tables {
    async fn read(&self) -> Result<Head> {
        let row: Option<(i64, i64, String)> = rows(self.execute(&self.read_head, ()).await?)?.pop();
        readable(row.as_ref().map(|row| row.0)).map_err(|error| Error::Failed(error.to_string()))?;
        let (_, revision, state) = row.unwrap_or_default();
        Ok(Head { revision, state: serde_json::from_str(&state).map_err(malformed)? })
    }

    async fn swap(&self, revision: i64, state: &State) -> Result<bool> {
        let values =
            (FORMAT_VERSION, revision + 1, serde_json::to_string(state).map_err(malformed)?, revision);
        let answer = rows::<Row>(self.execute(&self.swap_head, values).await?)?;
        match answer.first().and_then(|row| row.columns.first()) {
            Some(Some(CqlValue::Boolean(applied))) => Ok(*applied),
            _ => Err(malformed("it does not say whether a write was applied")),
        }
    }
}

#[async_trait]
impl Blocks for Tables {
    async fn get(&self, block: Block) -> Result<Option<Bytes>> {
        Ok(rows::<(Bytes,)>(self.execute(&self.get_block, block).await?)?.pop().map(|row| row.0))
    }

    async fn put(&self, (term, number): Block, data: Bytes) -> Result<()> {
        self.execute(&self.put_block, (term, number, data)).await.map(drop)
    }

    async fn delete(&self, block: Block) -> Result<()> {
        self.execute(&self.delete_block, block).await.map(drop)
    }
}

pub fn rows<R: for<'frame> DeserializeRow<'frame, 'frame>>(result: QueryResult) -> Result<Vec<R>> {
    let result = result.into_rows_result().map_err(malformed)?;
    result.rows().map_err(malformed)?.map(|row| row.map_err(malformed)).collect()
}

fn malformed(error: impl Display) -> Error {
    Error::Failed(format!("Cassandra's answer is not as Tailrace expects: {error}"))
}

/// `Busy` says only that waiting may help: a write that fails so may still be applied.
pub fn failure(error: ExecutionError) -> Error {
    use DbError::{AuthenticationError, ConfigError, Invalid, SyntaxError, Unauthorized};
    match error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(
            AuthenticationError | ConfigError | Invalid | SyntaxError | Unauthorized,
            reason,
        )) => Error::Failed(format!("Cassandra: {reason}")),
        error => Error::Busy(format!("Cassandra: {error}")),
    }
}
