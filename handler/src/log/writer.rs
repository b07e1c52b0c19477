//! Changes to a log, as part of a caller's transaction.

use super::{Head, LogId, Position, Retention, archive, chunk, keys, merge, reclaim};
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{ids, limits, usage};

/// A log's head as a transaction read it, with changes that `save` adds to that transaction.
///
/// Once `append` or `trim` has been called, the transaction must either `save` or fail.
#[must_use = "changes are lost without `save`"]
pub struct Writer {
    pub(super) id: LogId,
    pub(super) head: Head,
    stored_bytes_at_open: u64,
    tail_at_open: u64,
}

impl Writer {
    /// Starts an empty log, whose storage also counts towards the usage subject `owner`.
    pub fn create(tx: &mut Tx, owner: u64) -> Result<Self, StoreError> {
        let head = Head { last_append_ms: tx.now_ms(), owner, ..Head::default() };
        Ok(Self::new(LogId(ids::next(tx)?), head))
    }

    /// Returns `None` if the log has been deleted.
    pub fn open(tx: &mut Tx, id: LogId) -> Result<Option<Self>, StoreError> {
        let head = tx.get(&keys::head(id))?.map(|value| Head::decode(&value)).transpose()?;
        Ok(head.map(|head| Self::new(id, head)))
    }

    fn new(id: LogId, head: Head) -> Self {
        Self { id, stored_bytes_at_open: head.stored_bytes(), tail_at_open: head.tail.seq_num, head }
    }

    pub fn id(&self) -> LogId {
        self.id
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Adds a record whose payload `write` appends to the buffer that it is given.
    ///
    /// A timestamp below the previous record's is raised to it.
    pub fn append(
        &mut self,
        tx: &mut Tx,
        timestamp: u64,
        retention: Retention,
        metered_bytes: u32,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Position, StoreError> {
        let at = Position { timestamp: timestamp.max(self.head.tail.timestamp), ..self.head.tail };
        // A clock that steps back must not make a record expire before the ones ahead of it.
        self.head.last_append_ms = self.head.last_append_ms.max(tx.now_ms());
        let (expires_at_ms, due_ms) = reclaim::expiry(self.head.last_append_ms, retention);
        if due_ms != self.head.reclaim_due_ms {
            // A task frees a chunk for its last record's sake, so no earlier one may outlive that.
            if due_ms < self.head.reclaim_due_ms {
                self.seal(tx)?;
            }
            reclaim::schedule(tx, due_ms, self.id, at);
        }
        let head = &mut self.head;
        chunk::push(&mut head.open_chunk, at, expires_at_ms, metered_bytes, write);
        head.tail = Position { seq_num: at.seq_num + 1, ..at };
        head.latest_expiry_ms = head.latest_expiry_ms.max(expires_at_ms);
        head.reclaim_due_ms = due_ms;
        head.written_bytes += u64::from(metered_bytes);
        if head.open_chunk.len() >= limits::CHUNK_BYTES {
            self.seal(tx)?;
        }
        Ok(at)
    }

    /// Hides the records below `seq_num`, which is lowered to the tail. The sweep frees them.
    pub fn trim(&mut self, tx: &mut Tx, seq_num: u64) {
        let trim_point = seq_num.min(self.head.tail.seq_num);
        if trim_point > self.head.trim_point {
            self.head.trim_point = trim_point;
            reclaim::schedule(tx, tx.now_ms(), self.id, Position::default());
        }
    }

    /// Sets the fencing token, of at most 255 bytes.
    pub fn fence(&mut self, token: &str) {
        token.clone_into(&mut self.head.fencing_token);
    }

    /// Marks the log as finished, which wakes its followers. Its records stay.
    pub fn close(&mut self) {
        self.head.closed = true;
    }

    /// Sets a log's `is_divided`, unless it has that already.
    pub(crate) fn divide(tx: &mut Tx, id: LogId) -> Result<(), StoreError> {
        let Some(mut writer) = Self::open(tx, id)?.filter(|writer| !writer.head.is_divided) else {
            return Ok(());
        };
        writer.head.is_divided = true;
        writer.save(tx)
    }

    pub fn save(mut self, tx: &mut Tx) -> Result<(), StoreError> {
        if self.head.open_chunk.len() > limits::OPEN_CHUNK_BYTES {
            // A small append stays in the head, or every follower would have to scan for it.
            let newest =
                chunk::split_off(&mut self.head.open_chunk, self.tail_at_open, limits::OPEN_CHUNK_BYTES / 2)?;
            self.seal(tx)?;
            self.head.open_chunk = newest;
        }
        self.count_storage(tx, self.head.stored_bytes());
        tx.put(keys::head(self.id), self.head.encode());
        Ok(())
    }

    /// Deletes the log. A large one leaves its chunks for the sweep.
    pub fn delete(self, tx: &mut Tx) {
        self.count_storage(tx, 0);
        tx.delete(keys::head(self.id));
        if self.head.stored_bytes() > limits::CHUNK_BYTES as u64 {
            reclaim::schedule(tx, tx.now_ms(), self.id, Position::default());
        } else if self.head.open_seq_num() > 0 {
            tx.delete_range(keys::chunks(self.id));
            tx.delete_range(keys::summaries(self.id));
            if archive::note_freed(tx, self.id, 0..u64::MAX).is_err() {
                // The sweep's task makes the same note.
                reclaim::schedule(tx, tx.now_ms(), self.id, Position::default());
            }
        }
    }

    /// Deletes a log, even if its head is damaged or gone.
    pub(crate) fn delete_by_id(tx: &mut Tx, id: LogId) -> Result<(), StoreError> {
        match Self::open(tx, id).intact()?.flatten() {
            Some(writer) => writer.delete(tx),
            None => reclaim::discard(tx, id),
        }
        Ok(())
    }

    fn seal(&mut self, tx: &mut Tx) -> Result<(), StoreError> {
        let chunk = std::mem::take(&mut self.head.open_chunk);
        if !chunk.is_empty() {
            let summary = chunk::summarize(&chunk)?;
            if !std::mem::replace(&mut self.head.is_merge_pending, true) {
                merge::follow(tx, self.id, &summary);
            }
            let entry = summary.encode(self.id);
            tx.put(entry.key, entry.value);
            tx.put(keys::chunk(self.id, summary.last.seq_num), chunk);
        }
        Ok(())
    }

    fn count_storage(&self, tx: &mut Tx, stored_bytes: u64) {
        let (delta, now_ms) = (stored_bytes as i64 - self.stored_bytes_at_open as i64, tx.now_ms());
        if delta != 0 {
            tx.usage.add(now_ms, self.id.0, usage::STORAGE, delta);
            tx.usage.add(now_ms, self.head.owner, usage::STORAGE, delta);
            tx.usage.add_total(self.head.owner, usage::STORAGE, delta);
        }
    }
}
