//! The key of a table or an index, and the rules that its values must meet.

use serde::{Deserialize, Serialize};

use super::keys::Place;
use crate::api::aws::{Error, choice};
use crate::api::dynamodb::tables::value::{Item, Type, Value};
use crate::catalog::changes::KeyNames;

const MAX_PARTITION_BYTES: usize = 2048;
pub const MAX_SORT_BYTES: usize = 1024;
pub const KEY_MISMATCH: &str = "The provided key element does not match the schema";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    pub name: String,
    pub kind: ScalarType,
}

choice! {
    /// The types that a key may have.
    pub enum ScalarType {
        B = "B",
        N = "N",
        S = "S",
    }
}

impl From<ScalarType> for Type {
    fn from(kind: ScalarType) -> Self {
        match kind {
            ScalarType::B => Self::B,
            ScalarType::N => Self::N,
            ScalarType::S => Self::S,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeySchema {
    pub partition: Attribute,
    pub sort: Option<Attribute>,
}

/// Why a value cannot be a key's.
#[derive(Clone, Copy)]
enum Fault {
    WrongType,
    Empty,
    TooLong,
}

impl KeySchema {
    pub fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        std::iter::once(&self.partition).chain(&self.sort)
    }

    pub fn has(&self, name: &str) -> bool {
        self.attributes().any(|attribute| attribute.name == name)
    }

    pub fn names(&self) -> KeyNames {
        KeyNames {
            partition: self.partition.name.clone(),
            sort: self.sort.as_ref().map(|sort| sort.name.clone()),
        }
    }

    /// The attributes of `item` that belong to this key.
    pub fn pick(&self, item: &Item) -> Item {
        let found = self.attributes().filter_map(|attribute| item.get_key_value(&attribute.name));
        found.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Where `item` goes, unless it lacks a usable value for part of this key.
    pub fn place(&self, item: &Item) -> Option<Place> {
        let usable = |attribute: &Attribute| {
            item.get(&attribute.name).filter(|value| self.fault(attribute, value).is_none())
        };
        let sort = match &self.sort {
            Some(attribute) => Some(usable(attribute)?),
            None => None,
        };
        Some(Place::new(usable(&self.partition)?, sort))
    }

    /// Where an item that is being put goes.
    pub fn place_of_item(&self, item: &Item) -> Result<Place, Error> {
        for attribute @ Attribute { name, kind } in self.attributes() {
            let missing = || Error::invalid_parameter(format!("Missing the key {name} in the item"));
            let value = item.get(name).ok_or_else(missing)?;
            self.check(attribute, value, || {
                let actual = value.kind();
                Error::invalid_parameter(format!(
                    "Type mismatch for key {name} expected: {kind} actual: {actual}"
                ))
            })?;
        }
        self.place(item).ok_or_else(mismatch)
    }

    /// The place that a `Key` member names.
    pub fn place_of_key(&self, key: &Item) -> Result<Place, Error> {
        if key.len() != self.attributes().count() {
            return Err(mismatch());
        }
        for attribute in self.attributes() {
            self.check(attribute, key.get(&attribute.name).ok_or_else(mismatch)?, mismatch)?;
        }
        self.place(key).ok_or_else(mismatch)
    }

    /// Checks a value for one of this key's attributes.
    pub fn check(
        &self,
        attribute: &Attribute,
        value: &Value,
        wrong_type: impl FnOnce() -> Error,
    ) -> Result<(), Error> {
        let Some(fault) = self.fault(attribute, value) else { return Ok(()) };
        Err(match fault {
            Fault::WrongType => wrong_type(),
            Fault::Empty => not_valid(format!("{} Key: {}", may_not_be_empty(attribute), attribute.name)),
            Fault::TooLong if *attribute == self.partition => Error::invalid_parameter(format!(
                "Size of hashkey has exceeded the maximum size limit of{MAX_PARTITION_BYTES} bytes"
            )),
            Fault::TooLong => Error::invalid_parameter(format!(
                "Aggregated size of all range keys has exceeded the size limit of {MAX_SORT_BYTES} bytes"
            )),
        })
    }

    /// Checks the values that a write gives to the key of the index `index`.
    ///
    /// A value that `old` has too may be from before the index. It only keeps the item out of the index.
    pub fn check_indexed(&self, index: &str, new: &Item, old: Option<&Item>) -> Result<(), Error> {
        for attribute @ Attribute { name, kind } in self.attributes() {
            let is_new = |value: &&Value| old.and_then(|old| old.get(name)) != Some(value);
            let Some(value) = new.get(name).filter(is_new) else { continue };
            let Some(fault) = self.fault(attribute, value) else { continue };
            return Err(match fault {
                Fault::WrongType => Error::invalid_parameter(format!(
                    "Type mismatch for Index Key {name} Expected: {kind} Actual: {} IndexName: {index}",
                    value.kind()
                )),
                Fault::Empty if old.is_some() => not_valid(format!(
                    "The update expression attempted to update a secondary index key to a value that is not \
                     supported. {}",
                    may_not_be_empty(attribute)
                )),
                Fault::Empty => not_valid(format!(
                    "A value specified for a secondary index key is not supported. {} IndexName: {index}, \
                     IndexKey: {name}",
                    may_not_be_empty(attribute)
                )),
                Fault::TooLong => Error::invalid_parameter(format!(
                    "Size limit exceeded for Index Key {name} Actual Size: {} bytes Max Size: {} bytes \
                     IndexName: {index}",
                    value.size_bytes(),
                    self.max_bytes(attribute)
                )),
            });
        }
        Ok(())
    }

    fn max_bytes(&self, attribute: &Attribute) -> usize {
        if *attribute == self.partition { MAX_PARTITION_BYTES } else { MAX_SORT_BYTES }
    }

    fn fault(&self, attribute: &Attribute, value: &Value) -> Option<Fault> {
        match value.size_bytes() {
            _ if value.kind() != attribute.kind.into() => Some(Fault::WrongType),
            0 => Some(Fault::Empty),
            size_bytes => (size_bytes > self.max_bytes(attribute)).then_some(Fault::TooLong),
        }
    }
}

fn mismatch() -> Error {
    Error::validation(KEY_MISMATCH)
}

fn not_valid(why: String) -> Error {
    Error::validation(format!("One or more parameter values are not valid. {why}"))
}

fn may_not_be_empty(attribute: &Attribute) -> String {
    let kind = if attribute.kind == ScalarType::B { "binary" } else { "string" };
    format!("The AttributeValue for a key attribute cannot contain an empty {kind} value.")
}
