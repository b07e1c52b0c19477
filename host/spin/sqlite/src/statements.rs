//! The SQL of each call. A statement takes many rows at once, since each may be a round trip.

use std::collections::BTreeMap;

use spin_sdk::sqlite::Value as Parameter;
use spin_sdk::sqlite::Value::{Blob, Integer};
use tailrace_spin_provider::{Entry, Error, Range, Value, Writes, malformed};

use crate::database::{Database, Row};

/// Every build of SQLite takes 999 parameters. This is even, so that it parts no key from its value.
const STATEMENT_PARAMETERS: usize = 998;

/// Damage can change a column's type. That must not fail a whole scan: the handler's checksum decides.
/// The casts are SQLite's to make, since Spin panics on text that is not UTF-8.
const COLUMNS: &str =
    "CAST(key AS BLOB), CASE WHEN typeof(value) IN ('blob', 'text') THEN CAST(value AS BLOB) ELSE x'' END";
/// The length of the value that `COLUMNS` gives. It reads no blob.
const LENGTH: &str = "CASE typeof(value) WHEN 'blob' THEN length(value) WHEN 'text' THEN length(CAST(value AS BLOB)) ELSE 0 END";

/// What to add to each counter.
pub type Counts = BTreeMap<Vec<u8>, i64>;

pub fn get(keys: &[Vec<u8>]) -> Result<Vec<Value>, Error> {
    let mut found = BTreeMap::new();
    for batch in keys.chunks(STATEMENT_PARAMETERS) {
        let statement = format!("SELECT {COLUMNS} FROM tailrace_entries WHERE key IN ({})", list("?", batch));
        let rows = Database::query(&statement, &Vec::from_iter(batch.iter().cloned().map(Blob)))?;
        found.extend(entries(rows)?.into_iter().map(|entry| (entry.key, entry.value)));
    }
    Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
}

pub fn scan(range: Range, reverse: bool, max_entries: u32, max_bytes: u32) -> Result<Vec<Entry>, Error> {
    // Sorting here spares SQLite a copy of every value.
    let mut entries = entries(scan_rows(range, reverse, max_entries, max_bytes)?)?;
    entries.sort_unstable_by(|a, b| if reverse { b.key.cmp(&a.key) } else { a.key.cmp(&b.key) });
    Ok(entries)
}

fn scan_rows(range: Range, reverse: bool, max_entries: u32, max_bytes: u32) -> Result<Vec<Row>, Error> {
    let order = if reverse { "ORDER BY key DESC" } else { "ORDER BY key" };
    let within = format!("FROM tailrace_entries WHERE key >= ?1 AND key < ?2 {order}");
    let mut parameters = vec![Blob(range.start), Blob(range.end), Integer(max_entries.into())];
    // No result can reach `u32::MAX` bytes.
    if max_entries == 1 || max_bytes == u32::MAX {
        return Database::query(&format!("SELECT {COLUMNS} {within} LIMIT ?3"), &parameters);
    }
    // A guest cannot stop a statement halfway. So the statement walks the index and adds up sizes, which
    // reads no value, and then fetches the values that it has passed. Keys come from the index, as a row's
    // own copy with a damaged type would lead the walk out of its range.
    let beyond = if reverse { "key >= ?1 AND key < walk.at" } else { "key > walk.at AND key < ?2" };
    let statement = format!(
        "WITH RECURSIVE walk (at, id, entries, bytes) AS (
            SELECT key, rowid, 1, {LENGTH} FROM tailrace_entries
            WHERE key = (SELECT key {within} LIMIT 1)
            UNION ALL
            SELECT step.key, step.rowid, entries + 1, bytes + {LENGTH}
            FROM walk CROSS JOIN tailrace_entries AS step
            WHERE entries < ?3 AND bytes < ?4
            AND step.key = (SELECT key FROM tailrace_entries WHERE {beyond} {order} LIMIT 1)
        )
        SELECT {COLUMNS} FROM (
            SELECT at AS key, value FROM walk CROSS JOIN tailrace_entries WHERE tailrace_entries.rowid = walk.id
        )"
    );
    parameters.push(Integer(max_bytes.into()));
    Database::query(&statement, &parameters)
}

/// Applies the writes and then adds the counts, with one statement for the puts and the counts together.
pub fn write(database: &Database, writes: Writes, counts: &Counts) -> Result<(), Error> {
    for range in writes.range_deletes {
        let bounds = [Blob(range.start), Blob(range.end)];
        database.run("DELETE FROM tailrace_entries WHERE key >= ? AND key < ?", &bounds)?;
    }
    for batch in Vec::from_iter(writes.deletes.into_iter().map(Blob)).chunks(STATEMENT_PARAMETERS) {
        database.run(&format!("DELETE FROM tailrace_entries WHERE key IN ({})", list("?", batch)), batch)?;
    }
    upsert(database, writes.puts, counts)
}

pub fn upsert(database: &Database, puts: Vec<Entry>, counts: &Counts) -> Result<(), Error> {
    // A sum that overflows becomes a REAL, which the cast around it saturates.
    const SUM: &str =
        "CAST(CAST(CAST(value AS INTEGER) + CAST(excluded.value AS INTEGER) AS INTEGER) AS BLOB)";
    let mut puts_left = puts.len();
    let counts = counts.iter().map(|(key, delta)| [key.clone(), delta.to_string().into_bytes()]);
    let rows: Vec<_> =
        puts.into_iter().map(|put| [put.key, put.value]).chain(counts).map(|row| row.map(Blob)).collect();
    for batch in rows.chunks(STATEMENT_PARAMETERS / 2) {
        let counters: Vec<_> = (puts_left..batch.len()).map(|row| format!("?{}", 2 * row + 1)).collect();
        puts_left = puts_left.saturating_sub(batch.len());
        let statement = format!(
            "INSERT INTO tailrace_entries (key, value) VALUES {} ON CONFLICT (key) DO UPDATE
            SET value = CASE WHEN key IN ({}) THEN {SUM} ELSE excluded.value END",
            list("(?, ?)", batch),
            counters.join(", ")
        );
        database.run(&statement, batch.as_flattened())?;
    }
    Ok(())
}

/// `item` once for each of `batch`, with commas between.
fn list<T>(item: &str, batch: &[T]) -> String {
    vec![item; batch.len()].join(", ")
}

fn entries(rows: Vec<Row>) -> Result<Vec<Entry>, Error> {
    let entry = |row: Row| match <[Parameter; 2]>::try_from(row) {
        Ok([Blob(key), Blob(value)]) => Ok(Entry { key, value }),
        _ => Err(malformed()),
    };
    rows.into_iter().map(entry).collect()
}
