//! Deletes the objects that are of no more use. An object's entry goes only after the object.

use super::job::Job;
use super::object::{self, Object, STORED_BYTES, State};
use super::{keys, survey};
use crate::base::store::{Intact, Range, Scan, StoreError, Tx, parse_json};
use crate::base::{Deletes, Env, limits, usage};
use crate::log;
use crate::log::stub::{ObjectId, Stub};

/// Objects in one slice, and pieces in one scan for their stubs.
const SLICE_OBJECTS: u32 = 16;
const SCAN_PIECES: u32 = 64;
/// How long after an upload was given up it might still arrive.
const LATE_MS: u64 = 24 * 60 * 60 * 1000;

pub fn run(env: &Env, job: &Job) -> Result<(), StoreError> {
    let (mut range, mut rest) = (keys::objects_from(job.log, job.records.start), None);
    'pages: loop {
        let entries = env.list(range.clone(), SLICE_OBJECTS)?;
        let objects = entries
            .iter()
            .filter_map(|entry| keys::object_id(&entry.key).zip(parse_json::<Object>(&entry.value).ok()));
        let mut is_past = true;
        for (id, object) in objects.filter(|(_, object)| object.first_seq_num < job.records.end) {
            // Uploads that were tried again share a last record, and a slice does not end among them.
            if rest.is_some_and(|rest| id.last_seq_num >= rest) {
                break 'pages;
            }
            collect(env, job, id, object)?;
            is_past = false;
        }
        match entries.get(SLICE_OBJECTS as usize - 1).filter(|_| !is_past) {
            Some(last) => {
                (range, rest) =
                    (range.after(&last.key), keys::object_id(&last.key).map(|id| id.last_seq_num + 1))
            }
            None => return env.transact(|tx| job.take(tx)).map(drop),
        }
    }
    env.transact(|tx| {
        job.take(tx)?;
        rest.map_or(Ok(()), |rest| {
            Job { due_ms: tx.now_ms(), records: rest..job.records.end, ..*job }.add(tx)
        })
    })
}

fn collect(env: &Env, job: &Job, id: ObjectId, object: Object) -> Result<(), StoreError> {
    let now_ms = env.now_ms();
    let state = match object.state {
        State::Uploading { until_ms } | State::Doomed { until_ms } if now_ms < until_ms => return Ok(()),
        State::Stored if is_used(env, id, object.first_seq_num)? => return Ok(()),
        State::Uploading { .. } => State::Doomed { until_ms: now_ms + LATE_MS },
        State::Doomed { .. } | State::Stored | State::Unused => State::Unused,
    };
    let may_delete = match env.settings.archive_deletes {
        Deletes::Own => env.archive().is_some_and(|(_, owner)| owner == object.owner),
        deletes => deletes == Deletes::All,
    };
    // From here on no upload can leave stubs that lead to it.
    let is_marked = env.transact(|tx| {
        let is_same = tx.get_json(&keys::object(id)).intact()?.flatten().as_ref() == Some(&object);
        if is_same {
            mark(tx, job, id, &object, state)?;
        }
        if !may_delete {
            // Should the setting change, it must be found again.
            survey::forget(tx, |deletes| deletes != env.settings.archive_deletes);
        }
        Ok::<_, StoreError>(is_same)
    })?;
    if !(is_marked && may_delete) {
        return Ok(());
    }
    object::reach(env)?.0.delete(&id.name())?;
    if state != State::Unused {
        return Ok(());
    }
    env.transact(|tx| {
        tx.delete(keys::object(id));
        Ok(())
    })
}

fn mark(tx: &mut Tx, job: &Job, id: ObjectId, object: &Object, state: State) -> Result<(), StoreError> {
    if object.state == State::Stored {
        tx.usage.add_total(usage::SERVER, STORED_BYTES, -(object.bytes as i64));
    }
    if let State::Doomed { until_ms } = state {
        Job { due_ms: until_ms, records: object.first_seq_num..id.last_seq_num + 1, ..*job }.add(tx)?;
    }
    tx.put_json(keys::object(id), &Object { state, ..object.clone() })
}

/// Whether a stub leads to it, or a damaged entry that may be one. Once none does, none ever will.
fn is_used(env: &Env, id: ObjectId, first_seq_num: u64) -> Result<bool, StoreError> {
    let mut range =
        Range::new(log::keys::chunk(id.log, first_seq_num), log::keys::chunk(id.log, id.last_seq_num + 1));
    loop {
        let page = env
            .scan(&Scan { max_bytes: limits::READ_SCAN_BYTES as u32, ..range.clone().first(SCAN_PIECES) })?;
        let leads_elsewhere = |value: &Vec<u8>| {
            Stub::decode(id.log, value).is_ok_and(|stub| stub.is_none_or(|stub| stub.object != id))
        };
        if !page.entries.iter().all(|entry| entry.value.as_ref().is_ok_and(leads_elsewhere)) {
            return Ok(true);
        }
        match page.entries.last().filter(|_| !page.is_last) {
            Some(last) => range = range.after(&last.key),
            None => return Ok(false),
        }
    }
}
