//! Reads entries, a page at a time. All the pages of one read are of the same moment, and none leaves a cursor open.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use mongodb::bson::{Bson, Document, Timestamp, doc};

use super::ENTRIES;
use super::connection::{Connection, first_batch};
use crate::limits;
use crate::store::{Entry, Error, Result, Scan, Value};

/// The longest keys then fill a third of a command.
const KEYS_IN_A_COMMAND: usize = 1000;
/// Until some entries have been seen, each may be large.
const FIRST_PAGE_ENTRIES: usize = 4;
/// MongoDB ends a page at 16 MiB, so one that is smaller than this had room for any further entry.
const ROOMY_PAGE_BYTES: usize = (15 << 20) - limits::BATCH_VALUE_BYTES;
/// More than what a document takes beyond its `_id` and its value.
pub const DOCUMENT_OVERHEAD_BYTES: usize = 64;

/// Runs commands that all see the same data.
#[async_trait]
pub trait Snapshot: Send {
    async fn run(&mut self, command: Document) -> Result<Document>;
}

/// The latest data that a majority of the replica set has.
pub struct Moment<'a> {
    connection: &'a Connection,
    /// The first command fixes it.
    at: Option<Timestamp>,
}

impl<'a> Moment<'a> {
    pub fn now(connection: &'a Connection) -> Self {
        Self { connection, at: None }
    }
}

#[async_trait]
impl Snapshot for Moment<'_> {
    async fn run(&mut self, mut command: Document) -> Result<Document> {
        let concern = match (self.at, self.connection.seen()) {
            (Some(at), _) => doc! { "level": "snapshot", "atClusterTime": at },
            (None, Some(seen)) => doc! { "level": "snapshot", "afterClusterTime": seen },
            (None, None) => doc! { "level": "snapshot" },
        };
        command.insert("readConcern", concern);
        let reply = self.connection.run(command).await?;
        self.at = reply.get_document("cursor").and_then(|cursor| cursor.get_timestamp("atClusterTime")).ok();
        self.connection.see(self.at);
        Ok(reply)
    }
}

pub async fn get(snapshot: &mut dyn Snapshot, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
    let sorted = Vec::from_iter(keys.iter().collect::<BTreeSet<_>>());
    let (mut rest, mut found) = (&sorted[..], BTreeMap::new());
    while !rest.is_empty() {
        let ids: Vec<_> = rest.iter().take(KEYS_IN_A_COMMAND).map(hex::encode).collect();
        let asked = ids.len();
        let (entries, is_last) = page(snapshot, doc! { "$in": ids }, false, asked).await?;
        let answered = match entries.last() {
            Some(last) if !is_last => rest.partition_point(|key| **key <= last.key),
            _ => asked,
        };
        rest = &rest[answered..];
        found.extend(entries.into_iter().map(|entry| (entry.key, entry.value)));
    }
    Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
}

pub async fn scan(snapshot: &mut dyn Snapshot, scan: &Scan) -> Result<Vec<Entry>> {
    let (max_entries, max_bytes) = (scan.max_entries as usize, scan.max_bytes as usize);
    let (mut start, mut end) = (hex::encode(&scan.range.start), hex::encode(&scan.range.end));
    let (mut entries, mut bytes) = (Vec::<Entry>::new(), 0);
    while start < end {
        // As many as would fill the scan, if they are like those so far.
        let likely = match entries.len() {
            0 => FIRST_PAGE_ENTRIES,
            count => (max_bytes - bytes) / (bytes / count).max(1) + 1,
        };
        let limit = likely.min(max_entries - entries.len());
        let (found, is_last) =
            page(snapshot, doc! { "$gte": &start, "$lt": &end }, scan.reverse, limit).await?;
        for entry in found {
            bytes += entry.value.len();
            entries.push(entry);
            if entries.len() >= max_entries || bytes >= max_bytes {
                return Ok(entries);
            }
        }
        match entries.last().filter(|_| !is_last) {
            Some(last) if scan.reverse => end = hex::encode(&last.key),
            Some(last) => start = hex::encode(&last.key) + "00",
            None => break,
        }
    }
    Ok(entries)
}

/// The first entries whose `_id` meets a condition, and whether those are sure to be all.
async fn page(
    snapshot: &mut dyn Snapshot,
    ids: Document,
    reverse: bool,
    limit: usize,
) -> Result<(Vec<Entry>, bool)> {
    let count = i32::try_from(limit).unwrap_or(i32::MAX);
    let find = doc! {
        "find": ENTRIES,
        "filter": { "_id": ids },
        "sort": { "_id": if reverse { -1 } else { 1 } },
        "limit": count,
        "batchSize": count,
        "singleBatch": true,
    };
    let entries: Vec<_> =
        first_batch(snapshot.run(find).await?)?.into_iter().map(entry).collect::<Result<_>>()?;
    let bytes: usize =
        entries.iter().map(|it| 2 * it.key.len() + it.value.len() + DOCUMENT_OVERHEAD_BYTES).sum();
    let is_last = entries.len() < limit && bytes < ROOMY_PAGE_BYTES;
    Ok((entries, is_last))
}

fn entry(mut document: Document) -> Result<Entry> {
    let (value, id) = (document.remove("value"), document.get_str("_id").unwrap_or("?"));
    match (hex::decode(id), value) {
        (Ok(key), Some(Bson::Binary(value))) if hex::encode(&key) == id => {
            Ok(Entry { key, value: value.bytes })
        }
        _ => Err(Error::Failed(format!("the document {id:.64} in {ENTRIES} is not one of Tailrace's"))),
    }
}
