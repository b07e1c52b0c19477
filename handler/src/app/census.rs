//! Finds the logs and rows that nothing owns, in bounded steps, while others write.
//!
//! It takes a window of ids at a time: it notes those that have data, strikes out those that have an owner,
//! and looks again at the rest. An owner is written no later than its data, and hands it to a task or a job
//! when it goes. Those are read after the owners, so no handover is missed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::owners::{self, Owner};
use crate::api::dynamodb::tables::audit as tables;
use crate::base::due::{self, Progress, Task};
use crate::base::keyspace::Key;
use crate::base::store::{Found, Intact, Range, Scan, StoreError, Tx};
use crate::base::{Env, limits};
use crate::catalog::orphans;
use crate::log::{self, LogId, Writer};

/// Ids in a window, at a bit each.
const WINDOW_IDS: u64 = 1 << 20;
/// Scans in one step of noting ids, and orphans in one step.
const STEP_IDS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Census {
    first_id: u64,
    /// The lowest id with data beyond this window.
    next_window: Option<u64>,
    unowned: Vec<u8>,
    stage: Stage,
    /// The key that the stage goes on from.
    from: Vec<u8>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    Start,
    /// These two go through their kinds of keys by number.
    Data(usize),
    Owners(usize),
    Jobs,
    Tasks,
    Orphans,
}

#[derive(Default)]
pub struct Step {
    pub orphans: Vec<u64>,
    /// Keys among the logs and rows that are too short to have an id.
    pub strays: Vec<Vec<u8>>,
    /// An owner that is damaged. What it owns will be among the orphans.
    pub damaged_owner: Option<Vec<u8>>,
    pub is_last: bool,
}

impl Census {
    pub fn step(&mut self, env: &Env) -> Result<Step, StoreError> {
        let mut step = Step::default();
        let next = match self.stage {
            Stage::Start => Some(Stage::Data(0)),
            Stage::Data(kind) => match owners::owned_prefixes().get(kind) {
                Some(prefix) => self.note(env, prefix, &mut step.strays)?.then_some(Stage::Data(kind + 1)),
                None => Some(Stage::Owners(0)),
            },
            Stage::Owners(kind) => match Owner::ALL.get(kind) {
                Some(owner) => {
                    let owned = |entry: &Found| {
                        let owned =
                            entry.value.as_ref().ok().and_then(|value| owner.owned(&entry.key, value).ok());
                        if owned.is_none() {
                            step.damaged_owner = Some(entry.key.clone());
                        }
                        owned.into_iter().flatten().map(|(id, _)| id).collect()
                    };
                    self.strike(env, owner.prefix().range(), owned)?.then_some(Stage::Owners(kind + 1))
                }
                None => Some(Stage::Jobs),
            },
            Stage::Jobs => {
                let owned =
                    |job: &Found| Vec::from_iter(job.value.as_deref().ok().and_then(tables::rows_of_job));
                self.strike(env, tables::all_jobs().range(), owned)?.then_some(Stage::Tasks)
            }
            Stage::Tasks => {
                let soon = due::until(env.now_ms().saturating_add(2 * limits::SWEEP_RETRY_MAX_MS));
                let owned = |entry: &Found| match Task::parse(&entry.key) {
                    Ok((log::RECLAIM, subject)) => Vec::from_iter(log::purged_by(subject).map(|log| log.0)),
                    _ => Vec::new(),
                };
                self.strike(env, soon, owned)?.then_some(Stage::Orphans)
            }
            Stage::Orphans => {
                step.orphans = self.take_orphans(env)?;
                if self.unowned.is_empty() {
                    step.is_last = self.next_window.is_none();
                    *self = Self { first_id: self.next_window.unwrap_or(0), ..Self::default() };
                }
                None
            }
        };
        if let Some(stage) = next {
            (self.stage, self.from) = (stage, Vec::new());
        }
        Ok(step)
    }

    fn bit(&self, id: u64) -> Option<(usize, u8)> {
        let offset = id.checked_sub(self.first_id).filter(|offset| *offset < WINDOW_IDS)?;
        Some(((offset / 8) as usize, 1 << (offset % 8)))
    }

    /// Notes ids that have keys after `prefix`, leaping from each to the next. Returns whether it has all.
    fn note(&mut self, env: &Env, prefix: &Key, strays: &mut Vec<Vec<u8>>) -> Result<bool, StoreError> {
        let window = prefix.clone().range().from(&prefix.clone().number(self.first_id));
        for _ in 0..STEP_IDS {
            let scan = Scan { max_bytes: 16 * 1024, ..window.clone().from(&self.from).first(128) };
            let entries = env.store.scan(&scan)?;
            let Some(last) = entries.last() else { return Ok(true) };
            for entry in &entries {
                let Some(id) = owners::id_in(&entry.key) else {
                    strays.push(entry.key.clone());
                    continue;
                };
                let Some((byte, bit)) = self.bit(id) else {
                    self.next_window = Some(self.next_window.map_or(id, |next| next.min(id)));
                    return Ok(true);
                };
                self.unowned.resize(self.unowned.len().max(byte + 1), 0);
                self.unowned[byte] |= bit;
            }
            self.from = match owners::id_in(&last.key) {
                Some(id) => prefix.clone().number(id).range().end,
                None => [&last.key[..], &[0]].concat(),
            };
        }
        Ok(false)
    }

    /// Strikes out what one page of a range owns. Returns whether there is no need for another.
    fn strike(
        &mut self,
        env: &Env,
        range: Range,
        owned: impl FnMut(&Found) -> Vec<u64>,
    ) -> Result<bool, StoreError> {
        if self.unowned.iter().all(|byte| *byte == 0) {
            return Ok(true);
        }
        let page = env.scan(&owners::page(range.from(&self.from)))?;
        for id in page.entries.iter().flat_map(owned) {
            if let Some((byte, bit)) = self.bit(id)
                && let Some(byte) = self.unowned.get_mut(byte)
            {
                *byte &= !bit;
            }
        }
        self.from = page.entries.last().map_or(Vec::new(), |last| [&last.key[..], &[0]].concat());
        Ok(page.is_last)
    }

    /// Takes some of the ids that are left, and returns those that still have data.
    fn take_orphans(&mut self, env: &Env) -> Result<Vec<u64>, StoreError> {
        let (mut ids, mut orphans) = (Vec::new(), BTreeSet::new());
        while ids.len() < STEP_IDS
            && let Some(byte) = self.unowned.pop()
        {
            let first = self.first_id.saturating_add(8 * self.unowned.len() as u64);
            ids.extend((0..8).filter(|bit| byte >> bit & 1 == 1).map(|bit| first.saturating_add(bit)));
        }
        for id in ids {
            for prefix in owners::owned_prefixes() {
                if !orphans.contains(&id) && !env.store.scan(&prefix.number(id).range().first(1))?.is_empty()
                {
                    orphans.insert(id);
                }
            }
        }
        Ok(orphans.into_iter().collect())
    }
}

/// The task that frees the orphans. It waits while any owner is damaged, whose data would be among them.
pub fn collect(env: &Env, tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    let stored = tx.get(&orphans::progress_key()).intact()?.flatten();
    let mut census: Census = stored.and_then(|stored| postcard::from_bytes(&stored).ok()).unwrap_or_default();
    let step = census.step(env)?;
    if let Some(key) = step.damaged_owner {
        return Err(env.damaged(&key));
    }
    for id in step.orphans {
        // Logs, tables and indexes take their ids from one counter, so one of these finds nothing.
        Writer::delete_by_id(tx, LogId(id))?;
        tables::purge_orphan(tx, id)?;
    }
    if step.is_last {
        tx.delete(orphans::progress_key());
        return Ok(Progress::Done);
    }
    let stored = postcard::to_allocvec(&census).map_err(|error| StoreError::Failed(error.to_string()))?;
    tx.put(orphans::progress_key(), stored);
    Ok(Progress::More)
}
