//! The key of a table or an index, and the rules that its values must meet.

use serde::{Deserialize, Serialize};

use super::keys::Place;
use crate::api::aws::{Error, choice};
use crate::api::dynamodb::tables::value::{Item, Type, Value};
use crate::catalog::changes::KeyNames;

/// How many attributes a global index may partition by, and how many it may sort by.
pub const MAX_PART_ATTRIBUTES: usize = 4;
/// Of all the attributes that a key partitions by, and of all that it sorts by.
const MAX_PARTITION_BYTES: usize = 2048;
pub const MAX_SORT_BYTES: usize = 1024;
pub const KEY_MISMATCH: &str = "The provided key element does not match the schema";
const EMPTY_KEY: &str = "One or more parameter values are not valid.";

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

/// Only a global index has more than one attribute in either part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct KeySchema {
    partition: Vec<Attribute>,
    sort: Vec<Attribute>,
}

/// A key of several attributes has no `partition`, so a release that would misplace its entries cannot read it.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<Attribute>,
    sort: Option<Attribute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<[Vec<Attribute>; 2]>,
}

impl From<KeySchema> for Stored {
    fn from(mut key: KeySchema) -> Self {
        if key.is_composite() {
            Self { parts: Some([key.partition, key.sort]), ..Self::default() }
        } else {
            Self { partition: key.partition.pop(), sort: key.sort.pop(), parts: None }
        }
    }
}

impl TryFrom<Stored> for KeySchema {
    type Error = &'static str;

    fn try_from(Stored { partition, sort, parts }: Stored) -> Result<Self, Self::Error> {
        let [partition, sort] = parts.unwrap_or_else(|| [Vec::from_iter(partition), Vec::from_iter(sort)]);
        Self::new(partition, sort).ok_or("a key has too few or too many attributes")
    }
}

/// Why a value cannot be a key's.
#[derive(Clone, Copy)]
enum Fault {
    WrongType,
    Empty,
    TooLong,
}

impl KeySchema {
    /// `None` without a partition attribute, or with too many in either part.
    pub fn new(partition: Vec<Attribute>, sort: Vec<Attribute>) -> Option<Self> {
        let fits = !partition.is_empty() && partition.len().max(sort.len()) <= MAX_PART_ATTRIBUTES;
        fits.then_some(Self { partition, sort })
    }

    /// Never empty.
    pub fn partition(&self) -> &[Attribute] {
        &self.partition
    }

    pub fn sort(&self) -> &[Attribute] {
        &self.sort
    }

    pub fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.partition.iter().chain(&self.sort)
    }

    /// Whether either part has several attributes.
    pub fn is_composite(&self) -> bool {
        self.partition.len().max(self.sort.len()) > 1
    }

    pub fn has(&self, name: &str) -> bool {
        self.attributes().any(|attribute| attribute.name == name)
    }

    /// Of a table's own key.
    pub fn names(&self) -> KeyNames {
        KeyNames {
            partition: self.partition[0].name.clone(),
            sort: self.sort.first().map(|sort| sort.name.clone()),
        }
    }

    /// The attributes of `item` that belong to this key.
    pub fn pick(&self, item: &Item) -> Item {
        let found = self.attributes().filter_map(|attribute| item.get_key_value(&attribute.name));
        found.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Where `item` goes, unless it lacks a usable value for part of this key.
    pub fn place(&self, item: &Item) -> Option<Place> {
        let usable = |part: &[Attribute], max_bytes| {
            let value = |attribute: &Attribute| {
                item.get(&attribute.name).filter(|value| self.fault(attribute, value).is_none())
            };
            let values: Vec<&Value> = part.iter().map(value).collect::<Option<_>>()?;
            (size_bytes(part, item) <= max_bytes).then_some(values)
        };
        Some(Place::new(&usable(&self.partition, MAX_PARTITION_BYTES)?, &usable(&self.sort, MAX_SORT_BYTES)?))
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
            Fault::TooLong if self.partition.contains(attribute) => Error::invalid_parameter(format!(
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
                Fault::TooLong => too_long(index, name, value.size_bytes(), self.max_bytes(attribute)),
            });
        }
        for (part, max_bytes) in [(&self.partition, MAX_PARTITION_BYTES), (&self.sort, MAX_SORT_BYTES)] {
            let is_new =
                |Attribute { name, .. }: &Attribute| old.is_none_or(|old| old.get(name) != new.get(name));
            if size_bytes(part, new) > max_bytes && part.iter().any(is_new) {
                let names: Vec<&str> = part.iter().map(|attribute| attribute.name.as_str()).collect();
                return Err(too_long(index, &names.join(", "), size_bytes(part, new), max_bytes));
            }
        }
        Ok(())
    }

    fn max_bytes(&self, attribute: &Attribute) -> usize {
        if self.partition.contains(attribute) { MAX_PARTITION_BYTES } else { MAX_SORT_BYTES }
    }

    fn fault(&self, attribute: &Attribute, value: &Value) -> Option<Fault> {
        match value.size_bytes() {
            _ if value.kind() != attribute.kind.into() => Some(Fault::WrongType),
            0 => Some(Fault::Empty),
            size_bytes => (size_bytes > self.max_bytes(attribute)).then_some(Fault::TooLong),
        }
    }
}

fn size_bytes(part: &[Attribute], item: &Item) -> usize {
    part.iter().filter_map(|attribute| item.get(&attribute.name)).map(Value::size_bytes).sum()
}

fn too_long(index: &str, name: &str, size_bytes: usize, max_bytes: usize) -> Error {
    Error::invalid_parameter(format!(
        "Size limit exceeded for Index Key {name} Actual Size: {size_bytes} bytes Max Size: {max_bytes} bytes \
         IndexName: {index}"
    ))
}

fn mismatch() -> Error {
    Error::validation(KEY_MISMATCH)
}

/// Whether this is the error for a key value that is empty, which no transaction gives as an action's reason.
pub fn is_about_empty_key(error: &Error) -> bool {
    error.message().starts_with(EMPTY_KEY)
}

fn not_valid(why: String) -> Error {
    Error::validation(format!("{EMPTY_KEY} {why}"))
}

fn may_not_be_empty(attribute: &Attribute) -> String {
    let kind = if attribute.kind == ScalarType::B { "binary" } else { "string" };
    format!("The AttributeValue for a key attribute cannot contain an empty {kind} value.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_of_a_key_is_fixed() {
        let (a, b) = (r#"{"name":"a","kind":"S"}"#, r#"{"name":"b","kind":"N"}"#);
        for (json, sizes) in [
            (format!(r#"{{"partition":{a},"sort":null}}"#), [1, 0]),
            (format!(r#"{{"partition":{a},"sort":{b}}}"#), [1, 1]),
            (format!(r#"{{"sort":null,"parts":[[{a},{b}],[]]}}"#), [2, 0]),
        ] {
            let key: KeySchema = serde_json::from_str(&json).unwrap();
            assert_eq!([key.partition().len(), key.sort().len()], sizes);
            assert_eq!(serde_json::to_string(&key).unwrap(), json);
        }
        assert!(serde_json::from_str::<KeySchema>(r#"{"sort":null}"#).is_err());
    }
}
