//! The index of work that falls due later. Spin has no timers, so `sweep` works through this instead.

use crate::keyspace::{Fields, Key, Space};
use crate::store::{Range, StoreError, Tx};

/// A kind of work. The subject that is stored with it says what to do it to.
///
/// A task may run late, and its subject may be gone by then. So it names things by id, or checks the id,
/// and decides from what its transaction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Task {
    ReclaimLog = 1,
    PruneUsage = 2,
    PurgeStream = 16,
    PurgeBasin = 17,
    DeleteIfEmpty = 18,
    /// The work of DynamoDB tables. The subject's first byte says which.
    Table = 32,
    DropChangeStream = 33,
}

/// How far a task got in its bounded slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Run it again with the same subject, once this slice is durable.
    More,
}

impl Task {
    const ALL: [Self; 7] = [
        Self::ReclaimLog,
        Self::PruneUsage,
        Self::PurgeStream,
        Self::PurgeBasin,
        Self::DeleteIfEmpty,
        Self::Table,
        Self::DropChangeStream,
    ];

    pub fn schedule(self, tx: &mut Tx, due_ms: u64, subject: &[u8]) {
        tx.put(self.key(due_ms, subject), Vec::new());
    }

    /// Takes back what `schedule` did with the same arguments.
    pub fn cancel(self, tx: &mut Tx, due_ms: u64, subject: &[u8]) {
        tx.delete(self.key(due_ms, subject));
    }

    fn key(self, due_ms: u64, subject: &[u8]) -> Key {
        Space::Due.key().number(due_ms).bytes([self as u8]).bytes(subject)
    }

    /// The task and the subject in a key of the index.
    pub fn parse(key: &[u8]) -> Result<(Self, &[u8]), StoreError> {
        let mut fields = Fields::of("task", key);
        let [.., kind] = fields.array::<10>()?;
        let task = Self::ALL.into_iter().find(|task| *task as u8 == kind);
        Ok((task.ok_or_else(|| StoreError::corrupt("task"))?, fields.rest()))
    }
}

/// The part of the index that is due at `now_ms`.
pub fn until(now_ms: u64) -> Range {
    Range::new(Space::Due.key(), Space::Due.key().number(now_ms.saturating_add(1)))
}
