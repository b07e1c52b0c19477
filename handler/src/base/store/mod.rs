//! The store as the handler sees it. `wit/store.wit` states what each call promises.
//!
//! A `Store` holds values with their checksums. `Tx` adds and checks those, and so do the reads in `checked`.

mod archive;
mod checked;
pub(crate) mod checksum;
#[cfg(not(target_arch = "wasm32"))]
mod memory;
mod tx;

pub use archive::{Archive, Source};
pub(crate) use checked::{Damage, Damaged, Found, Intact};
#[cfg(not(target_arch = "wasm32"))]
pub use memory::MemoryStore;
use serde::de::DeserializeOwned;
pub use tx::Tx;

pub type Value = Option<Vec<u8>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written. `Env::transact` retries this and never returns it.
    #[error("the transaction met a conflict")]
    Conflict,
    /// Nothing was written, and waiting may help.
    #[error("the store is busy: {0}")]
    Busy(String),
    /// A commit that fails so may have been applied.
    #[error("the store failed: {0}")]
    Failed(String),
}

/// What the message of a failure starts with, if the data is at fault and not the store.
const DAMAGE: &str = "data is damaged: ";

impl StoreError {
    #[cold]
    #[inline(never)]
    pub fn corrupt(what: &str) -> Self {
        Self::damage(&format!("a stored {what} cannot be decoded"))
    }

    pub(crate) fn damage(detail: &str) -> Self {
        Self::Failed([DAMAGE, detail].concat())
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Failed(message) if message.starts_with(DAMAGE))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// The keys from `start` up to, but not including, `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

impl Range {
    pub fn new(start: impl Into<Vec<u8>>, end: impl Into<Vec<u8>>) -> Self {
        Self { start: start.into(), end: end.into() }
    }

    /// All the keys that start with `prefix`, which has at least one byte below 0xFF.
    pub fn prefixed(prefix: Vec<u8>) -> Self {
        let mut end = prefix.clone();
        while let Some(last) = end.pop() {
            if last < u8::MAX {
                end.push(last + 1);
                break;
            }
        }
        Self { start: prefix, end }
    }

    /// The part of this range from `key` on.
    pub fn from(self, key: &[u8]) -> Self {
        Self { start: self.start.max(key.to_vec()), ..self }
    }

    /// The part of this range above `key`.
    pub fn after(self, key: &[u8]) -> Self {
        self.from(&[key, &[0]].concat())
    }

    /// The part of this range below `key`.
    pub fn before(self, key: &[u8]) -> Self {
        Self { end: self.end.min(key.to_vec()), ..self }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.start.as_slice() <= key && key < self.end.as_slice()
    }

    /// A forward scan of at most `max_entries`, whatever their size.
    pub fn first(self, max_entries: u32) -> Scan {
        Scan { range: self, reverse: false, max_entries, max_bytes: u32::MAX }
    }
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub range: Range,
    pub reverse: bool,
    pub max_entries: u32,
    /// The scan ends with the entry that brings the size of its values to this.
    pub max_bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// These are applied first.
    pub range_deletes: Vec<Range>,
    pub deletes: Vec<Vec<u8>>,
    pub puts: Vec<Entry>,
}

pub trait Store {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError>;

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError>;

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError>;

    /// Only `Env::transact` should call this.
    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_>;

    fn count(&self, deltas: &[(Vec<u8>, i64)]);

    fn draining(&self) -> bool;

    /// Where cold segments can go, if the host offers that.
    fn archive(&self) -> Option<&dyn Archive> {
        None
    }

    fn get(&self, key: &[u8]) -> Result<Value, StoreError> {
        Ok(self.get_many(&[key])?.pop().flatten())
    }
}

pub trait Transaction {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError>;

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError>;
}

impl dyn Store + '_ {
    /// The durable value of `key`, which `Tx::put_json` wrote.
    pub fn get_json<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, StoreError> {
        let value =
            checked::check(self, key, self.get(key)?)?.map_err(|Damaged| StoreError::corrupt("value"))?;
        value.map(|value| parse_json(&value)).transpose()
    }
}

/// Decodes a value that `Tx::put_json` wrote. If it still has its checksum, that is passed over unchecked.
pub fn decode_json<T: DeserializeOwned>(value: &[u8]) -> Result<T, StoreError> {
    parse_json(value).or_else(|_| parse_json(&value[..value.len().saturating_sub(checksum::BYTES)]))
}

/// Decodes a checked value that `Tx::put_json` wrote.
pub(crate) fn parse_json<T: DeserializeOwned>(value: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(value).map_err(|_| StoreError::corrupt(std::any::type_name::<T>()))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::Range;

    proptest! {
        #[test]
        fn a_prefixed_range_holds_exactly_the_keys_with_that_prefix(
            prefix in vec(253u8.., 0..3),
            key in vec(253u8.., 0..5),
        ) {
            let (prefix, key) = ([&[1], &prefix[..]].concat(), [&[1], &key[..]].concat());
            prop_assert_eq!(Range::prefixed(prefix.clone()).contains(&key), key.starts_with(&prefix));
        }
    }
}
