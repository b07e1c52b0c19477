//! A transaction, which holds the write lock from its first read to its end.
//!
//! An instance's very first read is the exception. It loads the schema and checks the format, for which no
//! other writer should wait. So it is made without the lock, and confirmed by the next statement under it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tailrace_spin_provider::{Error, GuestTransaction, Handle, Value, Writes};

use crate::database::Database;
use crate::{checkpoint, counts, statements};

#[derive(Default)]
pub struct Transaction {
    /// The connection on which this has taken the write lock.
    locked: RefCell<Option<Rc<Database>>>,
    /// The keys that were read without the lock, and their values.
    unconfirmed: RefCell<(Vec<Vec<u8>>, Vec<Value>)>,
    is_stale: Cell<bool>,
    has_tried_commit: Cell<bool>,
}

impl Transaction {
    fn lock(&self) -> Result<Rc<Database>, Error> {
        let mut locked = self.locked.borrow_mut();
        let database = match &*locked {
            Some(database) => database,
            None => {
                locked.insert(Database::shared().and_then(|database| database.begin().map(|()| database))?)
            }
        };
        // A statement that failed has ended the transaction, and what was read before it no longer holds.
        if !database.in_transaction() {
            return Err(database.rollback_error());
        }
        Ok(database.clone())
    }

    /// Reads under the lock, and with the same statement confirms what was read without it.
    fn get_locked(&self, mut keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        self.lock()?;
        let ((earlier_keys, earlier_values), asked) = (self.unconfirmed.take(), keys.len());
        keys.extend(earlier_keys);
        let mut values = statements::get(&keys)?;
        if values.split_off(asked) != earlier_values {
            self.is_stale.set(true);
        }
        Ok(values)
    }
}

impl GuestTransaction for Transaction {
    fn new(_conflicts: u32) -> Self {
        counts::HELD.set(true);
        Self::default()
    }

    fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>, Error> {
        if Database::is_open() || self.locked.borrow().is_some() || !self.unconfirmed.borrow().0.is_empty() {
            return self.get_locked(keys);
        }
        let values = statements::get(&keys)?;
        self.unconfirmed.replace((keys, values.clone()));
        Ok(values)
    }

    fn commit(this: Handle, writes: Writes) -> Result<(), Error> {
        let this = this.get::<Self>();
        this.has_tried_commit.set(true);
        this.get_locked(Vec::new())?;
        if this.is_stale.get() {
            return Err(Error::Conflict);
        }
        let (database, pages) = (this.lock()?, pages(&writes));
        let frees_space = !writes.range_deletes.is_empty();
        counts::ride(|counts| statements::write(&database, writes, counts).and_then(|()| database.commit()))?;
        if frees_space {
            database.shrink();
        }
        checkpoint::after_write(&database, pages);
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(database) = self.locked.take() {
            database.roll_back();
        }
        counts::HELD.set(false);
        if !self.has_tried_commit.get() {
            counts::write();
        }
    }
}

/// About how many pages the writes add to the log: one for a key's row, and one for its index or its counts.
fn pages(writes: &Writes) -> usize {
    let bytes: usize = writes.puts.iter().map(|put| put.value.len()).sum();
    2 * (writes.range_deletes.len() + writes.deletes.len() + writes.puts.len())
        + bytes / checkpoint::PAGE_BYTES
}
