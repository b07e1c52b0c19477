//! The store on a SQLite file that no other server uses.
//!
//! A commit is validated against the write buffer, joins it, and waits for the writer thread, which syncs
//! each group once. Reads run on the caller's thread, since they take microseconds.

mod backup;
mod damage;
mod file;
mod outside;
mod pace;
mod readers;
mod source;
mod space;
mod writer;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
pub use backup::backup;
use parking_lot::{Condvar, Mutex};
use rusqlite::ErrorCode;

use self::damage::Quarantine;
use self::readers::Readers;
pub(super) use self::source::SqliteSource;
pub use self::source::{count_entries, lock};
pub use self::space::compact;
use super::buffer::{Buffer, Ticket};
use super::cache::Cache;
use super::turns::{Turn, Turns};
use super::watchers::Watchers;
use super::{Entry, Error, Result, Scan, Store, Transaction, Value, Writes};

pub struct SqliteStore {
    shared: Arc<Shared>,
    /// The file and its log.
    files: [PathBuf; 2],
    writer: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    state: Mutex<State>,
    /// Tells the writer that there is a commit, or that the store is closing.
    work: Condvar,
    readers: Readers,
    quarantine: Quarantine,
    watchers: Watchers,
    turns: Turns,
}

#[derive(Default)]
struct State {
    buffer: Buffer,
    cache: Cache,
    /// Rises when a group leaves the buffer or the cache is dropped. A read is current while this stands still.
    generation: u64,
    closing: bool,
}

impl SqliteStore {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let (connection, lock) = file::open_for_writing(path)?;
        let files = [file::companion(path, "")?, file::companion(path, "-wal")?];
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            work: Condvar::new(),
            readers: Readers::new(path),
            quarantine: Quarantine::default(),
            watchers: Watchers::default(),
            turns: Turns::default(),
        });
        let writer = writer::Writer::new(shared.clone(), connection, lock, path)?;
        let writer = std::thread::Builder::new().name("sqlite-writer".into()).spawn(|| writer.run())?;
        Ok(Self { shared, files, writer: Mutex::new(Some(writer)) })
    }

    fn stop_writer(&self) -> Option<JoinHandle<()>> {
        self.shared.state.lock().closing = true;
        self.shared.work.notify_one();
        self.writer.lock().take()
    }
}

impl Drop for SqliteStore {
    fn drop(&mut self) {
        _ = self.stop_writer().map(JoinHandle::join);
    }
}

impl Shared {
    /// The durable value. While a key is being written, only the file knows whether the sync is done.
    fn durable(&self, key: &[u8]) -> Result<Value> {
        let generation = {
            let mut state = self.state.lock();
            if !state.buffer.is_writing(key)
                && let Some(value) = state.cache.get(key)
            {
                return Ok(value.clone());
            }
            state.generation
        };
        let value = self.readers.get(key)?;
        let mut state = self.state.lock();
        if state.generation == generation && !state.buffer.is_writing(key) {
            state.cache.fill(key, &value);
        }
        Ok(value)
    }

    /// The newest value, durable or not. It may be stale by the time it is returned.
    fn newest(&self, key: Vec<u8>) -> Result<Read> {
        let state = self.state.lock();
        let (buffered, generation) =
            (state.buffer.lookup(&key).map(|v| v.map(<[u8]>::to_vec)), state.generation);
        drop(state);
        let value = buffered.map_or_else(|| self.durable(&key), Ok)?;
        Ok(Read { key, value, generation })
    }

    /// Validates the reads and buffers the writes. Returns what to wait for, if anything.
    fn submit(&self, reads: Vec<Read>, writes: Writes) -> Result<Option<Ticket>> {
        self.quarantine.admit(&writes, &self.readers)?;
        let mut guard = self.state.lock();
        let state = &mut *guard;
        for read in &reads {
            let unchanged = match state.buffer.lookup(&read.key) {
                Some(buffered) => buffered == read.value.as_deref(),
                None if read.generation == state.generation => true,
                // The key may have passed through the buffer since. With the lock held, no group that
                // touches it can reach the file.
                None => match state.cache.get(&read.key) {
                    Some(cached) => *cached == read.value,
                    None => self.readers.get(&read.key)? == read.value,
                },
            };
            if !unchanged {
                return Err(Error::Conflict);
            }
        }
        if writes.is_empty() {
            return Ok(state.buffer.ticket_for(reads.iter().map(|read| read.key.as_slice())));
        }
        if state.closing {
            return Err(Error::Failed("the store is closed".into()));
        }
        let ticket = state.buffer.add(reads.into_iter().map(|read| (read.key, read.value)), writes)?;
        drop(guard);
        self.work.notify_one();
        Ok(Some(ticket))
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        keys.iter().map(|key| self.shared.durable(key)).collect()
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>> {
        self.shared.readers.scan(&scan)
    }

    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value> {
        self.shared.watchers.watch(key, seen, || async { self.shared.durable(key) }).await
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction> {
        Box::new(SqliteTransaction { shared: self.shared.clone(), conflicts, turn: None, reads: Vec::new() })
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        self.shared.state.lock().buffer.count(deltas);
    }

    fn limit_buffer(&self, max_bytes: usize) {
        self.shared.state.lock().buffer.max_bytes = Some(max_bytes);
    }

    async fn size_bytes(&self) -> Option<u64> {
        Some(self.files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum())
    }

    /// A file keeps these when it is renamed, and its copy has others.
    async fn identity(&self) -> Result<String> {
        let file = self.files[0].metadata().map_err(|error| Error::Failed(error.to_string()))?;
        let born = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(format!("sqlite {} {}", file.ino(), born.unwrap_or_default().as_nanos()))
    }

    async fn close(&self) {
        if let Some(writer) = self.stop_writer() {
            _ = tokio::task::spawn_blocking(|| writer.join()).await;
        }
    }
}

struct Read {
    key: Vec<u8>,
    value: Value,
    generation: u64,
}

struct SqliteTransaction {
    shared: Arc<Shared>,
    conflicts: u32,
    turn: Option<Turn>,
    reads: Vec<Read>,
}

#[async_trait]
impl Transaction for SqliteTransaction {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        if self.reads.is_empty() && self.turn.is_none() {
            self.turn = self.shared.turns.take(self.conflicts).await;
        }
        let mut values = Vec::with_capacity(keys.len());
        for key in keys {
            let read = self.shared.newest(key)?;
            values.push(read.value.clone());
            self.reads.push(read);
        }
        Ok(values)
    }

    async fn commit(self: Box<Self>, writes: Writes) -> Result<()> {
        match self.submit(writes).await? {
            Some(ticket) => ticket.wait().await,
            None => Ok(()),
        }
    }

    async fn submit(self: Box<Self>, writes: Writes) -> Result<Option<Ticket>> {
        let Self { shared, turn, reads, .. } = *self;
        let only_read = writes.is_empty();
        let way = if turn.is_some() || only_read { None } else { shared.turns.give_way().await };
        let ticket = shared.submit(reads, writes)?;
        drop((way, turn));
        match ticket {
            // A transaction that only read can simply be run again, whatever became of the group.
            Some(ticket) if only_read => ticket.wait().await.map(|()| None).map_err(|_| Error::Conflict),
            ticket => Ok(ticket),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => {
                Self::Busy(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}
