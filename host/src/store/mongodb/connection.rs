//! Runs commands on the primary, each within a time limit, and says what their errors mean to the store.

use std::sync::OnceLock;

use anyhow::{bail, ensure};
use mongodb::bson::{Bson, Document, Timestamp, doc};
use mongodb::error::{ErrorKind, TRANSIENT_TRANSACTION_ERROR};
use mongodb::{Client, Database};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::address;
use crate::limits;
use crate::store::{Error, Result};

const INITIATE: &str = "run `mongosh --eval 'rs.initiate()'` once";
/// The codes of errors that waiting may cure: of the network, of time limits, of elections and shutdowns, of
/// snapshots that are not there yet or any more, and of a cache that is too full.
const PASSING: [i32; 22] = [
    6, 7, 24, 50, 64, 89, 91, 112, 134, 189, 239, 246, 251, 262, 388, 9001, 10107, 11600, 11601, 11602,
    13435, 13436,
];

pub struct Connection {
    pub database: Database,
    pub app_name: Option<String>,
    /// The latest durable moment that this node knows of. No read goes back before it, even on a new primary.
    seen: Mutex<Option<Timestamp>>,
    /// Set once a newer release has upgraded the database.
    pub refusal: OnceLock<Error>,
}

impl Connection {
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        let (options, name) = address::parse(url).await?;
        let (app_name, is_direct) = (options.app_name.clone(), options.direct_connection == Some(true));
        let database = Client::with_options(options).map_err(failure)?.database(&name);
        let connection = Self { database, app_name, seen: Mutex::default(), refusal: OnceLock::new() };
        let hello = match connection.run(doc! { "hello": 1 }).await {
            Err(error) if error.to_string().contains("RsGhost") => {
                bail!("its replica set has not been started; {INITIATE}")
            }
            hello => hello?,
        };
        ensure!(
            hello.get_str("msg").ok() != Some("isdbgrid"),
            "sharded clusters are not supported; give a replica set"
        );
        ensure!(
            hello.contains_key("setName"),
            "the server is not in a replica set, so it has no transactions; \
             start it with `mongod --replSet rs0`, and {INITIATE}"
        );
        // The driver would read from that member even while it is a secondary.
        let is_alone =
            hello.get_array("hosts").is_ok_and(|hosts| hosts.len() == 1 && hosts.first() == hello.get("me"));
        ensure!(
            !is_direct || is_alone,
            "`directConnection=true` would give old data after an election; take it out, and name the set's hosts"
        );
        Ok(connection)
    }

    /// Runs a command outside any transaction.
    pub async fn run(&self, command: Document) -> Result<Document> {
        self.run_on(self.database.clone(), command).await
    }

    pub async fn run_as_admin(&self, command: Document) -> Result<Document> {
        self.run_on(self.database.client().database("admin"), command).await
    }

    async fn run_on(&self, database: Database, command: Document) -> Result<Document> {
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        // Callers may leave at any time, and a command that is dropped halfway costs its connection.
        let call = tokio::spawn(async move { in_time(database.run_command(command)).await });
        checked(call.await.map_err(|error| Error::Busy(error.to_string()))??.map_err(failure)?)
    }

    pub fn seen(&self) -> Option<Timestamp> {
        *self.seen.lock()
    }

    pub fn see(&self, moment: Option<Timestamp>) {
        let mut seen = self.seen.lock();
        *seen = moment.max(*seen);
    }

    pub async fn close(&self) {
        _ = timeout(limits::MONGODB_CONNECT, self.database.client().clone().shutdown().immediate(true)).await;
    }
}

pub async fn in_time<T>(call: impl IntoFuture<Output = T>) -> Result<T> {
    timeout(limits::MONGODB_CALL, call)
        .await
        .map_err(|_| Error::Busy("MongoDB did not answer in time".into()))
}

/// The error of a call that has written nothing.
pub fn failure(error: mongodb::error::Error) -> Error {
    let may_pass = match &*error.kind {
        ErrorKind::Command(command) => PASSING.contains(&command.code),
        ErrorKind::Io(_) | ErrorKind::ServerSelection { .. } | ErrorKind::ConnectionPoolCleared { .. } => {
            true
        }
        _ => false,
    };
    let reason = format!("MongoDB: {}", error.kind);
    if may_pass || error.contains_label(TRANSIENT_TRANSACTION_ERROR) {
        Error::Busy(reason)
    } else {
        Error::Failed(reason)
    }
}

/// A command that succeeds may still report that its writes did not.
pub fn checked(reply: Document) -> Result<Document> {
    let of_a_write = reply.get_array("writeErrors").ok().and_then(|errors| errors.first());
    let Some(error) = of_a_write.or_else(|| reply.get("writeConcernError")).and_then(Bson::as_document)
    else {
        return Ok(reply);
    };
    let reason = format!("MongoDB: {}", error.get_str("errmsg").unwrap_or("a write failed"));
    let may_pass = error.get_i32("code").is_ok_and(|code| PASSING.contains(&code));
    Err(if may_pass { Error::Busy(reason) } else { Error::Failed(reason) })
}

/// The documents in the answer of a command that opens a cursor.
pub fn first_batch(mut reply: Document) -> Result<Vec<Document>> {
    let Some(Bson::Array(batch)) =
        reply.get_document_mut("cursor").ok().and_then(|it| it.remove("firstBatch"))
    else {
        return Err(Error::Failed("MongoDB's answer has no documents".into()));
    };
    Ok(batch
        .into_iter()
        .filter_map(|item| if let Bson::Document(item) = item { Some(item) } else { None })
        .collect())
}

/// A field that MongoDB may give as any type of number.
pub fn number(document: &Document, field: &str) -> Option<i64> {
    match *document.get(field)? {
        Bson::Int32(number) => Some(number.into()),
        Bson::Int64(number) => Some(number),
        Bson::Double(number) => Some(number as i64),
        _ => None,
    }
}
