//! The counts of items and bytes in a table and in each of its indexes.
//!
//! They are usage counters, so that writers do not contend for them. Like the service's, they are estimates.

use std::collections::BTreeMap;

use super::row::{Row, size_bytes};
use super::table::Table;
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, usage};

const ITEMS: &str = "items/";
const BYTES: &str = "bytes/";

/// One table's counts. Each is asked for by the id of the table itself or of an index.
#[derive(Default)]
pub struct Sizes(BTreeMap<String, i64>);

impl Sizes {
    pub fn get_durable(env: &Env, table_id: u64) -> Result<Self, StoreError> {
        Ok(Self(usage::totals(env, table_id)?.into_iter().collect()))
    }

    pub fn items(&self, id: u64) -> i64 {
        self.total(ITEMS, id)
    }

    pub fn bytes(&self, id: u64) -> i64 {
        self.total(BYTES, id)
    }

    pub fn total_bytes(&self) -> i64 {
        self.0.iter().filter(|(name, _)| name.starts_with(BYTES)).map(|(_, bytes)| bytes.max(&0)).sum()
    }

    fn total(&self, counter: &str, id: u64) -> i64 {
        self.0.get(&name(counter, id)).map_or(0, |count| *count.max(&0))
    }
}

/// Counts a change to one row of the table or index `id`.
pub fn count(tx: &mut Tx, table: &Table, id: u64, old: Option<&Row>, new: Option<&Row>) {
    let items = i64::from(new.is_some()) - i64::from(old.is_some());
    for (counter, delta) in [(ITEMS, items), (BYTES, size_bytes(new) as i64 - size_bytes(old) as i64)] {
        if delta != 0 {
            tx.usage.add_total(table.id, &name(counter, id), delta);
        }
    }
}

/// Drops the counts of an index that is deleted from a table that stays.
pub fn forget_index(tx: &mut Tx, table: &Table, index_id: u64) {
    for counter in [ITEMS, BYTES] {
        usage::forget_total(tx, table.id, &name(counter, index_id));
    }
}

fn name(counter: &str, id: u64) -> String {
    format!("{counter}{id}")
}
