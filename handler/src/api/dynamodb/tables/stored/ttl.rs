//! Time to live. An item with an expiry has a task due at that time, which the write of the item moves.

use serde::{Deserialize, Serialize};

use super::keys::{Place, Subject};
use super::row::Row;
use crate::api::dynamodb::tables::value::Value;
use crate::base::store::{StoreError, Tx};

/// An expiry after the year 9999, such as milliseconds given for seconds, gets no task.
const NEVER_MS: u64 = 253_402_300_800_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ttl {
    /// New each time that TTL is enabled, so that clearing away old tasks cannot touch new ones.
    pub id: u64,
    pub attribute: String,
}

impl Ttl {
    pub fn expiry_ms(&self, row: Option<&Row>) -> Result<Option<u64>, StoreError> {
        Ok(match row.map(Row::item).transpose()?.and_then(|item| item.get(&self.attribute)) {
            Some(Value::Number(secs)) => secs.secs_as_ms().filter(|ms| *ms < NEVER_MS),
            _ => None,
        })
    }

    /// Moves an item's task from the expiry of `old` to that of `new`.
    pub fn reschedule(
        &self,
        tx: &mut Tx,
        table: &str,
        place: &Place,
        old: Option<&Row>,
        new: Option<&Row>,
    ) -> Result<(), StoreError> {
        let subject = Subject::Expiry { ttl_id: self.id, table, place: place.as_ref() };
        let (old_ms, new_ms) = (self.expiry_ms(old)?, self.expiry_ms(new)?);
        if old_ms != new_ms {
            old_ms.inspect(|ms| subject.cancel(tx, *ms));
            new_ms.inspect(|ms| subject.schedule(tx, *ms));
        }
        Ok(())
    }
}
