//! Ids for logs, basins and tables. One counter serves all, and no id is ever used twice.

use super::keyspace::Space;
use super::store::{StoreError, Tx};

/// Takes the next id. The first is 1.
pub fn next(tx: &mut Tx) -> Result<u64, StoreError> {
    let key = Space::Meta.key().bytes("last-id");
    let id = tx.get_json::<u64>(&key)?.unwrap_or(0) + 1;
    tx.put_json(key, &id)?;
    Ok(id)
}
