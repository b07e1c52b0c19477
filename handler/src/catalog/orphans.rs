//! Data whose stream or table is gone without a trace, because it was deleted while its entry was damaged.
//!
//! That entry cannot be trusted to say which data was its own. So `app::census` looks for what nothing owns.

use crate::base::due::Task;
use crate::base::keyspace::{Key, Space};
use crate::base::store::Tx;

pub const COLLECT: Task = Task(4);

/// Where the task keeps its place.
pub fn progress_key() -> Key {
    Space::Meta.key().bytes("census")
}

/// Deletes a damaged entry, and has the sweep free what it owned.
pub fn delete_owner(tx: &mut Tx, key: &[u8]) {
    tx.delete(key);
    tx.delete(progress_key());
    COLLECT.schedule(tx, tx.now_ms(), &[]);
}
