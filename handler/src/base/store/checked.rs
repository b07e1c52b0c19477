//! Reads of durable values that check their checksums.
//!
//! The format is looked up only when a check fails, since the value may then be one that an upgrade has yet
//! to reach. Or the upgrade has reached it just since it was read, so a second read decides.

use std::ops::Range as Span;

use serde::de::DeserializeOwned;

use super::{Entry, Range, Scan, Store, StoreError, Value, checksum, parse_json};
use crate::base::Env;
use crate::base::format::Format;

/// Stands for a value that fails its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

/// An entry that a scan found.
#[derive(Debug)]
pub struct Found {
    pub key: Vec<u8>,
    pub value: Result<Vec<u8>, Damaged>,
}

pub struct Page {
    pub entries: Vec<Found>,
    /// The scan reached the end of its range.
    pub is_last: bool,
}

/// Damage that a request has met. `app::damage` puts a name to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Damage {
    pub key: Vec<u8>,
    /// The first and the last of the records that it costs the log whose head is at `key`.
    pub records: Option<(u64, u64)>,
}

/// For work that can go on without a damaged value.
pub trait Intact<T> {
    /// Turns damage into `None`, and passes on every other error.
    fn intact(self) -> Result<Option<T>, StoreError>;
}

impl<T> Intact<T> for Result<T, StoreError> {
    fn intact(self) -> Result<Option<T>, StoreError> {
        match self {
            Err(error) if error.is_damage() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The value in `stored`, which was the durable value of `key` a moment ago, or else a later one.
pub(super) fn check(
    store: &dyn Store,
    key: &[u8],
    stored: Value,
) -> Result<Result<Value, Damaged>, StoreError> {
    let Some(mut value) = stored else { return Ok(Ok(None)) };
    if checksum::remove(key, &mut value) || !Format::load(store)?.demands_checksum(key) {
        return Ok(Ok(Some(value)));
    }
    let Some(mut value) = store.get(key)? else { return Ok(Ok(None)) };
    Ok(if checksum::remove(key, &mut value) { Ok(Some(value)) } else { Err(Damaged) })
}

impl Env<'_> {
    pub(crate) fn get(&self, key: &[u8]) -> Result<Value, StoreError> {
        self.admit()?;
        self.checked(key, self.store.get(key)?)
    }

    pub(crate) fn get_json<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, StoreError> {
        self.get(key)?.map(|value| parse_json(&value)).transpose()
    }

    pub(crate) fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        let values = self.inspect(keys)?.into_iter().zip(keys);
        values.map(|(value, key)| value.map_err(|Damaged| self.damaged(key))).collect()
    }

    /// The value in what the store gave for `key`.
    pub(crate) fn checked(&self, key: &[u8], stored: Value) -> Result<Value, StoreError> {
        check(self.store, key, stored)?.map_err(|Damaged| self.damaged(key))
    }

    /// As `get_many`, but it leaves damage to the caller.
    pub(crate) fn inspect(&self, keys: &[&[u8]]) -> Result<Vec<Result<Value, Damaged>>, StoreError> {
        self.admit()?;
        let stored = self.store.get_many(keys)?;
        stored.into_iter().zip(keys).map(|(stored, key)| check(self.store, key, stored)).collect()
    }

    /// The entries as of one moment. It leaves damage to the caller.
    pub(crate) fn scan(&self, scan: &Scan) -> Result<Page, StoreError> {
        self.admit()?;
        let mut format: Option<Format> = None;
        'read: loop {
            let stored = self.store.scan(scan)?;
            let is_last = stored.len() < scan.max_entries as usize
                && stored.iter().map(|entry| entry.value.len()).sum::<usize>() < scan.max_bytes as usize;
            let is_format_older = format.is_some();
            let mut entries = Vec::with_capacity(stored.len());
            for Entry { key, mut value } in stored {
                let is_damaged = !checksum::remove(&key, &mut value)
                    && match &format {
                        Some(format) => format,
                        None => format.insert(Format::load(self.store)?),
                    }
                    .demands_checksum(&key);
                if is_damaged && !is_format_older {
                    continue 'read;
                }
                entries.push(Found { key, value: if is_damaged { Err(Damaged) } else { Ok(value) } });
            }
            return Ok(Page { entries, is_last });
        }
    }

    /// The first `limit` entries that are not damaged. One that is must not keep the others from a list.
    pub(crate) fn list(&self, mut range: Range, limit: u32) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        while entries.len() < limit as usize {
            let page = self.scan(&range.clone().first(limit))?;
            if let Some(last) = page.entries.last() {
                range = range.after(&last.key);
            }
            for Found { key, value } in page.entries {
                match value {
                    Ok(value) => entries.push(Entry { key, value }),
                    Err(Damaged) => _ = self.damaged(&key),
                }
            }
            if page.is_last {
                break;
            }
        }
        entries.truncate(limit as usize);
        Ok(entries)
    }

    /// Notes that the entry at `key` is damaged or missing, and gives the error to answer with.
    pub(crate) fn damaged(&self, key: &[u8]) -> StoreError {
        self.damage.borrow_mut().push(Damage { key: key.into(), records: None });
        StoreError::damage("an entry fails its check; the server's log names it")
    }

    /// As `damaged`, for records of the log whose head is at `key`.
    pub(crate) fn lost(&self, key: &[u8], records: Span<u64>) -> StoreError {
        let (first, last) = (records.start, records.end - 1);
        self.damage.borrow_mut().push(Damage { key: key.into(), records: Some((first, last)) });
        StoreError::damage(&format!("records {first} to {last} cannot be read"))
    }

    /// Fails once the request has learnt that the data is not for this release.
    pub(super) fn admit(&self) -> Result<(), StoreError> {
        self.refusal.get().map_or(Ok(()), |refusal| Err(refusal.clone()))
    }
}
