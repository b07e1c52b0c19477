//! The index of work that falls due later. Spin has no timers, so `sweep` works through this instead.

use super::keyspace::{Fields, Key, Space};
use super::store::{Range, StoreError, Tx};

/// A kind of work. The subject that is stored with it says what to do it to.
///
/// A task may run late, and its subject may be gone by then. So it names things by id, or checks the id,
/// and decides from what its transaction reads. Its key may also be damaged, so it does no harm when it runs
/// early or on another subject.
///
/// Its number is stored. Each layer declares its own tasks, and `app::sweep` lists them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(pub u8);

/// How far a task got in its bounded slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Run it again with the same subject, once this slice is durable.
    More,
    /// As `More`, with this subject.
    Next(Vec<u8>),
}

impl Task {
    pub fn schedule(self, tx: &mut Tx, due_ms: u64, subject: &[u8]) {
        tx.put(self.key(due_ms, subject), Vec::new());
    }

    /// As `schedule`, for a task that has failed so many times in a row.
    pub fn retry(self, tx: &mut Tx, due_ms: u64, subject: &[u8], failures: u8) {
        tx.put(self.key(due_ms, subject), vec![failures]);
    }

    /// Takes back what `schedule` did with the same arguments.
    pub fn cancel(self, tx: &mut Tx, due_ms: u64, subject: &[u8]) {
        tx.delete(self.key(due_ms, subject));
    }

    fn key(self, due_ms: u64, subject: &[u8]) -> Key {
        Space::Due.key().number(due_ms).bytes([self.0]).bytes(subject)
    }

    /// The task and the subject in a key of the index.
    pub fn parse(key: &[u8]) -> Result<(Self, &[u8]), StoreError> {
        let mut fields = Fields::of("task", key);
        let [.., kind] = fields.array::<10>()?;
        Ok((Self(kind), fields.rest()))
    }
}

/// When the entry with this key falls due.
pub fn time_ms(key: &[u8]) -> Option<u64> {
    key.get(1..)?.first_chunk().copied().map(u64::from_be_bytes)
}

/// The part of the index that is due at `now_ms`.
pub fn until(now_ms: u64) -> Range {
    Range::new(Space::Due.key(), Space::Due.key().number(now_ms.saturating_add(1)))
}
