//! The archive as the handler sees it: named objects that never change. `wit/archive.md` says how a host provides one.

use std::ops::Range;

use super::StoreError;
use crate::base::Env;

/// While it cannot be reached, each call fails as `Busy`.
pub trait Archive {
    /// `None` if there is no such object, or it does not reach that far.
    ///
    /// `next` is the object that a reader who goes on will need after this one, if that is known.
    fn read(
        &self,
        name: &str,
        bytes: Range<u64>,
        source: Source,
        next: Option<&str>,
    ) -> Result<Option<Vec<u8>>, StoreError>;

    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError>;

    /// It is no error if there is no such object.
    fn delete(&self, name: &str) -> Result<(), StoreError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The host may answer from a cache, and read ahead.
    Anywhere,
    /// For a check: only the archive itself will do.
    Origin,
}

impl<'a> Env<'a> {
    /// The archive, and the name under which this database owns objects in it.
    pub(crate) fn archive(&self) -> Option<(&'a dyn Archive, &'a str)> {
        self.store.archive().zip(self.settings.archive_owner.as_deref())
    }
}
