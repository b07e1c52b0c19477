//! Keeps a transaction that meets conflict after conflict from starving: it gets a turn alone.
//!
//! This only aids fairness. Validation keeps commits correct, so nobody waits here for long, even behind
//! a guest that has run away in mid-turn.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedRwLockWriteGuard, RwLock, RwLockReadGuard};
use tokio::time::timeout;

/// A plain retry nearly always succeeds, and costs others nothing. Frequent turns would form a convoy.
const CONFLICTS_BEFORE_A_TURN: u32 = 5;
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Turns(Arc<RwLock<()>>);

pub type Turn = OwnedRwLockWriteGuard<()>;

impl Turns {
    /// Takes a turn if one is owed. Hold it from before the first read until the commit is buffered.
    pub async fn take(&self, conflicts: u32) -> Option<Turn> {
        if conflicts < CONFLICTS_BEFORE_A_TURN {
            // What is read during another's turn would be stale by the time it could be committed.
            drop(self.give_way().await);
            return None;
        }
        timeout(PATIENCE, self.0.clone().write_owned()).await.ok()
    }

    /// Whether a transaction has a turn, or waits for one.
    #[cfg(any(feature = "cassandra", feature = "mongodb"))]
    pub fn is_taken(&self) -> bool {
        self.0.try_read().is_err()
    }

    /// Waits until nobody has a turn. Hold the result while validating and buffering a commit.
    pub async fn give_way(&self) -> Option<RwLockReadGuard<'_, ()>> {
        match self.0.try_read() {
            Ok(guard) => Some(guard),
            Err(_) => timeout(PATIENCE, self.0.read()).await.ok(),
        }
    }
}
