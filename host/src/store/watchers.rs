//! Wakes those who watch a key when it may have changed.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::buffer::Group;
use super::{Result, Value};

#[derive(Default)]
pub struct Watchers {
    by_key: Mutex<HashMap<Vec<u8>, Watched>>,
}

#[derive(Default)]
struct Watched {
    notify: Arc<Notify>,
    watchers: usize,
}

impl Watchers {
    /// Waits until `read` gives something other than `seen`.
    pub async fn watch<F>(&self, key: &[u8], seen: Option<&[u8]>, read: impl Fn() -> F) -> Result<Value>
    where
        F: Future<Output = Result<Value>>,
    {
        self.watch_and_recheck(key, seen, read, None).await
    }

    /// As `watch`, for a store that may miss a change. It reads again whenever it has waited for `recheck`.
    pub async fn watch_and_recheck<F>(
        &self,
        key: &[u8],
        seen: Option<&[u8]>,
        read: impl Fn() -> F,
        recheck: Option<Duration>,
    ) -> Result<Value>
    where
        F: Future<Output = Result<Value>>,
    {
        let subscription = Subscription::new(self, key);
        loop {
            // Listening starts before the read, so that a change between the two is not missed.
            let changed = subscription.notify.notified();
            let value = read().await?;
            if value.as_deref() != seen {
                return Ok(value);
            }
            drop(value);
            match recheck {
                // Boxed, so that a follower on another store has no room set aside for a timer.
                Some(recheck) => _ = Box::pin(tokio::time::timeout(recheck, changed)).await,
                None => changed.await,
            }
        }
    }

    /// Wakes the watchers of what a group changed, once it is durable.
    pub fn wake(&self, group: &Group) {
        let by_key = self.by_key.lock();
        if group.range_deletes.is_empty() && group.writes.len() < by_key.len() {
            group.writes.keys().filter_map(|key| by_key.get(key)).for_each(|key| key.notify.notify_waiters());
        } else {
            let touched = by_key.iter().filter(|(key, _)| group.lookup(key).is_some());
            touched.for_each(|(_, key)| key.notify.notify_waiters());
        }
    }

    pub fn wake_keys<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) {
        let by_key = self.by_key.lock();
        keys.filter_map(|key| by_key.get(key)).for_each(|key| key.notify.notify_waiters());
    }

    pub fn wake_all(&self) {
        self.by_key.lock().values().for_each(|key| key.notify.notify_waiters());
    }
}

struct Subscription<'a> {
    watchers: &'a Watchers,
    key: &'a [u8],
    notify: Arc<Notify>,
}

impl<'a> Subscription<'a> {
    fn new(watchers: &'a Watchers, key: &'a [u8]) -> Self {
        let mut by_key = watchers.by_key.lock();
        let watched = by_key.entry(key.to_vec()).or_default();
        watched.watchers += 1;
        Self { watchers, key, notify: watched.notify.clone() }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut by_key = self.watchers.by_key.lock();
        match by_key.get_mut(self.key) {
            Some(watched) if watched.watchers > 1 => watched.watchers -= 1,
            _ => _ = by_key.remove(self.key),
        }
    }
}
