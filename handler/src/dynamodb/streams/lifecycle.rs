//! The life of a table's stream: created with all its shards, closed at once, and dropped a day later.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::iterator::Secret;
use super::shard::Shard;
use super::{RETENTION_SECS, ViewType, arn, keys};
use crate::due::{Progress, Task};
use crate::log::{LogId, Writer};
use crate::store::{StoreError, Tx};
use crate::{Env, usage};

/// What a table keeps of its stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamRef {
    pub(super) created_at_ms: u64,
    pub view_type: ViewType,
    pub(super) logs: Vec<LogId>,
}

impl StreamRef {
    pub fn label(&self) -> String {
        arn::label(self.created_at_ms)
    }

    pub fn arn(&self, region: &str, table: &str) -> String {
        arn::format(region, table, self.created_at_ms)
    }

    pub(super) fn shards(&self) -> impl Iterator<Item = Shard> {
        self.logs.iter().map(|&log| Shard { log, created_at_ms: self.created_at_ms })
    }

    pub(super) fn shard_for(&self, partition_hash: u64) -> Option<Shard> {
        self.shards().nth(partition_hash.checked_rem(self.logs.len() as u64)? as usize)
    }

    /// The names of its shards as S2 streams.
    fn feed_names(&self, table: &str) -> Vec<String> {
        match self.logs.len() {
            1 => vec![table.into()],
            count => (0..count).map(|index| format!("{table}/{index}")).collect(),
        }
    }
}

/// All that describes a stream. It outlives the table.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredStream {
    pub table: String,
    pub key_schema: Value,
    pub stream: StreamRef,
    pub closed_at_ms: Option<u64>,
}

impl StoredStream {
    /// When it disappears, whether or not the sweep has come.
    pub fn gone_at_ms(&self) -> u64 {
        self.closed_at_ms.map_or(u64::MAX, |closed_at_ms| closed_at_ms.saturating_add(RETENTION_SECS * 1000))
    }
}

/// Starts a stream for a table that has no open one. `key_schema` is the table's `KeySchema` member.
pub fn create(
    env: &Env,
    tx: &mut Tx,
    table: &str,
    key_schema: &Value,
    view_type: ViewType,
) -> Result<StreamRef, StoreError> {
    // The creation time is the label, which must rise even within a millisecond or when the clock steps back.
    let previous_ms: Option<u64> = tx.get_json(&keys::newest(table))?;
    let created_at_ms = tx.now_ms().max(previous_ms.map_or(0, |ms| ms.saturating_add(1)));
    tx.put_json(keys::newest(table), &created_at_ms)?;

    // Made here, the secret spares readers a write.
    Secret::ensure(tx)?;
    let mut stream = StreamRef { created_at_ms, view_type, logs: Vec::new() };
    for _ in 0..env.settings.stream_shards {
        let writer = Writer::create(tx, usage::SERVER)?;
        stream.logs.push(writer.id());
        writer.save(tx)?;
    }
    for (name, shard) in stream.feed_names(table).iter().zip(stream.shards()) {
        tx.put_json(keys::feed(name), &shard)?;
    }
    let stored =
        StoredStream { table: table.into(), key_schema: key_schema.clone(), stream, closed_at_ms: None };
    tx.put_json(keys::stream(table, created_at_ms), &stored)?;
    Ok(stored.stream)
}

/// Closes a stream and all its shards. A closed one is left as it is.
pub fn close(tx: &mut Tx, table: &str, stream: &StreamRef) -> Result<(), StoreError> {
    let key = keys::stream(table, stream.created_at_ms);
    let stored: Option<StoredStream> = tx.get_json(&key)?;
    let Some(mut stored) = stored.filter(|stored| stored.closed_at_ms.is_none()) else { return Ok(()) };
    for &log in &stream.logs {
        if let Some(mut writer) = Writer::open(tx, log)? {
            writer.close();
            writer.save(tx)?;
        }
    }
    for name in stream.feed_names(table) {
        tx.delete(keys::feed(&name));
    }
    stored.closed_at_ms = Some(tx.now_ms());
    Task::DropChangeStream.schedule(tx, stored.gone_at_ms(), &key);
    tx.put_json(key, &stored)
}

/// The task that deletes a closed stream. Its subject is the stream's key.
pub fn drop_closed(_env: &Env, tx: &mut Tx, key: &[u8]) -> Result<Progress, StoreError> {
    let Some(StoredStream { table, stream, .. }) = tx.get_json(key)? else { return Ok(Progress::Done) };
    for &log in &stream.logs {
        if let Some(writer) = Writer::open(tx, log)? {
            writer.delete(tx);
        }
    }
    if tx.get_json(&keys::newest(&table))? == Some(stream.created_at_ms) {
        tx.delete(keys::newest(&table));
    }
    tx.delete(key);
    Ok(Progress::Done)
}
