//! The store on Spin's SQLite, which is a local file or a remote libSQL server.
//!
//! A transaction takes the database's write lock and holds it to the end. So it waits for the lock once,
//! where checking a read set would wait for each attempt.

#![cfg(target_arch = "wasm32")]

mod checkpoint;
mod counts;
mod database;
mod statements;
mod transaction;

use tailrace_spin_provider::{Entry, Error, Guest, Range, Value, poll};

use crate::database::Database;
use crate::transaction::Transaction;

struct Store;

#[allow(unsafe_code, reason = "the generated bindings need it")]
mod export {
    use super::Store;
    tailrace_spin_provider::bindings::export!(Store);
}

impl Guest for Store {
    type Transaction = Transaction;

    fn get(keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        statements::get(&keys)
    }

    fn scan(range: Range, reverse: bool, max_entries: u32, max_bytes: u32) -> Result<Vec<Entry>, Error> {
        statements::scan(range, reverse, max_entries, max_bytes)
    }

    fn watch(key: Vec<u8>, seen: Value, timeout_ms: u32) -> Result<Value, Error> {
        poll::<Self>(key, seen, timeout_ms)
    }

    fn count(deltas: Vec<(Vec<u8>, i64)>) {
        if !deltas.is_empty() {
            counts::add(deltas);
        } else if Database::is_open()
            && let Ok(database) = Database::shared()
            && !database.in_transaction()
        {
            // This is the last call of an instance that has kept the database open for others.
            checkpoint::run(&database);
        }
    }

    fn draining() -> bool {
        false
    }
}
