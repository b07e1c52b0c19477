//! Checks a table's items and indexes against each other, and says what the entries of tables own.

use super::stored::keys::{self, Place};
use super::stored::row::Row;
use super::stored::table::{Index, Table};
use crate::base::findings::{Claim, Findings};
use crate::base::keyspace::Key;
use crate::base::store::{Found, Scan, StoreError, parse_json};
use crate::base::{Env, limits};

pub use super::stored::keys::{all_jobs, all_rows, all_tags, table as table_key};
pub use super::write::jobs::{purge_orphan, rows_of_job};

/// The ids of the rows of the table that is stored as `value`, each with its name.
pub fn rows_of_table(value: &[u8]) -> Result<Vec<(u64, String)>, StoreError> {
    let Table { id, name, indexes, .. } = parse_json(value)?;
    let indexes = indexes.iter().map(|index| (index.id, format!("index `{}` of table `{name}`", index.name)));
    Ok([(id, format!("table `{name}`"))].into_iter().chain(indexes).collect())
}

/// Checks some of the rows of `id` in the table that is stored as `entry`. Returns the next `after`, if any.
pub fn audit_rows(
    env: &Env,
    entry: (&[u8], &[u8]),
    id: u64,
    after: &[u8],
    findings: &mut Findings,
) -> Result<Option<Vec<u8>>, StoreError> {
    let table: Table = parse_json(entry.1)?;
    let index = table.indexes.iter().find(|index| index.id == id);
    let scan = keys::rows(id).range().after(after).first(limits::SWEEP_TASK_ITEMS);
    let page = env.scan(&Scan { max_bytes: limits::CHUNK_BYTES as u32, ..scan })?;
    findings.checked += page.entries.len() as u64;
    let rows: Vec<_> = page.entries.iter().map(|found| sound_row(&table, index, found)).collect();
    let mut claims = Vec::new();
    for (found, row) in page.entries.iter().zip(&rows) {
        let Some((place, row)) = row else {
            findings.add(describe_row(&table, found));
            continue;
        };
        let (table, key) = (&table, found.key.as_slice());
        let given = || vec![entry, (key, row.encoded())];
        if let Some(index) = index {
            let holds = move |item: Option<&[u8]>| {
                let Some(Ok(item)) = item.map(|item| Row::decode(item.into())) else { return false };
                let due = index.entry(table, place, &item).ok().flatten();
                due.is_some_and(|due| *due.key == *key && due.row.encoded() == row.encoded())
            };
            let problem = move || format!("its entry for {} matches no item", item_name(table, row));
            let key = table.item_key(place).into();
            claims.push(Claim { given: given(), key, holds: Box::new(holds), problem: Box::new(problem) });
            continue;
        }
        // What an entry holds is compared from the side of the index.
        for index in table.indexes.iter().filter(|index| !index.backfilling) {
            let problem = move || format!("{} is missing from index `{}`", item_name(table, row), index.name);
            claims.extend(index.entry(table, place, row)?.map(|due| Claim {
                given: given(),
                key: due.key.into(),
                holds: Box::new(|entry| entry.is_some()),
                problem: Box::new(problem),
            }));
        }
    }
    findings.test(env, &claims)?;
    Ok(page.entries.last().filter(|_| !page.is_last).map(|last| last.key.clone()))
}

/// A row and its item's place in the table, if it decodes and stands where its attributes say.
fn sound_row(table: &Table, index: Option<&Index>, found: &Found) -> Option<(Place, Row)> {
    let row = Row::decode(found.value.clone().ok()?).ok()?;
    let item = row.item().ok()?;
    let place = table.key.place(item)?;
    let key: Key = match index {
        Some(index) => keys::rows(index.id).bytes(index.key.place(item)?).bytes(&place),
        None => table.item_key(&place),
    };
    (*key == *found.key).then_some((place, row))
}

fn item_name(table: &Table, row: &Row) -> String {
    let key = row.item().map(|item| Row::new(table.key.pick(item)));
    key.map_or("an item".into(), |key| format!("the item {}", String::from_utf8_lossy(key.json())))
}

fn describe_row(table: &Table, found: &Found) -> String {
    match found.value.clone().ok().and_then(|value| Row::decode(value).ok()) {
        Some(row) if row.item().is_ok() => format!("{} is not where its key puts it", item_name(table, &row)),
        _ => format!("the item at {} is damaged", place_name(&found.key)),
    }
}

/// A row's key after its id: the hash of its partition key, and its sort key. A damaged item says no more.
pub fn place_name(key: &[u8]) -> String {
    hex::encode(key.get(keys::rows(0).len()..).unwrap_or_default())
}
