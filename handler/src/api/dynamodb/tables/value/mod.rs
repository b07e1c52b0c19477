//! Attribute values and items, and the measure of their size.

mod json;
mod number;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use json::{Input, TOO_DEEP, stored_item};
pub use number::{Number, NumberError};

/// How deep values nest. An item's own attributes are at level 1.
pub const MAX_LEVELS: usize = 32;
pub const MAX_ITEM_BYTES: usize = 400 * 1024;
const MAX_NAME_BYTES: usize = 64 * 1024 - 1;

pub const TOO_LARGE_TO_PUT: &str = "Item size has exceeded the maximum allowed size";
pub const TOO_LARGE_TO_UPDATE: &str = "Item size to update has exceeded the maximum allowed size";

pub type Item = BTreeMap<String, Value>;

/// Values that the service holds equal are equal here. The derived order is the service's for scalars.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    String(String),
    Number(Number),
    Binary(Vec<u8>),
    Bool(bool),
    Null,
    /// The set's type and its members, which are sorted, distinct and at least one.
    Set(Type, Vec<Value>),
    List(Vec<Value>),
    Map(Item),
}

/// The types, by their names on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    S,
    N,
    B,
    Bool,
    Null,
    Ss,
    Ns,
    Bs,
    L,
    M,
}

impl Type {
    pub fn name(self) -> &'static str {
        ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        use Type::*;
        [S, N, B, Bool, Null, Ss, Ns, Bs, L, M].into_iter().find(|kind| kind.name() == name)
    }

    /// Whether values of this type have an order, and so can be keys.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::S | Self::N | Self::B)
    }

    pub fn is_set(self) -> bool {
        matches!(self, Self::Ss | Self::Ns | Self::Bs)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Value {
    pub fn kind(&self) -> Type {
        match self {
            Self::String(_) => Type::S,
            Self::Number(_) => Type::N,
            Self::Binary(_) => Type::B,
            Self::Bool(_) => Type::Bool,
            Self::Null => Type::Null,
            Self::Set(kind, _) => *kind,
            Self::List(_) => Type::L,
            Self::Map(_) => Type::M,
        }
    }

    /// The bytes of a string or a binary.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The order of two strings, two numbers or two binaries.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        (self.kind() == other.kind() && self.kind().is_ordered()).then(|| self.cmp(other))
    }

    pub fn size_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Number(number) => number.size_bytes(),
            Self::Binary(bytes) => bytes.len(),
            Self::Bool(_) | Self::Null => 1,
            Self::Set(_, members) => members.iter().map(Self::size_bytes).sum(),
            Self::List(elements) => 3 + elements.len() + elements.iter().map(Self::size_bytes).sum::<usize>(),
            Self::Map(members) => 3 + members.len() + item_size_bytes(members),
        }
    }

    /// The levels that this value takes up, its own included.
    pub fn levels(&self) -> usize {
        1 + match self {
            Self::List(elements) => elements.iter().map(Self::levels).max().unwrap_or(0),
            Self::Map(members) => members.values().map(Self::levels).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// A scalar as error messages show it.
    pub fn text(&self) -> String {
        match self {
            Self::String(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Binary(bytes) => BASE64_STANDARD.encode(bytes),
            Self::Bool(flag) => flag.to_string(),
            Self::Null => "true".into(),
            Self::Set(..) | Self::List(_) | Self::Map(_) => "...".into(),
        }
    }
}

/// Checks the length of the name of an attribute, or of a member of a map.
pub fn check_name(name: &str) -> Result<(), String> {
    match name.len() > MAX_NAME_BYTES {
        true => Err(format!("Attribute name is too large, must be less than {} bytes", MAX_NAME_BYTES + 1)),
        false => Ok(()),
    }
}

pub fn item_size_bytes(item: &Item) -> usize {
    item.iter().map(|(name, value)| name.len() + value.size_bytes()).sum()
}
