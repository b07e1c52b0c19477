//! The lease: which node may use the keyspace, and that node's copy of the head.
//!
//! Every change to the head requires the revision that its maker last saw, so writes are safe whatever any clock
//! does. Time matters only to reads: the holder answers from its own copy for a little less than the time for which
//! another node must see the revision stand still before it takes over.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::blobs::Blobs;
use super::head::{Head, Heads, State};
use super::tree::View;
use crate::limits;
use crate::store::{Error, Result};

/// How often the lease is renewed, and looked at by other nodes, within its length.
const BEATS: u32 = 5;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const TAKEN: &str = "another node holds the lease on the Cassandra keyspace";

pub struct Lease {
    heads: Arc<dyn Heads>,
    blobs: Arc<Blobs>,
    /// Names this node in the head.
    node: u64,
    length: Duration,
    /// Or why it is not.
    held: Mutex<Result<Held>>,
    /// Two lightweight transactions at once would make each other fail.
    swapping: tokio::sync::Mutex<()>,
    lost: Notify,
}

#[derive(Clone)]
pub struct Held {
    pub state: Arc<State>,
    pub view: Arc<View>,
    revision: i64,
    /// When the last swap was sent.
    renewed: Instant,
}

impl Lease {
    pub fn new(heads: Arc<dyn Heads>, blobs: Arc<Blobs>, length: Duration) -> Self {
        Self {
            heads,
            blobs,
            node: RandomState::new().hash_one(()),
            length,
            held: Mutex::new(Err(Error::Busy(TAKEN.into()))),
            swapping: tokio::sync::Mutex::default(),
            lost: Notify::new(),
        }
    }

    /// The head as it is now, if no other node can have changed it.
    pub fn held(&self) -> Result<Held> {
        let held = self.held.lock().clone()?;
        if held.renewed.elapsed() > self.length.mul_f32(0.9) {
            return Err(Error::Busy(
                "the lease on the Cassandra keyspace could not be renewed in time".into(),
            ));
        }
        Ok(held)
    }

    /// Changes the head, and with it the `view`, if this node's `term` lasts. It fails as a commit does.
    pub async fn update(&self, term: i64, view: Option<View>, change: impl FnOnce(&mut State)) -> Result<()> {
        let _alone = self.swapping.lock().await;
        let held = self.held.lock().clone().map_err(|error| Error::Busy(error.to_string()))?;
        if held.state.term != term {
            return Err(Error::Busy("the lease on the Cassandra keyspace was lost for a time".into()));
        }
        let (mut state, renewed) = (State::clone(&held.state), Instant::now());
        change(&mut state);
        match self.heads.swap(held.revision, &state).await {
            Ok(true) => {
                let view = view.map_or(held.view, Arc::new);
                *self.held.lock() =
                    Ok(Held { state: Arc::new(state), view, revision: held.revision + 1, renewed });
                Ok(())
            }
            Ok(false) => Err(self.lose(TAKEN.into())),
            Err(error) => {
                self.lose(error.to_string());
                Err(Error::Failed(format!("the outcome of a commit is unknown: {error}")))
            }
        }
    }

    /// Ends a term in which a write has failed. Starting another settles what became of it, and fences it off.
    pub async fn resign(&self, term: i64, error: &Error) {
        let _alone = self.swapping.lock().await;
        if self.held.lock().as_ref().is_ok_and(|held| held.state.term == term) {
            self.lose(error.to_string());
        }
    }

    fn lose(&self, reason: String) -> Error {
        tracing::warn!(reason, "lost the lease on the Cassandra keyspace");
        *self.held.lock() = Err(Error::Busy(reason.clone()));
        self.lost.notify_one();
        Error::Busy(reason)
    }

    /// Waits for the lease and takes it. It fails only on what waiting will not cure.
    pub async fn acquire(&self) -> Result<()> {
        let (mut seen, mut has_warned) = (None, false);
        loop {
            let (reason, pause) = match self.try_acquire(&mut seen).await {
                Ok(None) => return Ok(()),
                Ok(Some(pause)) => (TAKEN.into(), pause),
                Err(Error::Busy(reason)) => (reason, RETRY_PAUSE),
                Err(error) => return Err(error),
            };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::info!(reason, "standing by");
            }
            *self.held.lock() = Err(Error::Busy(reason));
            sleep(pause).await;
        }
    }

    /// Returns how long to wait, if another node has it. `seen` is a revision, and when it was first seen.
    async fn try_acquire(&self, seen: &mut Option<(i64, Instant)>) -> Result<Option<Duration>> {
        let Head { revision, mut state } = self.heads.read().await?;
        seen.take_if(|(earlier, _)| *earlier != revision);
        let still = seen.get_or_insert((revision, Instant::now())).1.elapsed();
        let length = Duration::from_millis(state.lease_ms);
        if state.holder.is_some_and(|holder| holder != self.node) && still < length {
            return Ok(Some((length / BEATS).min(length - still).min(limits::CASSANDRA_POLL)));
        }
        state.leftovers.push((state.term, state.next));
        state.leftovers.drain(..state.leftovers.len().saturating_sub(limits::CASSANDRA_GARBAGE_LISTS));
        (state.holder, state.lease_ms) = (Some(self.node), self.length.as_millis() as u64);
        (state.term, state.next) = (revision + 1, 0);
        let renewed = Instant::now();
        if !self.heads.swap(revision, &state).await? {
            return Ok(Some(RETRY_PAUSE));
        }
        let view = match View::load(&self.blobs, &state).await {
            // A node that has taken over in turn may have removed that journal.
            Err(_) if self.heads.read().await?.revision != revision + 1 => return Ok(Some(RETRY_PAUSE)),
            view => Arc::new(view?),
        };
        tracing::info!(term = state.term, "took the lease on the Cassandra keyspace");
        *self.held.lock() = Ok(Held { state: Arc::new(state), view, revision: revision + 1, renewed });
        Ok(None)
    }

    /// Renews the lease, and takes it again whenever it is lost. It calls `on_change` at each loss and return.
    pub async fn keep(&self, on_change: impl Fn()) {
        let beat = self.length / BEATS;
        loop {
            let held = self.held.lock().as_ref().ok().map(|held| (held.state.term, held.renewed.elapsed()));
            match held {
                Some((term, age)) if age >= beat => _ = self.update(term, None, |_| ()).await,
                Some((_, age)) => _ = timeout(beat - age, self.lost.notified()).await,
                None => {
                    on_change();
                    if let Err(error) = self.acquire().await {
                        tracing::error!(%error, "cannot take the lease on the Cassandra keyspace");
                        *self.held.lock() = Err(error);
                        sleep(self.length).await;
                    }
                    on_change();
                }
            }
        }
    }

    /// Lets the next node start at once. If this fails, the lease lapses.
    pub async fn release(&self) {
        *self.held.lock() = Err(Error::Failed("the store is closed".into()));
        if let Ok(Head { revision, state }) = self.heads.read().await
            && state.holder == Some(self.node)
        {
            _ = self.heads.swap(revision, &State { holder: None, ..state }).await;
        }
    }
}
