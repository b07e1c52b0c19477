//! How far a mapping has got. Without it, or if it is damaged, the mapping starts from its beginning.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::keys;
use super::mapping::Source;
use crate::base::store::{Intact, StoreError};
use crate::base::{Env, limits};
use crate::catalog::changes::{Part, ShardId};
use crate::log::Reader;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub lease: Option<Lease>,
    /// Those that have waited longest for an invocation come first. `None` until the mapping has started.
    pub lanes: Option<Vec<Lane>>,
    /// What last went wrong, until all is well again.
    pub problem: Option<String>,
    /// For each log, the records that it last found gone.
    pub lost: BTreeMap<u64, Range<u64>>,
    pub invocations: u64,
    pub errors: u64,
    pub abandoned: u64,
}

/// Only its holder may invoke the function. It goes by the real clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub worker: u64,
    pub until_ms: u64,
}

impl Lease {
    /// A lease that seems to last far too long was taken before the clock stepped back, and counts as over.
    pub fn left_ms(self, wall_ms: u64) -> u64 {
        self.until_ms.checked_sub(wall_ms).filter(|ms| *ms <= 2 * limits::MAPPING_LEASE_MS).unwrap_or(0)
    }
}

/// The records of one shard whose partition keys hash to one of its slots. They are delivered in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lane {
    pub shard: ShardId,
    pub part: Part,
    pub slot: u8,
    pub slots: u8,
    /// All of its records below this number of the log are dealt with.
    pub next: u64,
    /// Where the batches end that must be tried again, the nearest last. Bisecting adds to them.
    pub bounds: Vec<u64>,
    pub retry: Option<Retry>,
    /// Since when it has had a batch that waits for its window.
    pub gathering_since_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub at_ms: u64,
    /// All the attempts that came to nothing, and those of them in which the function ran and failed.
    pub attempts: u32,
    pub failures: u32,
}

impl Lane {
    /// The lanes of a shard.
    pub fn all(shard: ShardId, part: Part, slots: u8, next: u64) -> impl Iterator<Item = Self> {
        let (retry, gathering_since_ms) = (None, None);
        (0..slots).map(move |slot| Self {
            shard,
            part,
            slot,
            slots,
            next,
            bounds: Vec::new(),
            retry,
            gathering_since_ms,
        })
    }

    /// Notes that the records below `next` are dealt with.
    pub fn pass(&mut self, next: u64) {
        self.bounds.retain(|bound| *bound > next);
        (self.next, self.retry, self.gathering_since_ms) = (next, None, None);
    }

    /// Puts the next attempt off, for longer each time.
    pub fn back_off(&mut self, now_ms: u64, has_function_failed: bool) {
        let Retry { attempts, failures, .. } = self.retry.unwrap_or_default();
        let wait_ms = (limits::INVOCATION_RETRY_MS << attempts.min(32)).min(limits::INVOCATION_RETRY_MAX_MS);
        self.retry = Some(Retry {
            at_ms: now_ms + wait_ms,
            attempts: attempts.saturating_add(1),
            failures: failures.saturating_add(has_function_failed.into()),
        });
    }
}

impl Progress {
    pub fn decode(value: Option<&[u8]>) -> Self {
        value.and_then(|value| serde_json::from_slice(value).ok()).unwrap_or_default()
    }

    pub fn load(env: &Env, uuid: &str) -> Result<Self, StoreError> {
        Ok(Self::decode(env.get(&keys::progress(uuid)).intact()?.flatten().as_deref()))
    }

    /// The age of the oldest record that has yet to be dealt with.
    pub fn lag_ms(&self, env: &Env, source: &Source) -> Result<u64, StoreError> {
        let (now_ms, mut lag_ms) = (env.now_ms(), 0);
        let logs = source.find(env, now_ms).intact()?.flatten().map(|stream| stream.logs);
        for (log, start) in logs.into_iter().flatten().zip(&source.starts) {
            let next = self.lanes.as_ref().map_or(Some(*start), |lanes| {
                lanes.iter().filter(|lane| lane.shard.part_index(log).is_some()).map(|lane| lane.next).min()
            });
            let Some(next) = next else { continue };
            // Damage must not keep a mapping from being described.
            let time_ms = Reader::open(env, log.log)
                .and_then(|reader| reader.rough_time_of_first(next, now_ms))
                .ok()
                .flatten();
            lag_ms = lag_ms.max(time_ms.map_or(0, |time_ms| now_ms.saturating_sub(time_ms)));
        }
        Ok(lag_ms)
    }
}
