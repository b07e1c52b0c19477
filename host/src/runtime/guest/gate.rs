//! Holds a response back until its request's commit is durable, so that the guest need not wait for it.
//!
//! A guest that waited would keep its instance, and with many writers each request would then run in memory
//! that has gone cold, at three times the cost. So `commit` returns once the store has accepted the writes.
//! Nobody can tell: the guest's next call to the store waits here, and so does its response. If the writes
//! fail, that call fails too, and the host answers in the guest's place.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::store::{Error, Result, Store, Ticket};

/// One for each call into the guest.
pub struct Gate {
    store: Arc<dyn Store>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// A commit that the guest takes for durable. One that has failed stays here.
    commit: Option<Ticket>,
    /// Usage counts, which that commit must not leave behind if it fails.
    counts: Vec<(Vec<u8>, i64)>,
    /// Commits are no longer taken over.
    is_open: bool,
    /// The guest has offered writes, so its call cannot simply be made again.
    has_written: bool,
    /// A commit has become durable, so the client must not be told that nothing was written.
    has_landed: bool,
}

impl Gate {
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, held: Mutex::default() })
    }

    /// Takes over the wait for a commit if it still can, and else waits. Call `settle` before the commit.
    pub async fn hold(&self, commit: Ticket) -> Result<()> {
        {
            let mut held = self.held.lock();
            if !held.is_open {
                held.commit = Some(commit);
                return Ok(());
            }
        }
        commit.wait().await
    }

    /// Waits until all that the guest takes for durable is.
    pub async fn settle(&self) -> Result<()> {
        let Some(commit) = self.held.lock().commit.clone() else { return Ok(()) };
        // The guest has gone on from this commit, so it is too late to try again, whatever the cause.
        commit.wait().await.map_err(|error| Error::Failed(error.to_string()))?;
        let mut held = self.held.lock();
        (held.commit, held.has_landed) = (None, true);
        Ok(())
    }

    /// Waits until the response may be sent. After an error it must not be. `Busy` means that the call wrote nothing.
    pub async fn open(&self) -> Result<()> {
        self.held.lock().is_open = true;
        self.settle().await.map_err(|error| {
            let held = self.held.lock();
            match held.commit.as_ref().and_then(Ticket::outcome) {
                Some(Err(busy @ Error::Busy(_))) if !held.has_landed => busy.clone(),
                _ => error,
            }
        })
    }

    pub fn note_write(&self) {
        self.held.lock().has_written = true;
    }

    pub fn has_written(&self) -> bool {
        self.held.lock().has_written
    }

    pub fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        let mut held = self.held.lock();
        held.counts.extend(deltas);
        if held.commit.is_none() {
            self.store.count(std::mem::take(&mut held.counts));
        }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let Held { commit, counts, .. } = std::mem::take(self.held.get_mut());
        let has_failed = commit.is_some_and(|commit| matches!(commit.outcome(), Some(Err(_))));
        if !has_failed && !counts.is_empty() {
            self.store.count(counts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::SqliteStore;

    #[tokio::test]
    async fn a_call_is_retryable_only_if_none_of_its_commits_was_written() {
        let folder = std::env::temp_dir().join(format!("tailrace-gate-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let store = Arc::new(SqliteStore::open(&folder.join("store.db")).unwrap());
        let (busy, failed) = (Err(Error::Busy("a lock".into())), Err(Error::Failed("a lock".into())));
        for (outcomes, expected) in [(vec![busy.clone()], &busy), (vec![Ok(()), busy.clone()], &failed)] {
            let gate = Gate::new(store.clone());
            for outcome in outcomes {
                let commit = Ticket::default();
                commit.settle(outcome);
                gate.settle().await.unwrap();
                gate.hold(commit).await.unwrap();
            }
            assert_eq!((gate.settle().await, &gate.open().await), (failed.clone(), expected));
        }
        std::fs::remove_dir_all(folder).unwrap();
    }
}
