//! The key layout: the first byte of every key, and what follows it.
//!
//! Numbers are big-endian, so that keys sort by them. This is stored data: a change needs a new format
//! version and a migration.

use super::store::{Range, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Space {
    /// A name → a value that the server has one of.
    Meta = b'm',
    /// Due time, task, subject → how often it has failed, if ever. See `due`, and `format` for the first keys.
    Due = b'd',
    /// Day, subject, counter name, NUL, minute of the day → a count. See `usage`.
    Usage = b'u',
    /// Subject, counter name → a count over all time.
    UsageTotal = b'U',
    /// When they lapse → a count of seats for requests that wait. See `app::blocking::seat`.
    Seats = b'w',

    /// Log id → its head. See `log::keys` for these three.
    Head = b'h',
    /// Log id, last sequence number → a chunk of records, or a segment.
    Chunk = b'c',
    /// Log id, last timestamp, last sequence number → a summary of that chunk.
    TimeIndex = b'i',

    /// What is in the archive, and the work on it that is due. `log::archive::keys` lays out the rest.
    Archive = b'X',

    /// Basins, streams and tokens. `catalog::streams::keys` lays out the rest.
    S2 = b'S',
    /// Tables, items and indexes. `api::dynamodb::tables::stored::keys` lays out the rest.
    DynamoDb = b'D',
    /// The change streams of tables. `catalog::changes::keys` lays out the rest.
    ChangeStreams = b'C',
    /// Access keys for the AWS APIs. `api::aws::access_key` lays out the rest.
    AccessKeys = b'A',
    /// Event source mappings. `api::lambda::stored::keys` lays out the rest.
    Lambda = b'L',
}

/// A key under construction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<u8>);

impl Space {
    /// The space that a key is in.
    pub fn of(key: &[u8]) -> Option<Self> {
        use Space::*;
        let all = [
            Meta,
            Due,
            Usage,
            UsageTotal,
            Seats,
            Head,
            Chunk,
            TimeIndex,
            Archive,
            S2,
            DynamoDb,
            ChangeStreams,
            AccessKeys,
            Lambda,
        ];
        all.into_iter().find(|space| key.first() == Some(&(*space as u8)))
    }

    pub fn key(self) -> Key {
        let mut bytes = Vec::with_capacity(48);
        bytes.push(self as u8);
        Key(bytes)
    }
}

impl Key {
    pub fn number(self, number: u64) -> Self {
        self.bytes(number.to_be_bytes())
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    /// All the keys that start with this one.
    pub fn range(self) -> Range {
        Range::prefixed(self.0)
    }
}

impl std::ops::Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Key> for Vec<u8> {
    fn from(key: Key) -> Self {
        key.0
    }
}

/// Takes a stored key or value apart, front to back. Running out of bytes is corruption.
pub struct Fields<'a> {
    what: &'static str,
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    pub fn of(what: &'static str, bytes: &'a [u8]) -> Self {
        Self { what, rest: bytes }
    }

    #[inline(always)]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], StoreError> {
        self.rest.split_off(..len).ok_or_else(|| StoreError::corrupt(self.what))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], StoreError> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(|| StoreError::corrupt(self.what))?;
        self.rest = rest;
        Ok(*array)
    }

    pub fn number(&mut self) -> Result<u64, StoreError> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}
