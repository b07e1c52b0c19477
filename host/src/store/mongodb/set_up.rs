//! The collections and the format's version: finds them, and makes them in an empty database.

use mongodb::bson::{Bson, Document, doc};
use tailrace_schema::FORMAT_VERSION;

use super::connection::{Connection, first_batch, number};
use super::{ENTRIES, HEAD};
use crate::store::version::readable;
use crate::store::{Error, Result};

/// Sets an empty database up, upgrades an older one, and refuses any other. Several nodes may do so at once.
pub async fn prepare(connection: &Connection) -> anyhow::Result<()> {
    let majority = doc! { "w": "majority", "j": true };
    let recorded = version(connection).await?;
    let is_foreign = |collection: &Document| {
        collection
            .get_str("name")
            .is_ok_and(|name| ![ENTRIES, HEAD].contains(&name) && !name.starts_with("system."))
    };
    if recorded.is_some() || collections(connection).await?.iter().any(is_foreign) {
        readable(recorded)?;
    } else {
        for name in [ENTRIES, HEAD] {
            let created = connection.run(doc! { "create": name, "writeConcern": &majority }).await;
            if created.is_err()
                && !collections(connection).await?.iter().any(|it| it.get_str("name").ok() == Some(name))
            {
                created?;
            }
        }
    }
    // A write would wait for any transaction that a killed node has left behind.
    if recorded != Some(FORMAT_VERSION) {
        let raise =
            doc! { "q": { "_id": HEAD }, "u": { "$max": { "version": FORMAT_VERSION } }, "upsert": true };
        connection.run(doc! { "update": HEAD, "updates": [raise], "writeConcern": majority }).await?;
    }
    Ok(ensure_current(connection).await?)
}

pub async fn version(connection: &Connection) -> Result<Option<i64>> {
    let reply = connection.run(doc! { "find": HEAD, "filter": { "_id": HEAD }, "singleBatch": true }).await?;
    // Later reads wait until a majority has all that the primary has now, and so all that earlier ones acknowledged.
    connection.see(reply.get_timestamp("operationTime").ok());
    Ok(first_batch(reply)?.first().and_then(|head| number(head, "version")))
}

/// Once a newer release has upgraded the database, this fails, and so does every later call.
pub async fn ensure_current(connection: &Connection) -> Result<()> {
    let refusal = match readable(version(connection).await?) {
        Ok(FORMAT_VERSION) => return Ok(()),
        Ok(_) => "it has been replaced by an older one; restart this node".into(),
        Err(error) => error.to_string(),
    };
    Err(connection
        .refusal
        .get_or_init(|| Error::Failed(format!("the MongoDB database is refused: {refusal}")))
        .clone())
}

/// The UUID of the collection of entries, which a copy or a restored dump does not share.
pub async fn identity(connection: &Connection) -> Result<String> {
    let all = collections(connection).await?;
    let entries = all.iter().find(|collection| collection.get_str("name").ok() == Some(ENTRIES));
    match entries.and_then(|entries| entries.get_document("info").ok()?.get("uuid")) {
        Some(Bson::Binary(uuid)) => Ok(format!("mongodb {}", hex::encode(&uuid.bytes))),
        _ => Err(Error::Failed(format!("MongoDB has no collection {ENTRIES}"))),
    }
}

async fn collections(connection: &Connection) -> Result<Vec<Document>> {
    first_batch(connection.run(doc! { "listCollections": 1 }).await?)
}
