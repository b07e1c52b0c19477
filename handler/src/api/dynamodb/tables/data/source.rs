//! The table or the index that is read, and the walk through it that fills one page.

use std::borrow::Cow;

use super::request::page::invalid_start;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::expression::{Condition, Path};
use crate::api::dynamodb::tables::stored::key_schema::{KEY_MISMATCH, KeySchema};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::{Index, Table};
use crate::api::dynamodb::tables::value::Item;
use crate::base::keyspace::Key;
use crate::base::store::{Range, Scan, StoreError};
use crate::base::{Env, limits};

/// A page ends with the item that brings the size of those examined to this.
const PAGE_BYTES: usize = 1024 * 1024;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub table: &'a Table,
    pub index: Option<&'a Index>,
    pub id: u64,
    pub key: &'a KeySchema,
}

impl<'a> Source<'a> {
    /// `None` if the table has no such index.
    pub fn find(table: &'a Table, index: Option<&str>) -> Option<Self> {
        let Some(name) = index else {
            return Some(Self { table, index: None, id: table.id, key: &table.key });
        };
        let index = table.indexes.iter().find(|index| index.name == name)?;
        Some(Self { table, index: Some(index), id: index.id, key: &index.key })
    }

    pub fn global(&self) -> Option<&'a Index> {
        self.index.filter(|index| !index.local)
    }

    /// Checks that these paths can be had from here. A local index can fetch what it lacks.
    pub fn check_projection<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<(), Error> {
        let Some(Index { name, backfilling, .. }) = self.global() else { return Ok(()) };
        if *backfilling {
            return Err(Error::validation(format!(
                "Cannot read from backfilling global secondary index: {name}"
            )));
        }
        self.lacking(paths).map_or(Ok(()), |lacking| {
            Err(Error::invalid_parameter(format!(
                "Global secondary index {name} does not project [{lacking}]"
            )))
        })
    }

    /// Checks that the filter of a read by key looks only at what an index shows.
    pub fn check_filter(&self, filter: Option<&Condition>) -> Result<(), Error> {
        match self.index.zip(self.lacking(filter.into_iter().flat_map(Condition::paths))) {
            Some((Index { name, .. }, lacking)) => Err(Error::invalid_parameter(format!(
                "Secondary index {name} does not project one or more filter attributes: [{lacking}]"
            ))),
            None => Ok(()),
        }
    }

    /// The attributes of these paths that the index does not show, listed, if there are any.
    fn lacking<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Option<String> {
        let index = self.index?;
        let names = paths.map(|path| path.attribute.as_str());
        let mut lacking: Vec<&str> = names.filter(|name| !index.projects(self.table, name)).collect();
        lacking.dedup();
        (!lacking.is_empty()).then(|| lacking.join(", "))
    }

    /// What is shown of a row that is stored here. A local index stores more.
    pub fn shown<'r>(&self, row: &'r Row) -> Result<Cow<'r, Row>, StoreError> {
        match self.index {
            Some(index) if index.local => index.project(self.table, row),
            _ => Ok(Cow::Borrowed(row)),
        }
    }

    /// The attributes that say where an item is here: the table's key, and the index's.
    pub fn key_of(&self, item: &Item) -> Item {
        self.key.pick(item).into_iter().chain(self.table.key.pick(item)).collect()
    }

    /// The stored key that an `ExclusiveStartKey` names.
    pub fn stored_key(&self, key: &Item) -> Result<Key, Error> {
        let places = self.key.place(key).zip(self.table.key.place(key)).filter(|_| self.key_of(key) == *key);
        let (place, place_in_table) = places.ok_or_else(|| invalid_start(KEY_MISMATCH))?;
        let stored = keys::rows(self.id).bytes(place);
        Ok(if self.index.is_some() { stored.bytes(place_in_table) } else { stored })
    }
}

/// Refuses a filter with a path that leads into an attribute of the table's key.
pub fn check_paths(table: &Table, filter: Option<&Condition>) -> Result<(), Error> {
    let mut paths = filter.into_iter().flat_map(Condition::paths);
    paths.find(|path| !path.steps.is_empty() && table.key.has(&path.attribute)).map_or(Ok(()), |path| {
        Err(Error::validation(format!(
            "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: Key: {}",
            path.attribute
        )))
    })
}

/// One page of a read, which may span several ranges.
pub struct Walk<'a> {
    pub source: Source<'a>,
    pub filter: Option<&'a Condition>,
    /// How many items to examine at most.
    pub limit: u32,
    pub reverse: bool,
    pub consistent: bool,
}

/// The item with which a page became full.
pub struct Last {
    pub stored_key: Vec<u8>,
    pub key: Item,
}

pub struct Walked {
    pub examined: u32,
    pub last: Option<Last>,
}

impl Walk<'_> {
    /// What is left of `range` once the walk has come to `key`.
    pub fn rest(&self, range: Range, key: &[u8]) -> Range {
        if self.reverse { range.before(key) } else { range.after(key) }
    }

    /// Gives `take` each row of the ranges that passes the filter, until the page is full.
    pub fn run(
        &self,
        env: &Env,
        ranges: &[Range],
        consumed: &mut Consumed,
        mut take: impl FnMut(&Row) -> Result<(), StoreError>,
    ) -> Result<Walked, Error> {
        let (mut walked, mut examined_bytes) = (Walked { examined: 0, last: None }, 0);
        // A filter can be made very costly, and clients go on from wherever a page ends.
        let deadline_ms = env.clock.monotonic_ms() + limits::TABLE_FILTER_MS.min(env.time_left_ms());
        let is_late = || self.filter.is_some() && env.clock.monotonic_ms() >= deadline_ms;
        for range in ranges {
            let earlier_bytes = examined_bytes;
            let mut scan = Scan { range: range.clone(), reverse: self.reverse, max_entries: 0, max_bytes: 0 };
            walked.last = 'range: loop {
                // A stored item is larger than its measured size, so a full page may take a few scans.
                scan.max_bytes = (PAGE_BYTES - examined_bytes).max(limits::CHUNK_BYTES) as u32;
                scan.max_entries = (self.limit - walked.examined).min(limits::TABLE_SCAN_ITEMS);
                let (page, mut reached) = (env.scan(&scan)?, None);
                for entry in page.entries {
                    let row = Row::decode(entry.value.map_err(|_| env.damaged(&entry.key))?)?;
                    if self.filter.map_or(Ok(true), |filter| row.item().map(|item| filter.holds(item)))? {
                        take(&row)?;
                    }
                    walked.examined += 1;
                    examined_bytes += row.size_bytes();
                    if walked.examined == self.limit || examined_bytes >= PAGE_BYTES || is_late() {
                        break 'range Some(Last {
                            stored_key: entry.key,
                            key: self.source.key_of(row.item()?),
                        });
                    }
                    reached = Some(entry.key);
                }
                match reached.filter(|_| !page.is_last) {
                    Some(key) => scan.range = self.rest(scan.range, &key),
                    None => break None,
                }
            };
            consumed.read(
                self.source.table,
                self.source.index,
                examined_bytes - earlier_bytes,
                self.consistent,
            );
            if walked.last.is_some() {
                break;
            }
        }
        Ok(walked)
    }
}
