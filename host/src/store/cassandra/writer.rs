//! What the holder of the lease writes: groups to the journal, the journal to the tree, and the end of garbage.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::blobs::{Blob, Blobs, Pen};
use super::head::State;
use super::lease::{Held, Lease};
use super::page::{self, Item, Slot};
use super::tree::View;
use super::{edit, garbage, journal};
use crate::limits;
use crate::store::buffer::Group;
use crate::store::{Error, Result};

pub struct Writer {
    blobs: Arc<Blobs>,
    lease: Arc<Lease>,
    /// Held from taking the next numbers for blocks until the head has moved past them.
    numbers: Mutex<()>,
}

impl Writer {
    pub fn new(blobs: Arc<Blobs>, lease: Arc<Lease>) -> Self {
        Self { blobs, lease, numbers: Mutex::default() }
    }

    fn held(&self, term: i64) -> Result<Held> {
        let ended = || Error::Busy("the lease on the Cassandra keyspace was lost for a time".into());
        Some(self.lease.held()?).filter(|held| held.state.term == term).ok_or_else(ended)
    }

    /// Commits a group that was validated in this `term`.
    pub async fn commit(&self, term: i64, group: &Group) -> Result<()> {
        let _alone = self.numbers.lock().await;
        if is_full(&self.held(term)?) {
            self.apply_journal(term).await?;
        }
        let (held, may_write) = (self.held(term)?, || self.held(term).map(drop));
        let mut pen = Pen::new(&self.blobs, (term, held.state.next), &may_write);
        let (bytes, mut view) = (journal::encode(group), View::clone(&held.view));
        let write = async {
            let blob = pen.write(bytes.clone()).await?;
            view.changes.add(blob, bytes)?;
            pen.flush().await.map(|()| blob)
        };
        let blob = self.or_resign(term, write.await).await?;
        let add = |state: &mut State| {
            state.journal.push(blob);
            state.next = pen.next.1;
        };
        self.lease.update(term, Some(view), add).await
    }

    /// The caller holds `numbers`. Whatever the outcome, no entry changes.
    async fn apply_journal(&self, term: i64) -> Result<()> {
        let (held, may_write) = (self.held(term)?, || self.held(term).map(drop));
        if held.state.garbage.len() >= limits::CASSANDRA_GARBAGE_LISTS {
            return Err(Error::Busy(
                "writes are arriving faster than Cassandra deletes what they replace".into(),
            ));
        }
        let mut pen = Pen::new(&self.blobs, (term, held.state.next), &may_write);
        let (root, garbage) = self.or_resign(term, write_tree(&self.blobs, &mut pen, &held).await).await?;
        let replace = |state: &mut State| {
            (state.root, state.journal, state.next) = (root, Vec::new(), pen.next.1);
            state.garbage.push(garbage);
        };
        let outcome = self.lease.update(term, Some(View { root, ..View::default() }), replace).await;
        outcome.map_err(|error| Error::Busy(error.to_string()))
    }

    /// A block whose write has failed may yet arrive, so its number must never be used again.
    async fn or_resign<T>(&self, term: i64, written: Result<T>) -> Result<T> {
        if let Err(error) = &written {
            self.lease.resign(term, error).await;
        }
        written
    }

    /// Applies the journal however short it is, and deletes garbage once reads have had time to finish with it.
    pub async fn tidy(&self) {
        loop {
            let earlier = self.lease.held().map(|held| held.state);
            sleep(limits::CASSANDRA_TIDY).await;
            if let Ok(earlier) = earlier
                && let Err(error) = self.tidy_once(&earlier).await
            {
                tracing::warn!(%error, "cannot tidy the Cassandra keyspace, and will try again");
            }
        }
    }

    /// Deletes what was garbage in an `earlier` state.
    pub async fn tidy_once(&self, earlier: &State) -> Result<()> {
        for first in &earlier.leftovers {
            garbage::delete_leftovers(&self.blobs, *first).await?;
        }
        for list in &earlier.garbage {
            garbage::delete_tree(&self.blobs, *list).await?;
        }
        let term = self.lease.held()?.state.term;
        if !earlier.garbage.is_empty() || !earlier.leftovers.is_empty() {
            let forget = |state: &mut State| {
                state.garbage.retain(|list| !earlier.garbage.contains(list));
                state.leftovers.retain(|first| !earlier.leftovers.contains(first));
            };
            self.lease.update(term, None, forget).await?;
        }
        let _alone = self.numbers.lock().await;
        if self.held(term)?.state.journal.is_empty() { Ok(()) } else { self.apply_journal(term).await }
    }
}

fn is_full(Held { state, view, .. }: &Held) -> bool {
    state.journal.len() >= limits::CASSANDRA_JOURNAL_GROUPS
        || state.journal.iter().map(|group| group.len()).sum::<usize>() >= limits::CASSANDRA_JOURNAL_BYTES
        || view.changes.writes.len() + view.changes.ranges() >= limits::CASSANDRA_JOURNAL_KEYS
}

/// Returns the new root, and a page that lists what it makes garbage.
async fn write_tree(blobs: &Blobs, pen: &mut Pen<'_>, held: &Held) -> Result<(Option<Blob>, Blob)> {
    let (root, mut garbage) = edit::apply(blobs, pen, &held.view).await?;
    garbage.extend(held.state.journal.iter().copied().map(Slot::Apart));
    let items: Vec<_> = garbage.into_iter().map(|slot| Item { key: Bytes::new(), slot }).collect();
    let list = pen.write(page::encode(&items)).await?;
    pen.flush().await?;
    Ok((root, list))
}
