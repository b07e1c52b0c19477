//! A statement that has been parsed, with its parameters in place. It has not met its table yet.

use crate::api::dynamodb::tables::data::request::members::ReturnValues;
use crate::api::dynamodb::tables::expression::{Condition, Path, Update};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::output;
use crate::base::store::StoreError;

pub enum Statement {
    Select(Select),
    Edit(Edit),
}

pub struct Select {
    pub table: String,
    pub index: Option<String>,
    /// Each path, and the name that its value is given. There are none for `*`.
    pub columns: Vec<(String, Path)>,
    pub filter: Option<Condition>,
    pub order: Vec<Ordering>,
}

pub struct Ordering {
    pub attribute: String,
    pub descending: bool,
}

/// A write of one item, or the check of one that goes with a transaction's writes.
pub struct Edit {
    pub table: String,
    pub verb: Verb,
    pub filter: Option<Condition>,
    pub returning: ReturnValues,
}

pub enum Verb {
    Insert(Row),
    Update(Update),
    Delete,
    Exists,
}

impl Statement {
    pub fn table(&self) -> &str {
        match self {
            Self::Select(Select { table, .. }) | Self::Edit(Edit { table, .. }) => table,
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self, Self::Select(_))
    }
}

impl Select {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.columns.iter().map(|(_, path)| path)
    }

    /// The JSON of what is selected of an item. Unlike a projection, it does not keep the item's nesting.
    pub fn show(&self, row: &Row) -> Result<Vec<u8>, StoreError> {
        if self.columns.is_empty() {
            return Ok(row.json().into());
        }
        let item = row.item()?;
        let found =
            self.columns.iter().filter_map(|(name, path)| Some((name.clone(), path.find(item)?.clone())));
        Ok(output::json(&found.collect::<Item>()))
    }
}
