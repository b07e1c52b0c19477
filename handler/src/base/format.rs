//! The record of which format the data has, and of how far an upgrade has come. `app::upgrade` moves it on.
//!
//! It is kept twice, so that damage to one copy cannot make the data pass as format 1, which has no record.
//! Both keys sort first in the due index: the sweep's scan brings them along, and no call is spent on them.

use serde::{Deserialize, Serialize};

use super::keyspace::Space;
use super::store::{Entry, Intact, Range, Store, StoreError, Tx, checksum};

/// The format that this release writes.
pub const VERSION: u32 = 2;
/// How many migrations lead to it from format 1.
pub const MIGRATIONS: usize = 3;

pub const KEYS: [&[u8]; 2] = [&[Space::Due as u8], &[Space::Due as u8, 0]];

/// The default is format 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    /// The format of the release that wrote this, and the migrations that it knew.
    version: u32,
    migrations: usize,
    /// How many migrations are finished.
    pub done: usize,
    /// Where the next one has got to.
    pub after: Vec<u8>,
}

impl Format {
    pub fn at(done: usize, after: Vec<u8>) -> Self {
        Self { version: VERSION, migrations: MIGRATIONS, done, after }
    }

    pub fn current() -> Self {
        Self::at(MIGRATIONS, Vec::new())
    }

    pub fn is_key(key: &[u8]) -> bool {
        KEYS.contains(&key)
    }

    /// The durable record. Like `among` and `get`, it fails for a format that is newer than ours.
    pub fn load(store: &dyn Store) -> Result<Self, StoreError> {
        let entries = store.scan(&Range::new(KEYS[0], [KEYS[1], &[0]].concat()).first(2))?;
        Ok(Self::among(&entries)?.0)
    }

    /// The record in a scan from the start of the due index, and whether both of its copies are good.
    pub fn among(stored: &[Entry]) -> Result<(Self, bool), StoreError> {
        let copies = stored.iter().take(2).filter(|entry| Self::is_key(&entry.key)).map(|entry| {
            let mut value = entry.value.clone();
            checksum::remove(&entry.key, &mut value).then_some(value)
        });
        Self::from_copies(copies.collect())
    }

    pub fn get(tx: &mut Tx) -> Result<Self, StoreError> {
        tx.prefetch(&KEYS)?;
        let mut copies = Vec::new();
        for key in KEYS {
            copies.extend(tx.get(key).intact()?.map_or(Some(None), |value| value.map(Some)));
        }
        Ok(Self::from_copies(copies)?.0)
    }

    /// A copy that is `None` is damaged.
    fn from_copies(copies: Vec<Option<Vec<u8>>>) -> Result<(Self, bool), StoreError> {
        let Some(good) = copies.iter().flatten().next() else {
            // With nothing to go by, no value is excused its checksum.
            return Ok((if copies.is_empty() { Self::default() } else { Self::current() }, false));
        };
        match serde_json::from_slice::<Self>(good) {
            Ok(format) if format.version <= VERSION && format.migrations <= MIGRATIONS => {
                Ok((format, copies.iter().flatten().count() == KEYS.len()))
            }
            _ => Err(StoreError::Failed(format!(
                "a newer release of Tailrace has upgraded this database, and this one knows its data only up to \
                 format {VERSION}; run the newer release"
            ))),
        }
    }

    pub fn put(&self, tx: &mut Tx) -> Result<(), StoreError> {
        KEYS.into_iter().try_for_each(|key| tx.put_json(key, self))
    }

    pub fn is_current(&self) -> bool {
        self.done >= MIGRATIONS
    }

    /// Whether the value of `key` must have a checksum. The first migration adds them, in key order.
    pub fn demands_checksum(&self, key: &[u8]) -> bool {
        self.done > 0 || key <= self.after.as_slice() || Self::is_key(key)
    }
}

/// Gives a database that holds nothing of format 1 the current format, so that it needs no upgrade.
pub fn adopt_if_new(tx: &mut Tx) -> Result<(), StoreError> {
    const FEW: u32 = 64;
    if Format::get(tx)? != Format::default() {
        return Ok(());
    }
    for range in [Range::new([0], Space::UsageTotal.key()), Range::new([b'V'], Space::Usage.key())] {
        let entries = tx.env().store.scan(&range.first(FEW))?;
        if entries.len() == FEW as usize
            || !entries.into_iter().all(|mut entry| checksum::remove(&entry.key, &mut entry.value))
        {
            return Ok(());
        }
    }
    Format::current().put(tx)
}
