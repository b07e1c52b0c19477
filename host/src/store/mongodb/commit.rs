//! Commits a batch as one transaction, which a majority of the replica set has synced when it returns.
//!
//! MongoDB's transactions only notice writes to the same document, so each begins with a write to the head. It then
//! has the database to itself until it ends, and what it reads, absent keys and ranges too, stays true.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use mongodb::ClientSession;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::{ErrorKind, TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT};
use mongodb::options::{ReadConcern, ReadPreference, SelectionCriteria, WriteConcern};
use tailrace_schema::FORMAT_VERSION;
use tokio::time::{Instant, sleep};

use super::changes::{self, binary};
use super::connection::{Connection, checked, failure, first_batch, in_time, number};
use super::reads::{self, DOCUMENT_OVERHEAD_BYTES, Moment, Snapshot};
use super::{ENTRIES, HEAD, set_up};
use crate::limits;
use crate::store::buffer::Group;
use crate::store::grouped::{Stale, stale};
use crate::store::pending::Batch;
use crate::store::{Error, Result};

const WRITE_CONFLICT: i32 = 112;
/// A command may have 16 MiB and 100,000 writes. One that is this full still has room for any entry.
const COMMAND_BYTES: usize = 4 << 20;
/// The longest wait between two tries at the head.
const PAUSE_MS: u64 = 4;

pub struct Committer {
    /// Names this node in turns and changes.
    pub node: i64,
    has_turn: AtomicBool,
}

impl Committer {
    pub fn new(node: i64) -> Self {
        Self { node, has_turn: AtomicBool::new(false) }
    }

    pub async fn commit(&self, connection: &Connection, batch: &Batch, keeps_turn: bool) -> Result<Stale> {
        let keys: Vec<_> = batch.reads.keys().cloned().collect();
        let ends_turn = !keeps_turn && self.has_turn.swap(false, Ordering::Relaxed);
        if batch.group.writes.is_empty() && batch.group.range_deletes.is_empty() && !ends_turn {
            return Ok(stale(batch, reads::get(&mut Moment::now(connection), &keys).await?));
        }
        let mut head = doc! { "change": changes::describe(self.node, &batch.group) };
        if ends_turn {
            head.insert("turn", Bson::Null);
        }
        let mut transaction = self.begin(connection, head).await?;
        let stale = stale(batch, reads::get(&mut transaction, &keys).await?);
        if stale.is_empty() {
            transaction.write(&batch.group).await?;
            transaction.commit().await?;
        } else {
            self.has_turn.fetch_or(ends_turn, Ordering::Relaxed);
            transaction.abort().await;
        }
        Ok(stale)
    }

    /// Waits until no other node has a transaction or a turn, and starts one by setting fields of the head.
    async fn begin<'a>(&self, connection: &'a Connection, fields: Document) -> Result<Transaction<'a>> {
        let lock = doc! { "update": HEAD, "updates": [{ "q": self.free_head(), "u": { "$set": fields } }] };
        let (started, mut checked_at) = (Instant::now(), Instant::now());
        while started.elapsed() < limits::MONGODB_CALL {
            let mut transaction = Transaction::start(connection).await?;
            match in_time(connection.database.run_command(lock.clone()).session(&mut transaction.session))
                .await?
            {
                Ok(reply) => {
                    if number(&checked(reply)?, "n") == Some(1) {
                        return Ok(transaction);
                    }
                    transaction.abort().await;
                    set_up::ensure_current(connection).await?;
                }
                Err(error) if matches!(&*error.kind, ErrorKind::Command(it) if it.code == WRITE_CONFLICT) => {
                    transaction.abort().await;
                }
                Err(error) => return Err(failure(error)),
            }
            if checked_at.elapsed() > limits::MONGODB_IDLE_TRANSACTION / 4 {
                checked_at = Instant::now();
                if let Err(error) = end_idle_transactions(connection).await {
                    tracing::debug!(%error, "cannot look for the transactions of stopped nodes");
                }
            }
            sleep(Duration::from_millis(RandomState::new().hash_one(()) % PAUSE_MS)).await;
        }
        Err(Error::Busy("another node's transaction is holding MongoDB up".into()))
    }

    /// Matches the head if this node may write now.
    fn free_head(&self) -> Document {
        doc! {
            "_id": HEAD,
            "version": FORMAT_VERSION,
            "$or": [{ "turn": null }, { "turn.node": self.node }, { "$expr": { "$lt": ["$turn.ends", "$$NOW"] } }],
        }
    }

    /// A turn only aids fairness, so failing to get one is no error.
    pub async fn take_turn(&self, connection: &Connection) {
        let turn_ms = limits::MONGODB_TURN.as_millis() as i64;
        let turn = doc! { "node": self.node, "ends": { "$add": ["$$NOW", turn_ms] } };
        // Once a majority has this, reads show all that other nodes committed before it.
        let take = doc! {
            "update": HEAD,
            "updates": [{ "q": self.free_head(), "u": [{ "$set": { "turn": turn } }] }],
            "writeConcern": { "w": "majority" },
            "maxTimeMS": turn_ms,
        };
        let started = Instant::now();
        while started.elapsed() < limits::MONGODB_TURN {
            let Ok(reply) = connection.run(take.clone()).await else { return };
            if number(&reply, "n") == Some(1) {
                return self.has_turn.store(true, Ordering::Relaxed);
            }
            sleep(Duration::from_millis(PAUSE_MS)).await;
        }
    }
}

/// MongoDB keeps the transaction of a node that was killed or paused for a minute, and with it the head. Ending
/// one is always safe: its node hears that it wrote nothing.
async fn end_idle_transactions(connection: &Connection) -> Result<()> {
    let idle = doc! {
        "appName": connection.app_name.clone(),
        "active": false,
        "transaction.timeInactiveMicros": { "$gt": limits::MONGODB_IDLE_TRANSACTION.as_micros() as i64 },
    };
    let pipeline = vec![doc! { "$currentOp": { "idleSessions": true } }, doc! { "$match": idle }];
    let found = connection.run_as_admin(doc! { "aggregate": 1, "pipeline": pipeline, "cursor": {} }).await?;
    for operation in first_batch(found)? {
        if let Some(id) = operation.get_document("lsid").ok().and_then(|session| session.get("id")) {
            tracing::warn!("ending the MongoDB transaction of a node that has stopped");
            connection.run_as_admin(doc! { "killSessions": [{ "id": id }] }).await?;
        }
    }
    Ok(())
}

/// Dropping it aborts it.
struct Transaction<'a> {
    connection: &'a Connection,
    session: ClientSession,
}

impl<'a> Transaction<'a> {
    async fn start(connection: &'a Connection) -> Result<Self> {
        let mut session = connection.database.client().start_session().await.map_err(failure)?;
        let mut durable = WriteConcern::majority();
        durable.journal = Some(true);
        let start = session
            .start_transaction()
            .read_concern(ReadConcern::snapshot())
            .write_concern(durable)
            .selection_criteria(SelectionCriteria::ReadPreference(ReadPreference::Primary));
        in_time(start).await?.map_err(failure)?;
        Ok(Self { connection, session })
    }

    async fn write(&mut self, group: &Group) -> Result<()> {
        let (mut deletes, mut updates) = (Vec::new(), Vec::new());
        for range in &group.range_deletes {
            let ids = doc! { "$gte": hex::encode(&range.start), "$lt": hex::encode(&range.end) };
            deletes
                .push((doc! { "q": { "_id": ids }, "limit": 0 }, 2 * (range.start.len() + range.end.len())));
        }
        for (key, value) in &group.writes {
            let id = doc! { "_id": hex::encode(key) };
            match value {
                None => deletes.push((doc! { "q": id, "limit": 1 }, 2 * key.len())),
                Some(value) => updates.push((
                    doc! { "q": id, "u": { "value": binary(value) }, "upsert": true },
                    2 * key.len() + value.len(),
                )),
            }
        }
        self.send("delete", deletes).await?;
        self.send("update", updates).await
    }

    /// Sends statements, each of which comes with the size of its data, in as few commands as will hold them.
    async fn send(&mut self, verb: &str, statements: Vec<(Document, usize)>) -> Result<()> {
        let (mut statements, mut command, mut bytes) = (statements.into_iter().peekable(), Vec::new(), 0);
        while let Some((statement, size)) = statements.next() {
            command.push(statement);
            bytes += size + DOCUMENT_OVERHEAD_BYTES;
            if bytes >= COMMAND_BYTES || statements.peek().is_none() {
                self.run(doc! { verb: ENTRIES, format!("{verb}s"): std::mem::take(&mut command) }).await?;
                bytes = 0;
            }
        }
        Ok(())
    }

    async fn commit(mut self) -> Result<()> {
        let unknown = |error: Error| Error::Failed(format!("the outcome of a commit is unknown: {error}"));
        match in_time(self.session.commit_transaction()).await.map_err(unknown)? {
            Ok(()) => {
                self.connection.see(self.session.operation_time());
                Ok(())
            }
            Err(error)
                if error.contains_label(TRANSIENT_TRANSACTION_ERROR)
                    && !error.contains_label(UNKNOWN_TRANSACTION_COMMIT_RESULT) =>
            {
                Err(failure(error))
            }
            Err(error) => Err(unknown(failure(error))),
        }
    }

    async fn abort(mut self) {
        _ = in_time(self.session.abort_transaction()).await;
    }
}

#[async_trait]
impl Snapshot for Transaction<'_> {
    async fn run(&mut self, command: Document) -> Result<Document> {
        let call = self.connection.database.run_command(command).session(&mut self.session);
        checked(in_time(call).await?.map_err(failure)?)
    }
}
