//! The database's entry for an object, and the check that the archive at hand is the one that has the objects.

use serde::{Deserialize, Serialize};

use super::keys;
use crate::base::Env;
use crate::base::store::{Archive, Source, StoreError, parse_json};
use crate::log::stub::NO_ARCHIVE;

/// The server's total of the bytes that stubs lead to.
pub const STORED_BYTES: &str = "archive-bytes";

/// Entries in one scan, when looking for an object that is in use.
const PAGE_ENTRIES: u32 = 64;
const MARKER: &[u8] = b"A Tailrace database has objects here.\n";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub first_seq_num: u64,
    pub bytes: u64,
    /// The database that uploaded it, which this one may be a copy of.
    pub owner: String,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Uploading {
        until_ms: u64,
    },
    /// Its upload was given up. It is deleted once more at that time, in case the upload ended late.
    Doomed {
        until_ms: u64,
    },
    Stored,
    /// No stub leads to it any more.
    Unused,
}

/// The first object that stubs lead to.
fn in_use(env: &Env) -> Result<Option<Object>, StoreError> {
    let mut range = keys::all_objects().range();
    loop {
        let entries = env.list(range.clone(), PAGE_ENTRIES)?;
        let mut objects = entries.iter().filter_map(|entry| parse_json::<Object>(&entry.value).ok());
        match (objects.find(|object| object.state == State::Stored), entries.get(PAGE_ENTRIES as usize - 1)) {
            (None, Some(last)) => range = range.after(&last.key),
            (found, _) => return Ok(found),
        }
    }
}

pub fn lacks_archive(env: &Env) -> Result<bool, StoreError> {
    Ok(env.archive().is_none() && in_use(env)?.is_some())
}

/// A database leaves this in the archive before its first object. It is never deleted.
fn marker(owner: &str) -> String {
    format!("owners/{owner}")
}

fn has_marker(archive: &dyn Archive, owner: &str) -> Result<bool, StoreError> {
    Ok(archive.read(&marker(owner), 0..1, Source::Origin, None)?.is_some())
}

/// Why the archive at hand, or the lack of one, will not do for this database.
pub fn fault(env: &Env) -> Result<Option<&'static str>, StoreError> {
    const WRONG: &str = "some records are in an archive, but not in the one that `--archive` names";
    Ok(match (in_use(env)?, env.archive()) {
        (Some(_), None) => Some(NO_ARCHIVE),
        (Some(object), Some((archive, _))) => (!has_marker(archive, &object.owner)?).then_some(WRONG),
        (None, Some((archive, owner))) => has_marker(archive, owner).map(|_| None)?,
        (None, None) => None,
    })
}

/// The archive and our name in it, once it has answered and is the right one.
pub fn reach<'a>(env: &Env<'a>) -> Result<(&'a dyn Archive, &'a str), StoreError> {
    let (archive, owner) = env.archive().ok_or_else(|| StoreError::Failed(NO_ARCHIVE.into()))?;
    if !has_marker(archive, owner)? {
        fault(env)?.map_or(Ok(()), |fault| Err(StoreError::Failed(fault.into())))?;
        archive.write(&marker(owner), MARKER.into())?;
    }
    Ok((archive, owner))
}
