//! Ids for logs, basins and tables. One counter serves all, and no id is ever used twice.

use crate::due::Task;
use crate::keyspace::Space;
use crate::store::{StoreError, Tx};

/// Takes the next id. The first is 1.
pub fn next(tx: &mut Tx) -> Result<u64, StoreError> {
    let key = Space::Meta.key().bytes("last-id");
    let id = tx.get_json::<u64>(&key)?.unwrap_or(0) + 1;
    tx.put_json(key, &id)?;
    if id == 1 {
        // The first id marks a new database, which is when the one recurring task must be started.
        Task::PruneUsage.schedule(tx, crate::usage::next_prune_ms(tx.now_ms()), &[]);
    }
    Ok(id)
}
