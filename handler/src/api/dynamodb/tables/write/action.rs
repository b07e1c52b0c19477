//! Writes to items: deciding what one comes to, and storing that with all that depends on it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::control::description;
use crate::api::dynamodb::tables::expression::{Condition, Update};
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::{Index, Table};
use crate::api::dynamodb::tables::value::Item;
use crate::base::store::{StoreError, Tx};
use crate::catalog::changes;

/// One write that a request asks for.
pub struct Write {
    pub table: String,
    pub action: Action,
    pub condition: Option<Condition>,
    /// Whether a failed condition is answered with the item.
    pub shows_item_on_failure: bool,
}

/// Each but `Put` holds the item's key.
pub enum Action {
    Put(Row),
    Update(Item, Update),
    Delete(Item),
    Check(Item),
}

/// An item before and after a write. They may be equal.
pub struct Change<'a> {
    pub place: Place,
    pub old: Option<Row>,
    pub new: Option<Cow<'a, Row>>,
}

impl Write {
    /// The item's key, or the whole item.
    pub fn keyed(&self) -> Result<&Item, StoreError> {
        match &self.action {
            Action::Put(row) => row.item(),
            Action::Update(key, _) | Action::Delete(key) | Action::Check(key) => Ok(key),
        }
    }

    /// Checks the write against the table's schema, and says where its item is.
    pub fn place(&self, table: &Table) -> Result<Place, Error> {
        let keyed = self.keyed()?;
        if let Action::Put(_) = self.action {
            let place = table.key.place_of_item(keyed)?;
            return check_indexed(table, keyed, None).map(|()| place);
        }
        let place = table.key.place_of_key(keyed)?;
        if let Action::Update(_, update) = &self.action
            && let Some(attribute) = table.key.attributes().find(|attribute| update.touches(&attribute.name))
        {
            let name = &attribute.name;
            return Err(Error::invalid_parameter(format!(
                "Cannot update attribute {name}. This attribute is part of the key"
            )));
        }
        Ok(place)
    }

    /// Reads the item, tests the condition, and works out what the item becomes.
    pub fn decide(&self, tx: &mut Tx, table: &Table, place: Place) -> Result<Change<'_>, Error> {
        let old = Row::found(tx.get(&table.item_key(&place))?)?;
        if let Some(condition) = &self.condition {
            let item = old.as_ref().map(Row::item).transpose()?;
            if !condition.holds(item.unwrap_or(&Item::new())) {
                let error = Error::new(Class::ConditionalCheckFailed, "The conditional request failed");
                return Err(match item.filter(|_| self.shows_item_on_failure) {
                    Some(item) => error.with_member("Item", serde_json::json!(item)),
                    None => error,
                });
            }
        }
        let new = match &self.action {
            Action::Put(row) => Some(Cow::Borrowed(row)),
            Action::Delete(_) => None,
            Action::Check(_) => old.clone().map(Cow::Owned),
            Action::Update(key, update) => {
                let before = old.as_ref().map_or(Ok(key), Row::item)?;
                let after = update.apply(before).map_err(Error::validation)?;
                check_indexed(table, &after, Some(before))?;
                (old.is_some() || update.creates()).then(|| Row::storable(after)).transpose()?.map(Cow::Owned)
            }
        };
        Ok(Change { place, old, new })
    }
}

/// Finds where each write goes, and reads the items in one call. `repeated` is the error for two on one item.
pub fn locate<'a>(
    tx: &mut Tx,
    tables: &'a BTreeMap<&str, Table>,
    writes: &'a [Write],
    repeated: &str,
) -> Result<Vec<(&'a Write, &'a Table, Place)>, Error> {
    let (mut located, mut keys) = (Vec::new(), BTreeSet::new());
    for write in writes {
        let table = &tables[write.table.as_str()];
        let place = write.place(table)?;
        if !keys.insert(table.item_key(&place)) {
            return Err(Error::validation(repeated));
        }
        located.push((write, table, place));
    }
    tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    Ok(located)
}

fn check_indexed(table: &Table, new: &Item, old: Option<&Item>) -> Result<(), Error> {
    table.indexes.iter().try_for_each(|index| index.key.check_indexed(&index.name, new, old))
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
        description::count(tx, table, table.id, old, new);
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
        description::count(tx, table, index.id, old_row, new_row);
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

pub fn size_bytes(row: Option<&Row>) -> usize {
    row.map_or(0, Row::size_bytes)
}

fn replace(tx: &mut Tx, key: &[u8], row: Option<&Row>) -> usize {
    match row {
        Some(row) => tx.put(key, row.encoded().to_vec()),
        None => tx.delete(key),
    }
    key.len() + row.map_or(0, |row| row.encoded().len())
}
