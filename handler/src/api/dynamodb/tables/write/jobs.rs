//! Work that visits every row of a table or an index. The sweep runs it a bounded step at a time.
//!
//! A job is started by the transaction that changes the table's record, which every write reads. So a write
//! either committed before that, and the job's scans see it, or knows of the change and follows it itself.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::change::Change;
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::stored::keys::{self, Place, Subject};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::ttl::Ttl;
use crate::base::due::Progress;
use crate::base::store::{Found, Intact, Scan, StoreError, Tx, parse_json};
use crate::base::{Env, ids, limits, usage};
use crate::catalog::orphans;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Backfill { index_id: u64 },
    ScheduleExpiries { ttl: Ttl },
    CancelExpiries { ttl: Ttl },
    PurgeIndex { index_id: u64 },
    PurgeTable { ttl: Option<Ttl> },
}

#[derive(Serialize, Deserialize)]
struct Job {
    table: String,
    table_id: u64,
    work: Work,
    /// The key of the last row that has been visited.
    after: Vec<u8>,
}

pub fn start(tx: &mut Tx, table: &Table, work: Work) -> Result<(), StoreError> {
    Job { table: table.name.clone(), table_id: table.id, work, after: Vec::new() }.start(tx)
}

/// Frees the rows, tags and counts of a table or an index that has no definition any more.
pub fn purge_orphan(tx: &mut Tx, id: u64) -> Result<(), StoreError> {
    tx.delete(keys::tags(id));
    Job { table: String::new(), table_id: id, work: Work::PurgeTable { ttl: None }, after: Vec::new() }
        .start(tx)
}

/// The id of the rows that the job stored as `value` is purging.
pub fn rows_of_job(value: &[u8]) -> Option<u64> {
    let job: Job = parse_json(value).ok()?;
    matches!(job.work, Work::PurgeIndex { .. } | Work::PurgeTable { .. }).then(|| job.rows_id())
}

pub fn step(env: &Env, tx: &mut Tx, id: u64) -> Result<Progress, StoreError> {
    let Some(job) = tx.get_json::<Job>(&keys::job(id)).intact()? else {
        // If it was a purge, its rows are orphans now. Other work is started again by the call that started it.
        orphans::delete_owner(tx, &keys::job(id));
        return Ok(Progress::Done);
    };
    let Some(mut job) = job else { return Ok(Progress::Done) };
    let rows = keys::rows(job.rows_id());
    let range = rows.clone().range().after(&job.after);
    let scan = Scan { max_bytes: limits::READ_SCAN_BYTES as u32, ..range.first(limits::SWEEP_TASK_ITEMS) };
    let entries = env.scan(&scan)?.entries;
    tx.held_bytes += entries.iter().flat_map(|entry| &entry.value).map(Vec::len).sum::<usize>();
    let last = entries.last().map(|entry| entry.key.clone());
    let is_wanted = job.visit(tx, rows.len(), entries)?;
    match last.filter(|_| is_wanted) {
        Some(last) => {
            job.after = last;
            tx.put_json(keys::job(id), &job).map(|()| Progress::More)
        }
        None => {
            tx.delete(keys::job(id));
            Ok(Progress::Done)
        }
    }
}

impl Job {
    fn start(&self, tx: &mut Tx) -> Result<(), StoreError> {
        let id = ids::next(tx)?;
        Subject::Job(id).schedule(tx, tx.now_ms());
        tx.put_json(keys::job(id), self)
    }

    fn rows_id(&self) -> u64 {
        if let Work::PurgeIndex { index_id } = self.work { index_id } else { self.table_id }
    }

    /// Takes back the expiry of a row. That of a damaged one stays, and finds nothing to do.
    fn cancel_expiry(&self, tx: &mut Tx, ttl: &Ttl, place: &Place, entry: Found) -> Result<(), StoreError> {
        let Ok(value) = entry.value else { return Ok(()) };
        let cancel = |row| ttl.reschedule(tx, &self.table, place, Some(&row), None);
        Row::decode(value).and_then(cancel).intact().map(drop)
    }

    /// Does the work for the rows that a scan found, or finishes it if there are none.
    ///
    /// Returns false if the work has lost its point.
    fn visit(&self, tx: &mut Tx, prefix_len: usize, entries: Vec<Found>) -> Result<bool, StoreError> {
        let place = |key: &[u8]| Place::stored(&key[prefix_len..]);
        match &self.work {
            Work::Backfill { index_id } => {
                let Some(mut table) = Table::find(tx, &self.table)? else { return Ok(false) };
                let Some(at) = table.indexes.iter().position(|index| index.id == *index_id) else {
                    return Ok(false);
                };
                if entries.is_empty() {
                    table.indexes[at].backfilling = false;
                    table.save(tx)?;
                }
                let rows = current(tx, &entries)?.into_iter().map(|(key, row)| (place(key), row)).collect();
                backfill(tx, &table, at, rows)?;
            }
            Work::ScheduleExpiries { ttl } => {
                if Table::find(tx, &self.table)?.is_none_or(|table| table.ttl.as_ref() != Some(ttl)) {
                    return Ok(false);
                }
                // A damaged item is passed over, so that the others expire.
                let entries: Vec<_> = entries.into_iter().filter(|entry| entry.value.is_ok()).collect();
                for (key, row) in current(tx, &entries)? {
                    ttl.reschedule(tx, &self.table, &place(key), None, Some(&row))?;
                }
            }
            Work::CancelExpiries { ttl } => {
                for entry in entries {
                    self.cancel_expiry(tx, ttl, &place(&entry.key), entry)?;
                }
            }
            Work::PurgeIndex { .. } => entries.into_iter().for_each(|entry| tx.delete(entry.key)),
            Work::PurgeTable { ttl } => {
                if entries.is_empty() {
                    usage::forget_totals(tx, self.table_id);
                }
                for entry in entries {
                    tx.delete(entry.key.clone());
                    if let Some(ttl) = ttl {
                        self.cancel_expiry(tx, ttl, &place(&entry.key), entry)?;
                    }
                }
            }
        }
        Ok(true)
    }
}

/// Reads the scanned items again in the transaction, so that it cannot act on one that has changed.
fn current<'a>(tx: &mut Tx, entries: &'a [Found]) -> Result<Vec<(&'a [u8], Row)>, StoreError> {
    let keys: Vec<&[u8]> = entries.iter().map(|entry| entry.key.as_slice()).collect();
    tx.prefetch(&keys)?;
    let mut rows = Vec::new();
    for key in keys {
        rows.extend(Row::found(tx.get(key)?)?.map(|row| (key, row)));
    }
    Ok(rows)
}

/// Rewrites each item as it is, in one index. That adds the entry unless a writer has added it already.
fn backfill(tx: &mut Tx, table: &Table, at: usize, rows: Vec<(Place, Row)>) -> Result<(), StoreError> {
    let index = &table.indexes[at];
    let mut keys = Vec::new();
    for (place, row) in &rows {
        keys.extend(index.entry(table, place, row)?.map(|entry| entry.key));
    }
    tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    for (place, row) in rows {
        let change = Change { place, old: Some(row.clone()), new: Some(Cow::Owned(row)) };
        change.store_in_index(tx, table, index, &mut Consumed::default())?;
    }
    Ok(())
}
