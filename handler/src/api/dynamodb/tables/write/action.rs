//! A write that a client asks for, and what it comes to for the item as it stands.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::change::Change;
use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::expression::{Condition, Update};
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::{Item, MAX_ITEM_BYTES, TOO_LARGE_TO_PUT, TOO_LARGE_TO_UPDATE};
use crate::base::store::{StoreError, Tx};

/// One write that a request asks for.
pub struct Write {
    pub table: String,
    pub action: Action,
    pub condition: Option<Condition>,
    /// Whether a failed condition is answered with the item.
    pub shows_item_on_failure: bool,
}

/// Each but `Put` and `Insert` holds the item's key.
pub enum Action {
    Put(Row),
    /// A put that fails if the item exists.
    Insert(Row),
    Update(Item, Update),
    Delete(Item),
    Check(Item),
}

impl Write {
    /// The item's key, or the whole item.
    pub fn keyed(&self) -> Result<&Item, StoreError> {
        match &self.action {
            Action::Put(row) | Action::Insert(row) => row.item(),
            Action::Update(key, _) | Action::Delete(key) | Action::Check(key) => Ok(key),
        }
    }

    /// Checks the write against the table's schema, and says where its item is.
    pub fn place(&self, table: &Table) -> Result<Place, Error> {
        let keyed = self.keyed()?;
        if let Action::Put(_) | Action::Insert(_) = self.action {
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
            Action::Insert(_) if old.is_some() => {
                return Err(Error::new(Class::DuplicateItem, "Duplicate primary key exists in table"));
            }
            Action::Put(row) | Action::Insert(row) => {
                check_size(table, row, TOO_LARGE_TO_PUT)?;
                Some(Cow::Borrowed(row))
            }
            Action::Delete(_) => None,
            Action::Check(_) => old.clone().map(Cow::Owned),
            Action::Update(_, update) if old.is_none() && !update.creates() => None,
            Action::Update(key, update) => {
                let before = old.as_ref().map_or(Ok(key), Row::item)?;
                let after = update.apply(before).map_err(Error::validation)?;
                check_indexed(table, &after, Some(before))?;
                let row = Row::storable(after)?;
                check_size(table, &row, TOO_LARGE_TO_UPDATE)?;
                Some(Cow::Owned(row))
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

/// An item shares its size limit with what the table's local indexes show of it.
fn check_size(table: &Table, row: &Row, too_large: &str) -> Result<(), Error> {
    let locals = || table.indexes.iter().filter(|index| index.local);
    let mut size_bytes = row.size_bytes();
    if size_bytes * (1 + locals().count()) > MAX_ITEM_BYTES {
        for index in locals() {
            if index.key.place(row.item()?).is_some() {
                size_bytes += index.project(table, row)?.size_bytes();
            }
        }
    }
    if size_bytes > MAX_ITEM_BYTES { Err(Error::validation(too_large)) } else { Ok(()) }
}
