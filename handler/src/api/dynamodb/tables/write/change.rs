//! Storing a change to an item, with all that depends on it.

use std::borrow::Cow;

use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::sizes;
use crate::api::dynamodb::tables::stored::table::{Index, Table};
use crate::base::store::{StoreError, Tx};
use crate::catalog::changes;

/// An item before and after a write. They may be equal.
pub struct Change<'a> {
    pub place: Place,
    pub old: Option<Row>,
    pub new: Option<Cow<'a, Row>>,
}

/// Who makes a change, which its record tells.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Client,
    Ttl,
}

impl Change<'_> {
    /// Stores the item, its index entries, its expiry and its change record, if the item changed.
    ///
    /// Returns about how many bytes that adds to the transaction.
    pub fn store(
        &self,
        tx: &mut Tx,
        table: &Table,
        by: Writer,
        consumed: &mut Consumed,
    ) -> Result<usize, StoreError> {
        let (old, new) = (self.old.as_ref(), self.new.as_deref());
        consumed.write(table, None, size_bytes(old).max(size_bytes(new)));
        let Some(either) = new.or(old).filter(|_| old.map(Row::encoded) != new.map(Row::encoded)) else {
            return Ok(0);
        };
        let mut written_bytes = replace(tx, &table.item_key(&self.place), new);
        sizes::count(tx, table, table.id, old, new);
        for index in &table.indexes {
            written_bytes += self.store_in_index(tx, table, index, consumed)?;
        }
        if let Some(ttl) = &table.ttl {
            ttl.reschedule(tx, &table.name, &self.place, old, new)?;
        }
        if let Some(stream) = table.stream() {
            let keys = Row::new(table.key.pick(either.item()?));
            let record = changes::Change {
                partition_hash: self.place.partition_hash(),
                keys: keys.image(),
                old: old.map(Row::image),
                new: new.map(Row::image),
                expired_by_ttl: by == Writer::Ttl,
            };
            changes::record(tx, stream, record)?;
            written_bytes += old.into_iter().chain(new).map(|row| row.json().len()).sum::<usize>();
        }
        Ok(written_bytes)
    }

    /// Brings the item's entry in one index up to date. Returns how many bytes that writes.
    pub fn store_in_index(
        &self,
        tx: &mut Tx,
        table: &Table,
        index: &Index,
        consumed: &mut Consumed,
    ) -> Result<usize, StoreError> {
        let entry = |row| index.entry(table, &self.place, row);
        let (mut old, new) =
            (self.old.as_ref().map_or(Ok(None), entry)?, self.new.as_deref().map_or(Ok(None), entry)?);
        if let Some(entry) = &old
            && index.backfilling
            && tx.get(&entry.key)?.is_none()
        {
            old = None;
        }
        let (old_row, new_row) =
            (old.as_ref().map(|entry| &*entry.row), new.as_ref().map(|entry| &*entry.row));
        sizes::count(tx, table, index.id, old_row, new_row);
        if let (Some(old), Some(new)) = (&old, &new)
            && old.key == new.key
        {
            if old.row.encoded() == new.row.encoded() {
                return Ok(0);
            }
            consumed.write(table, Some(index), size_bytes(old_row).max(size_bytes(new_row)));
            return Ok(replace(tx, &new.key, new_row));
        }
        let mut written_bytes = 0;
        for (entry, row) in [(&old, None), (&new, new_row)] {
            if let Some(entry) = entry {
                consumed.write(table, Some(index), entry.row.size_bytes());
                written_bytes += replace(tx, &entry.key, row);
            }
        }
        Ok(written_bytes)
    }
}

fn replace(tx: &mut Tx, key: &[u8], row: Option<&Row>) -> usize {
    match row {
        Some(row) => tx.put(key, row.encoded().to_vec()),
        None => tx.delete(key),
    }
    key.len() + row.map_or(0, |row| row.encoded().len())
}
