//! The SQL of each call. A statement takes many rows at once, since each may be a round trip.

use std::collections::HashMap;

use spin_sdk::sqlite::Value as Parameter;
use spin_sdk::sqlite::Value::{Blob, Integer};
use tailrace_spin_provider::{Entry, Error, Range, Value, Writes, malformed};

use crate::database::{Database, Row};

/// Every build of SQLite takes 999 parameters. This is even, so that it parts no key from its value.
const STATEMENT_PARAMETERS: usize = 998;

pub fn get(database: &Database, keys: &[Vec<u8>]) -> Result<Vec<Value>, Error> {
    let parameters: Vec<_> = keys.iter().cloned().map(Blob).collect();
    let rows = in_batches(database, &parameters, "?", |keys| {
        format!("SELECT key, value FROM tailrace_entries WHERE key IN ({keys})")
    })?;
    let found: HashMap<_, _> = entries(rows)?.into_iter().map(|entry| (entry.key, entry.value)).collect();
    Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
}

pub fn scan(
    database: &Database,
    range: Range,
    reverse: bool,
    max_entries: u32,
    max_bytes: u32,
) -> Result<Vec<Entry>, Error> {
    let order = if reverse { "ORDER BY key DESC" } else { "ORDER BY key" };
    let within = format!("FROM tailrace_entries WHERE key >= ?1 AND key < ?2 {order}");
    let mut parameters = vec![Blob(range.start), Blob(range.end), Integer(max_entries.into())];
    // No result can reach `u32::MAX` bytes.
    if max_entries == 1 || max_bytes == u32::MAX {
        return entries(database.run(&format!("SELECT key, value {within} LIMIT ?3"), &parameters)?);
    }
    // A guest cannot stop a statement halfway. So the statement walks the index and adds up sizes, which
    // reads no value, and then fetches the values that it has passed.
    let beyond = if reverse { "key >= ?1 AND key < walk.at" } else { "key > walk.at AND key < ?2" };
    let statement = format!(
        "WITH RECURSIVE walk (at, id, entries, bytes) AS (
            SELECT key, rowid, 1, length(value) FROM tailrace_entries
            WHERE rowid = (SELECT rowid {within} LIMIT 1)
            UNION ALL
            SELECT step.key, step.rowid, entries + 1, bytes + length(step.value)
            FROM walk CROSS JOIN tailrace_entries AS step
            WHERE entries < ?3 AND bytes < ?4
            AND step.rowid = (SELECT rowid FROM tailrace_entries WHERE {beyond} {order} LIMIT 1)
        )
        SELECT key, value FROM walk CROSS JOIN tailrace_entries WHERE tailrace_entries.rowid = walk.id"
    );
    parameters.push(Integer(max_bytes.into()));
    // Sorting here spares SQLite a copy of every value.
    let mut entries = entries(database.run(&statement, &parameters)?)?;
    entries.sort_unstable_by(|a, b| if reverse { b.key.cmp(&a.key) } else { a.key.cmp(&b.key) });
    Ok(entries)
}

pub fn write(database: &Database, writes: Writes) -> Result<(), Error> {
    for range in writes.range_deletes {
        let bounds = [Blob(range.start), Blob(range.end)];
        database.run("DELETE FROM tailrace_entries WHERE key >= ? AND key < ?", &bounds)?;
    }
    let deletes: Vec<_> = writes.deletes.into_iter().map(Blob).collect();
    in_batches(database, &deletes, "?", |keys| {
        format!("DELETE FROM tailrace_entries WHERE key IN ({keys})")
    })?;
    upsert(database, writes.puts.into_iter().map(|put| (put.key, put.value)), "excluded.value")
}

pub fn count(database: &Database, deltas: Vec<(Vec<u8>, i64)>) -> Result<(), Error> {
    // A sum that overflows becomes a REAL, which the cast around it saturates.
    let sum = "CAST(CAST(CAST(value AS INTEGER) + CAST(excluded.value AS INTEGER) AS INTEGER) AS BLOB)";
    upsert(database, deltas.into_iter().map(|(key, delta)| (key, delta.to_string().into_bytes())), sum)
}

fn upsert(
    database: &Database,
    entries: impl Iterator<Item = (Vec<u8>, Vec<u8>)>,
    new_value: &str,
) -> Result<(), Error> {
    let parameters: Vec<_> = entries.flat_map(|(key, value)| [Blob(key), Blob(value)]).collect();
    let statement = |rows: &str| {
        format!(
            "INSERT INTO tailrace_entries (key, value) VALUES {rows}
            ON CONFLICT (key) DO UPDATE SET value = {new_value}"
        )
    };
    in_batches(database, &parameters, "(?, ?)", statement).map(drop)
}

/// Runs a statement, made from a list of `item`, as often as the parameters need.
fn in_batches(
    database: &Database,
    parameters: &[Parameter],
    item: &str,
    statement: impl Fn(&str) -> String,
) -> Result<Vec<Row>, Error> {
    let mut rows = Vec::new();
    for batch in parameters.chunks(STATEMENT_PARAMETERS) {
        let list = vec![item; batch.len() / item.matches('?').count()].join(", ");
        rows.extend(database.run(&statement(&list), batch)?);
    }
    Ok(rows)
}

fn entries(rows: Vec<Row>) -> Result<Vec<Entry>, Error> {
    let entry = |row: Row| match <[Parameter; 2]>::try_from(row) {
        Ok([Blob(key), Blob(value)]) => Ok(Entry { key, value }),
        _ => Err(malformed()),
    };
    rows.into_iter().map(entry).collect()
}
