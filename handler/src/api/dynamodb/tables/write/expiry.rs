//! Removing the items whose time to live has run out.

use super::change::{Change, Writer};
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::base::due::Progress;
use crate::base::store::{StoreError, Tx};

/// An expiry this far in the past, five years, is taken for a mistake, and the item stays.
const MAX_OVERDUE_MS: u64 = 1826 * 24 * 60 * 60 * 1000;

/// The task that removes an item if it has expired.
pub fn expire(tx: &mut Tx, ttl_id: u64, table: &str, place: &[u8]) -> Result<Progress, StoreError> {
    let Some(table) = Table::find(tx, table)? else { return Ok(Progress::Done) };
    let Some(ttl) = table.ttl.as_ref().filter(|ttl| ttl.id == ttl_id) else { return Ok(Progress::Done) };
    let place = Place::stored(place);
    let old = Row::found(tx.get(&table.item_key(&place))?)?;
    match ttl.expiry_ms(old.as_ref())?.map(|expiry_ms| tx.now_ms().checked_sub(expiry_ms)) {
        Some(Some(0..MAX_OVERDUE_MS)) => {
            Change { place, old, new: None }.store(tx, &table, Writer::Ttl, &mut Consumed::default())?;
            Ok(Progress::Done)
        }
        // The clock has stepped back since the task was found due, or its time is damaged.
        Some(None) => ttl.reschedule(tx, &table.name, &place, None, old.as_ref()).map(|()| Progress::Done),
        _ => Ok(Progress::Done),
    }
}
