//! The store on a MongoDB replica set, which any number of nodes share.
//!
//! An entry is a document whose `_id` is its key in hexadecimal, since MongoDB orders binary data by length first.
//! One more document, the head, has the format's version. Every commit writes to it, which puts them in one order.

mod address;
mod changes;
mod commit;
mod connection;
mod reads;
mod set_up;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use mongodb::bson::doc;

use self::commit::Committer;
use self::connection::{Connection, number};
use super::grouped::{Database, GroupedStore, Node, Stale};
use super::pending::Batch;
use super::read_only::Source;
use super::{Entry, Result, Scan, Store, Value};

const CANNOT_OPEN: &str = "cannot open the MongoDB database";
const ENTRIES: &str = "tailrace_entries";
/// The name of the head's collection, and its `_id` there.
const HEAD: &str = "tailrace_head";

struct Mongo {
    connection: Connection,
    committer: Committer,
}

/// Connects, and sets the database up if it is empty or older.
pub async fn open(url: &str) -> anyhow::Result<Arc<dyn Store>> {
    let open = async {
        let connection = Connection::open(url).await?;
        set_up::prepare(&connection).await?;
        anyhow::Ok(connection)
    };
    let connection = open.await.context(CANNOT_OPEN)?;
    let committer = Committer::new(RandomState::new().hash_one(()).cast_signed());
    Ok(GroupedStore::start(Mongo { connection, committer }))
}

/// Opens an existing database for reading. This sets nothing up.
pub(super) async fn source(url: &str) -> anyhow::Result<Arc<dyn Source>> {
    let open = async {
        let connection = Connection::open(url).await?;
        super::version::readable(set_up::version(&connection).await?)?;
        anyhow::Ok(connection)
    };
    Ok(Arc::new(open.await.context(CANNOT_OPEN)?))
}

#[async_trait]
impl Database for Mongo {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        self.connection.get(keys).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.connection.scan(scan).await
    }

    async fn commit(&self, batch: &Batch, keeps_turn: bool) -> Result<Stale> {
        self.committer.commit(&self.connection, batch, keeps_turn).await
    }

    async fn take_turn(&self) {
        self.committer.take_turn(&self.connection).await;
    }

    async fn attend(&self, node: &Node) {
        changes::listen(&self.connection, self.committer.node, node).await;
    }

    async fn identity(&self) -> Result<String> {
        set_up::identity(&self.connection).await
    }

    async fn size_bytes(&self) -> Option<u64> {
        let statistics = self.connection.run(doc! { "dbStats": 1 }).await.ok()?;
        number(&statistics, "totalSize").map(i64::unsigned_abs)
    }

    async fn close(&self) {
        self.connection.close().await;
    }
}

#[async_trait]
impl Source for Connection {
    async fn get(&self, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        reads::get(&mut reads::Moment::now(self), keys).await
    }

    async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        reads::scan(&mut reads::Moment::now(self), scan).await
    }

    /// After a crash of MongoDB this is an estimate.
    async fn count_entries(&self) -> anyhow::Result<u64> {
        Ok(number(&self.run(doc! { "count": ENTRIES }).await?, "n").map_or(0, i64::unsigned_abs))
    }

    /// MongoDB's own check, `validate`, would lock the servers out.
    async fn check_structure(&self) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }
}
