//! Spaces the syncs out while the processor, and not the disk, is what holds writers back.
//!
//! A sync costs processor time too, much the same for a small group as for a large one.

use std::time::Instant;

use tokio::runtime::{Handle, RuntimeMetrics};

use crate::limits;

/// After a smaller group the next starts at once, so that a few writers are never delayed by other load.
const CROWD: usize = 8;

/// Watches the runtime that opened the store, if one did.
pub struct Pace(Option<RuntimeMetrics>);

impl Pace {
    pub fn of_this_runtime() -> Self {
        Self(Handle::try_current().ok().map(|runtime| runtime.metrics()))
    }

    /// When the next group may start. Ask before this one's writers are woken, which makes every worker busy.
    pub fn next_start(&self, started: Instant, commits: usize) -> Instant {
        if commits >= CROWD && self.is_saturated() { started + limits::BUSY_SYNC_INTERVAL } else { started }
    }

    fn is_saturated(&self) -> bool {
        // The count is odd while a worker is parked.
        self.0.as_ref().is_some_and(|runtime| {
            (0..runtime.num_workers()).all(|worker| runtime.worker_park_unpark_count(worker) % 2 == 0)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn only_a_crowd_on_a_busy_runtime_waits() {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let (pace, now) = (Arc::new(runtime.block_on(async { Pace::of_this_runtime() })), Instant::now());
        let on_the_worker = pace.clone();
        let starts =
            runtime.spawn(async move { [CROWD - 1, CROWD].map(|n| on_the_worker.next_start(now, n)) });
        assert_eq!(runtime.block_on(starts).unwrap(), [now, now + limits::BUSY_SYNC_INTERVAL]);
        while pace.next_start(now, CROWD) != now {
            assert!(now.elapsed().as_secs() < 30, "an idle runtime counts as busy");
            std::thread::yield_now();
        }
    }
}
