//! What is stored about a table. Every write reads it, so that none can miss a new index or stream.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::echoed::{Insights, Recovery, TableClass};
use super::key_schema::{Attribute, KeySchema};
use super::keys::{self, Place};
use super::row::Row;
use super::throughput::Throughput;
use super::ttl::Ttl;
use crate::api::aws::{Class, Error, scope};
use crate::base::Env;
use crate::base::caller::Access;
use crate::base::keyspace::Key;
use crate::base::store::{StoreError, Tx};
use crate::catalog::changes::StreamRef;

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    pub id: u64,
    pub name: String,
    pub created_at_ms: u64,
    /// The attributes of its key and of its indexes' keys, in the order that they were defined.
    pub attributes: Vec<Attribute>,
    pub key: KeySchema,
    pub indexes: Vec<Index>,
    /// The newest stream, which descriptions name even once it is closed.
    pub latest_stream: Option<StreamRef>,
    pub stream_enabled: bool,
    pub ttl: Option<Ttl>,
    pub deletion_protection: bool,
    /// Whether it is billed by the request.
    pub on_demand: bool,
    /// When it last came to be billed so, if ever.
    pub on_demand_at_ms: Option<u64>,
    pub capacity: Throughput,
    pub class: Option<TableClass>,
    /// The id, alias or ARN of the key that `SSESpecification` named. Nothing is encrypted with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kms_key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insights: Option<Insights>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub id: u64,
    pub name: String,
    pub local: bool,
    pub key: KeySchema,
    pub projected: Projected,
    /// Writes keep it up to date already, but older items may still be missing from it.
    pub backfilling: bool,
    pub capacity: Throughput,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insights: Option<Insights>,
}

/// What an index shows of an item, besides the keys.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Projected {
    All,
    KeysOnly,
    Include(Vec<String>),
}

/// An item's entry in an index.
pub struct Entry<'a> {
    pub key: Key,
    pub row: Cow<'a, Row>,
}

/// How operations on items say that a table does not exist.
fn not_found() -> Error {
    Error::new(Class::ResourceNotFound, "Requested resource not found")
}

impl Table {
    /// The durable table, for reading its items.
    pub fn get_durable(env: &Env, name: &str) -> Result<Self, Error> {
        scope::require(env, name, Access::Read)?;
        env.get_json(&keys::table(name))?.ok_or_else(not_found)
    }

    /// The table, for changing its items.
    pub fn get(tx: &mut Tx, name: &str) -> Result<Self, Error> {
        Self::look_up(tx, name)?.ok_or_else(not_found)
    }

    /// Each of the named tables, for changing their items.
    pub fn get_all<'a>(
        tx: &mut Tx,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<BTreeMap<&'a str, Self>, Error> {
        let named: BTreeMap<&str, Key> = names.map(|name| (name, keys::table(name))).collect();
        tx.prefetch(&named.values().map(|key| &**key).collect::<Vec<_>>())?;
        named.into_keys().map(|name| Ok((name, Self::get(tx, name)?))).collect()
    }

    /// The table, for an operation on the table itself, whose error names it.
    pub fn get_to_manage(tx: &mut Tx, name: &str) -> Result<Self, Error> {
        Self::look_up(tx, name)?.ok_or_else(|| {
            Error::new(
                Class::ResourceNotFound,
                format!("Requested resource not found: Table: {name} not found"),
            )
        })
    }

    /// The table that a caller names, if the caller may know of it.
    pub fn look_up(tx: &mut Tx, name: &str) -> Result<Option<Self>, Error> {
        scope::require(tx.env(), name, Access::Read)?;
        Ok(Self::find(tx, name)?)
    }

    /// For the server's own work: it checks no caller's scope.
    pub fn find(tx: &mut Tx, name: &str) -> Result<Option<Self>, StoreError> {
        tx.get_json(&keys::table(name))
    }

    pub fn save(&self, tx: &mut Tx) -> Result<(), StoreError> {
        tx.put_json(keys::table(&self.name), self)
    }

    pub fn stream(&self) -> Option<&StreamRef> {
        self.latest_stream.as_ref().filter(|_| self.stream_enabled)
    }

    pub fn item_key(&self, place: &Place) -> Key {
        keys::rows(self.id).bytes(place)
    }

    /// Whether the attribute is part of the table's key or of an index's.
    pub fn is_keyed_by(&self, name: &str) -> bool {
        self.key.has(name) || self.indexes.iter().any(|index| index.key.has(name))
    }
}

impl Index {
    pub fn projects(&self, table: &Table, name: &str) -> bool {
        let is_listed = match &self.projected {
            Projected::All => true,
            Projected::KeysOnly => false,
            Projected::Include(names) => names.iter().any(|included| included == name),
        };
        is_listed || self.key.has(name) || table.key.has(name)
    }

    /// What the index shows of an item.
    pub fn project<'a>(&self, table: &Table, row: &'a Row) -> Result<Cow<'a, Row>, StoreError> {
        if self.projected == Projected::All {
            return Ok(Cow::Borrowed(row));
        }
        let shown = row.item()?.iter().filter(|(name, _)| self.projects(table, name));
        Ok(Cow::Owned(Row::new(shown.map(|(name, value)| (name.clone(), value.clone())).collect())))
    }

    /// The entry for the item at `place` in the table, if the item has this index's key.
    pub fn entry<'a>(
        &self,
        table: &Table,
        place: &Place,
        row: &'a Row,
    ) -> Result<Option<Entry<'a>>, StoreError> {
        let Some(own_place) = self.key.place(row.item()?) else { return Ok(None) };
        // A query of a local index may ask for any attribute. With the whole item here, it needs one scan.
        let row = if self.local { Cow::Borrowed(row) } else { self.project(table, row)? };
        Ok(Some(Entry { key: keys::rows(self.id).bytes(own_place).bytes(place), row }))
    }
}
