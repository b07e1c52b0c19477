//! Usage counts. Those that come during a transaction ride in its commit; others are written with no sync.

use std::cell::{Cell, RefCell};

use crate::checkpoint;
use crate::database::Database;
use crate::statements::{self, Counts};

thread_local! {
    static PENDING: RefCell<Counts> = const { RefCell::new(Counts::new()) };
    /// A transaction is open, and counts wait for its end.
    pub static HELD: Cell<bool> = const { Cell::new(false) };
}

pub fn add(deltas: Vec<(Vec<u8>, i64)>) {
    PENDING.with_borrow_mut(|counts| {
        for (key, delta) in deltas {
            let count = counts.entry(key).or_default();
            *count = count.saturating_add(delta);
        }
        counts.retain(|_, count| *count != 0);
    });
    if !HELD.get() {
        write();
    }
}

/// Lends the pending counts to a commit. If that fails they stay, so that the caller can cancel them out.
pub fn ride<E>(commit: impl FnOnce(&Counts) -> Result<(), E>) -> Result<(), E> {
    PENDING.with_borrow_mut(|counts| commit(counts).map(|()| counts.clear()))
}

pub fn write() {
    let counts = PENDING.take();
    if counts.is_empty() {
        return;
    }
    let outcome = Database::shared().and_then(|database| {
        database.prepare_for_counts();
        statements::upsert(&database, Vec::new(), &counts).map(|()| checkpoint::after_write(&database, 2))
    });
    if let Err(error) = outcome {
        eprintln!("usage counts were lost: {error}");
    }
}
