//! One pass over all objects and logs, for the work that no job stands for: segments from before there was an archive,
//! and unused objects that were not ours to delete.

use super::job::{Job, Kind};
use super::keys;
use crate::base::keyspace::Space;
use crate::base::store::{Found, Intact, StoreError, Tx};
use crate::base::{Deletes, Env, limits};
use crate::log::{self, Head};

const SLICE_ENTRIES: u32 = 256;

/// Has the survey made again under the settings that are picked.
pub fn forget(tx: &mut Tx, is_picked: impl Fn(Deletes) -> bool) {
    let all = [Deletes::Own, Deletes::All, Deletes::None];
    all.into_iter()
        .filter(|deletes| is_picked(*deletes))
        .for_each(|deletes| tx.delete(keys::survey(deletes)));
}

/// For a reset, which deletes logs without a word to the archive.
pub fn restart(tx: &mut Tx) {
    forget(tx, |_| true);
}

/// Returns whether there was anything to do.
pub fn slice(env: &Env) -> Result<bool, StoreError> {
    let key = keys::survey(env.settings.archive_deletes);
    let place = env.get(&key).intact()?.flatten();
    let after = place.clone().unwrap_or(keys::all_objects().into());
    let (range, then) = match Space::of(&after) {
        Some(Space::Archive) => (keys::all_objects().range(), Space::Head.key().into()),
        Some(_) => (Space::Head.key().range(), Vec::new()),
        None => return Ok(false),
    };
    let page = env.scan(&range.after(&after).first(SLICE_ENTRIES))?;
    let next = page.entries.last().filter(|_| !page.is_last).map_or(then, |last| last.key.clone());
    env.transact(|tx| {
        if tx.get(&key).intact()?.flatten() == place {
            let now_ms = tx.now_ms();
            page.entries.iter().filter_map(|entry| job_for(entry, now_ms)).try_for_each(|job| job.add(tx))?;
            tx.put(key.clone(), next.clone());
        }
        Ok(true)
    })
}

fn job_for(Found { key, value }: &Found, due_ms: u64) -> Option<Job> {
    if Space::of(key) == Some(Space::Archive) {
        let id = keys::object_id(key)?;
        return Some(Job {
            due_ms,
            kind: Kind::Collect,
            log: id.log,
            records: id.last_seq_num..id.last_seq_num + 1,
        });
    }
    let head = Head::decode(value.as_ref().ok()?).ok()?;
    let job = Job { due_ms, kind: Kind::MoveOn, log: log::keys::log(key)?, records: 0..head.open_seq_num() };
    (head.stored_bytes() >= limits::ARCHIVE_IDLE_MIN_BYTES as u64 && head.open_seq_num() > 0).then_some(job)
}
