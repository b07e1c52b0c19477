//! Brings older data to the current format, one bounded slice for each slice of the sweep.
//!
//! A slice commits its changes together with its place, so an upgrade can be killed anywhere, and any node
//! can carry it on. Meanwhile the handler reads both forms, and writes the new one.
//!
//! To change the format, add a migration to the end of the list and raise `format::MIGRATIONS`.

use crate::api::s2::control::token_expiry;
use crate::base::format::{self, Format};
use crate::base::keyspace::Space;
use crate::base::store::{Range, Scan, StoreError, Tx, checksum};
use crate::base::{Env, limits};
use crate::log;

/// Does one slice, given where the last ended, which is empty at first. Returns where it ends, or `None`
/// once all is done.
type Migration = fn(&Env, &mut Tx, &[u8]) -> Result<Option<Vec<u8>>, StoreError>;

const MIGRATIONS: [Migration; format::MIGRATIONS] = [add_checksums, merge_old_logs, token_expiry::adopt_old];

/// Does the slice that follows `seen`, or mends the record of a format that is current.
pub fn slice(env: &Env, seen: &Format) -> Result<(), StoreError> {
    env.transact(|tx| {
        // Another sweep may have got here first.
        if Format::get(tx)? != *seen {
            return Ok(());
        }
        let Some(migration) = MIGRATIONS.get(seen.done) else { return seen.put(tx) };
        match migration(env, tx, &seen.after)? {
            Some(after) => Format::at(seen.done, after),
            None => Format::at(seen.done + 1, Vec::new()),
        }
        .put(tx)
    })
}

/// Where the slice that follows `seen` starts, for the log.
pub fn place(seen: &Format) -> String {
    let step = format!("step {} of {}", seen.done.saturating_add(1), MIGRATIONS.len());
    if seen.is_current() {
        "at mending the record of the format".into()
    } else if seen.after.is_empty() {
        format!("at the start of {step}")
    } else {
        format!("in {step}, after the key `{}`", seen.after.escape_ascii())
    }
}

fn scan(range: Range) -> Scan {
    Scan { max_bytes: limits::READ_SCAN_BYTES as u32, ..range.first(limits::UPGRADE_SLICE_ENTRIES) }
}

/// Writes again each value that has no checksum, in key order. `Format::demands_checksum` counts on that.
fn add_checksums(env: &Env, tx: &mut Tx, after: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
    let mut entries = env.store.scan(&scan(Range::new([0], Space::Usage.key()).after(after)))?;
    let mut old = Vec::new();
    let mut is_last_new = false;
    for entry in &mut entries {
        is_last_new = checksum::remove(&entry.key, &mut entry.value);
        if !is_last_new && !Format::is_key(&entry.key) {
            old.push(entry.key.as_slice());
        }
    }
    tx.prefetch(&old)?;
    for key in old {
        if let Some(value) = tx.get(key)? {
            tx.put(key, value);
        }
    }
    Ok(entries.pop().map(|last| match (Space::of(&last.key), log::log_of_key(&last.key)) {
        (Some(Space::UsageTotal), _) => Space::UsageTotal.key().range().end.max(last.key),
        // The rest of this log is newer still, and its writers may add to it faster than this could follow.
        (Some(space @ (Space::Chunk | Space::TimeIndex)), Some(log)) if is_last_new => {
            Vec::from(space.key().number(log.0).bytes([0xFF; 16])).max(last.key)
        }
        _ => last.key,
    }))
}

/// Format 1 had no segments, so none of its logs has a task that merges its chunks.
fn merge_old_logs(env: &Env, tx: &mut Tx, after: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
    let mut page = env.scan(&scan(Space::Head.key().range().after(after)))?;
    page.entries.iter().for_each(|head| log::merge_all(tx, head));
    Ok(page.entries.pop().filter(|_| !page.is_last).map(|last| last.key))
}
