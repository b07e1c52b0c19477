//! Reads of the file, each on a connection of its own. They see a commit only once it is synced.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};

use crate::store::{Entry, Result, Scan, Value};

const GET: &str = "SELECT value FROM tailrace_entries WHERE key = ?";
const SCAN: &str = "SELECT key, value FROM tailrace_entries WHERE key >= ? AND key < ? ORDER BY key";
const SCAN_BACK: &str =
    "SELECT key, value FROM tailrace_entries WHERE key >= ? AND key < ? ORDER BY key DESC";

pub fn get(connection: &Connection, key: &[u8]) -> rusqlite::Result<Value> {
    connection.prepare_cached(GET)?.query_row([key], |row| column_bytes(row, 0)).optional()
}

/// Damage can change a column's type. That must not fail a whole scan: the handler's checksum decides.
fn column_bytes(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default().to_vec())
}

/// A read never waits while it holds a connection, so there are no more of them than threads.
pub struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), idle: Mutex::default() }
    }

    pub fn get(&self, key: &[u8]) -> Result<Value> {
        self.read(|connection| get(connection, key))
    }

    pub fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached(if scan.reverse { SCAN_BACK } else { SCAN })?;
            let mut rows = statement.query([&scan.range.start, &scan.range.end])?;
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while entries.len() < scan.max_entries as usize && bytes < scan.max_bytes as usize {
                let Some(row) = rows.next()? else { break };
                let entry = Entry { key: column_bytes(row, 0)?, value: column_bytes(row, 1)? };
                bytes += entry.value.len();
                entries.push(entry);
            }
            Ok(entries)
        })
    }

    /// Closes the connections, so that the writer's is the last and folds the log into the file.
    pub fn close(&self) {
        self.idle.lock().clear();
    }

    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let connect = || super::file::connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let connection = idle.map_or_else(connect, Ok)?;
        let result = read(&connection)?;
        self.idle.lock().push(connection);
        Ok(result)
    }
}
