//! Ids for logs, basins and tables. One counter serves all, and no id is ever used twice.

use super::format;
use super::keyspace::{Fields, Space};
use super::store::{Intact, Scan, StoreError, Tx};

/// What a lost counter skips, for the ids that were taken after the newest log's.
const MARGIN: u64 = 1 << 24;

/// Takes the next id. The first is 1.
pub fn next(tx: &mut Tx) -> Result<u64, StoreError> {
    let key = Space::Meta.key().bytes("last-id");
    let last = match tx.get_json::<u64>(&key).intact()? {
        Some(Some(last)) => last,
        Some(None) if is_unused(tx)? => format::adopt_if_new(tx).map(|()| 0)?,
        _ => {
            tx.env().damaged(&key);
            beyond_all(tx)?
        }
    };
    tx.put_json(key, &(last + 1))?;
    Ok(last + 1)
}

/// Whether there is no log, basin or table, and nothing left of one.
fn is_unused(tx: &Tx) -> Result<bool, StoreError> {
    for prefix in [Space::Head.key(), Space::Chunk.key(), Space::S2.key().bytes("b"), Space::DynamoDb.key()] {
        if !tx.env().store.scan(&prefix.range().first(1))?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Where a counter that is damaged or missing starts again: past the newest log, and past the time in seconds.
fn beyond_all(tx: &Tx) -> Result<u64, StoreError> {
    let heads = tx.env().scan(&Scan { reverse: true, ..Space::Head.key().range().first(64) })?.entries;
    let newest = heads.iter().find(|head| head.value.is_ok());
    let newest = newest.map_or(Ok(0), |head| Fields::of("key", &head.key[1..]).number())?;
    Ok(newest.max(tx.now_ms() / 1000).saturating_add(MARGIN))
}
