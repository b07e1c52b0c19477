//! The store on Spin's SQLite, which is a local file or a remote libSQL server.
//!
//! A transaction takes the database's write lock at its first read and holds it to the end. So it never
//! meets a conflict, and waits for the lock once, where checking a read set would wait for each attempt.

#![cfg(target_arch = "wasm32")]

mod database;
mod statements;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tailrace_spin_provider::{Entry, Error, Guest, GuestTransaction, Handle, Range, Value, Writes, poll};

use crate::database::Database;

thread_local! {
    /// Counts that wait for the open transaction to end, since it shares their connection.
    static COUNTS: RefCell<Vec<(Vec<u8>, i64)>> = const { RefCell::new(Vec::new()) };
}

struct Store;

#[allow(unsafe_code, reason = "the generated bindings need it")]
mod export {
    use super::Store;
    tailrace_spin_provider::bindings::export!(Store);
}

impl Guest for Store {
    type Transaction = Transaction;

    fn get(keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        statements::get(&*Database::shared()?, &keys)
    }

    fn scan(range: Range, reverse: bool, max_entries: u32, max_bytes: u32) -> Result<Vec<Entry>, Error> {
        statements::scan(&*Database::shared()?, range, reverse, max_entries, max_bytes)
    }

    fn watch(key: Vec<u8>, seen: Value, timeout_ms: u32) -> Result<Value, Error> {
        poll::<Self>(key, seen, timeout_ms)
    }

    fn count(deltas: Vec<(Vec<u8>, i64)>) {
        COUNTS.with_borrow_mut(|counts| counts.extend(deltas));
        write_counts();
    }

    fn draining() -> bool {
        false
    }
}

fn write_counts() {
    if COUNTS.with_borrow(Vec::is_empty) {
        return;
    }
    let outcome = Database::shared().and_then(|database| {
        if database.in_transaction() {
            return Ok(());
        }
        database.prepare_for_counts();
        statements::count(&database, COUNTS.take())
    });
    if let Err(error) = outcome {
        COUNTS.take();
        eprintln!("usage counts were lost: {error}");
    }
}

struct Transaction {
    /// The connection on which this has taken the write lock.
    locked: Cell<Option<Rc<Database>>>,
}

impl Transaction {
    /// Runs `work` under the write lock.
    fn locked<T>(&self, work: impl FnOnce(&Database) -> Result<T, Error>) -> Result<T, Error> {
        let database = match self.locked.take() {
            Some(database) => database,
            None => Database::shared().and_then(|database| database.begin().map(|()| database))?,
        };
        self.locked.set(Some(database.clone()));
        // A statement that failed has ended the transaction, and what was read before it no longer holds.
        if !database.in_transaction() {
            return Err(Error::Busy("the transaction was rolled back".into()));
        }
        work(&database)
    }
}

impl GuestTransaction for Transaction {
    fn new(_conflicts: u32) -> Self {
        Self { locked: Cell::new(None) }
    }

    fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        self.locked(|database| statements::get(database, &keys))
    }

    fn commit(this: Handle, writes: Writes) -> Result<(), Error> {
        this.get::<Self>().locked(|database| {
            let frees_space = !writes.range_deletes.is_empty();
            statements::write(database, writes)?;
            database.commit()?;
            if frees_space {
                database.shrink();
            }
            Ok(())
        })
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(database) = self.locked.take() {
            database.roll_back();
            write_counts();
        }
    }
}
