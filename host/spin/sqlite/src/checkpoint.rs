//! Moves the write-ahead log of a local file into the database, and never beside a writer.
//!
//! Before 3.51.3, SQLite can lose commits if a writer restarts the log while a checkpoint is starting. Its
//! automatic checkpoints hold no writer back, and the stricter modes go on without the write lock if they
//! cannot get it. So one connection holds that lock here while a second does the work.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use spin_sdk::sqlite::Value::Integer;
use tailrace_spin_provider::Error;

use crate::database::Database;

pub const PAGE_BYTES: usize = 4096;
/// The pages that are written between two checkpoints, on average.
const LOG_PAGES: u64 = 1000;
/// A reader holds a checkpoint back, but only for one statement.
const TRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(1);

/// Follows a write of about this many pages. SQLite does not tell how long the log is, and instances share
/// no count, so each page has the same small chance of bringing a checkpoint.
pub fn after_write(database: &Database, pages: usize) {
    if RandomState::new().hash_one(()) % LOG_PAGES < pages as u64 {
        run(database);
    }
}

/// A failure loses nothing: the log stays for the next checkpoint.
pub fn run(database: &Database) {
    if !database.enter_wal_mode() {
        return;
    }
    if let Err(error) = database.begin().and_then(|()| copy_log()) {
        eprintln!("a checkpoint failed: {error}");
    }
    database.roll_back();
}

fn copy_log() -> Result<(), Error> {
    let second = Database::open()?;
    for _ in 0..TRIES {
        match second.execute("PRAGMA wal_checkpoint(PASSIVE)", &[])?.first().map(Vec::as_slice) {
            Some([Integer(0), Integer(logged), Integer(copied)]) if logged == copied => break,
            _ => std::thread::sleep(PAUSE),
        }
    }
    Ok(())
}
