//! A share of memory that clients hold for as long as they please. When it is full, those who dawdle lose theirs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::limits;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Evicting(Arc<Share>);

struct Share {
    max_bytes: usize,
    ledger: Mutex<Ledger>,
    freed: Notify,
}

#[derive(Default)]
struct Ledger {
    bytes: usize,
    holders: HashMap<u64, Holder>,
    last_id: u64,
    /// Many may wait at once, and one look for dawdlers serves them all.
    looked_at: Option<Instant>,
}

struct Holder {
    bytes: usize,
    progressed_at: Instant,
    evicted: CancellationToken,
}

/// Dropping it gives the memory back.
pub struct Holding {
    share: Arc<Share>,
    id: u64,
}

impl Evicting {
    pub fn new(max_bytes: usize) -> Self {
        Self(Arc::new(Share { max_bytes, ledger: Mutex::default(), freed: Notify::new() }))
    }

    /// Counts memory that is in use already. Its holder must let go of it once `evicted` is cancelled.
    pub fn hold(&self, bytes: usize, evicted: CancellationToken) -> Holding {
        let mut ledger = self.0.ledger.lock();
        ledger.bytes += bytes;
        ledger.last_id += 1;
        let id = ledger.last_id;
        ledger.holders.insert(id, Holder { bytes, progressed_at: Instant::now(), evicted });
        Holding { share: self.0.clone(), id }
    }

    /// If it is, this also starts to make room.
    pub fn is_full(&self) -> bool {
        !self.0.ledger.lock().has_room_or_evicts(self.0.max_bytes, None)
    }

    /// Waits until the share is not full. Call it before doing what may need more.
    pub async fn room(&self) {
        self.0.room(None).await;
    }
}

impl Share {
    async fn room(&self, asker: Option<u64>) {
        loop {
            let freed = self.freed.notified();
            if self.ledger.lock().has_room_or_evicts(self.max_bytes, asker) {
                return;
            }
            _ = timeout(LOOK_INTERVAL, freed).await;
        }
    }
}

impl Ledger {
    /// What the asker holds does not count, so one holder alone may pass the bound.
    fn has_room_or_evicts(&mut self, max_bytes: usize, asker: Option<u64>) -> bool {
        let own_bytes = asker.and_then(|id| self.holders.get(&id)).map_or(0, |holder| holder.bytes);
        let Some(mut excess_bytes) = (self.bytes - own_bytes).checked_sub(max_bytes) else { return true };
        if self.looked_at.is_some_and(|at| at.elapsed() < LOOK_INTERVAL) {
            return false;
        }
        self.looked_at = Some(Instant::now());
        let others = self.holders.iter().filter(|(id, _)| Some(**id) != asker).map(|(_, holder)| holder);
        let mut dawdlers: Vec<_> =
            others.filter(|holder| holder.progressed_at.elapsed() > limits::DAWDLE).collect();
        dawdlers.sort_unstable_by_key(|holder| holder.progressed_at);
        for holder in dawdlers {
            holder.evicted.cancel();
            let Some(left) = excess_bytes.checked_sub(holder.bytes) else { break };
            excess_bytes = left;
        }
        false
    }
}

impl Holding {
    /// Waits until the others leave room.
    pub async fn room(&self) {
        self.share.room(Some(self.id)).await;
    }

    pub fn grow(&self, bytes: usize) {
        self.change(|held| held + bytes);
        self.share.ledger.lock().has_room_or_evicts(self.share.max_bytes, Some(self.id));
    }

    pub fn shrink(&self, bytes: usize) {
        self.change(|held| held - bytes);
        self.share.freed.notify_waiters();
    }

    fn change(&self, to: impl Fn(usize) -> usize) {
        let ledger = &mut *self.share.ledger.lock();
        if let Some(holder) = ledger.holders.get_mut(&self.id) {
            (holder.bytes, ledger.bytes) = (to(holder.bytes), to(ledger.bytes));
        }
    }

    /// Says that the holder is not dawdling.
    pub fn progress(&self) {
        if let Some(holder) = self.share.ledger.lock().holders.get_mut(&self.id) {
            holder.progressed_at = Instant::now();
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        let mut ledger = self.share.ledger.lock();
        ledger.bytes -= ledger.holders.remove(&self.id).map_or(0, |holder| holder.bytes);
        drop(ledger);
        self.share.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_share_evicts_only_as_many_of_the_slowest_as_it_must() {
        let (share, tokens) = (Evicting::new(100), [(); 3].map(|()| CancellationToken::new()));
        let [busy, slowest, slow] = tokens.clone().map(|token| share.hold(40, token));
        assert!(share.room().now_or_never().is_none() && slow.room().now_or_never().is_some());
        assert!(!tokens.iter().any(CancellationToken::is_cancelled));

        tokio::time::sleep(limits::DAWDLE * 11 / 10).await;
        busy.progress();
        assert!(share.room().now_or_never().is_none());
        assert_eq!(tokens.map(|token| token.is_cancelled()), [false, true, false]);
        drop(slowest);
        assert!(share.room().now_or_never().is_some());
    }
}
