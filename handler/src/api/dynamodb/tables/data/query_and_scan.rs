//! Query and Scan. Each picks a range of a table or an index, and one page of it is read the same way.

use super::key_condition::KeyCondition;
use super::request::members::Select;
use super::request::page::{PageRequest, QueryRequest, ScanRequest, invalid_start};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{Condition, Projection};
use crate::api::dynamodb::tables::stored::key_schema::{KEY_MISMATCH, KeySchema};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::base::keyspace::Key;
use crate::base::store::{Range, Scan};
use crate::base::{Env, limits};

/// A page ends with the item that brings the size of those examined to this.
const PAGE_BYTES: usize = 1024 * 1024;

/// The table, or the index of it, that is read.
struct Source<'a> {
    table: &'a Table,
    index: Option<&'a Index>,
    id: u64,
    key: &'a KeySchema,
}

pub fn query(env: &Env, body: &[u8]) -> Answer {
    let QueryRequest { page: request, key_condition, reverse } = QueryRequest::parse(env, body)?;
    let key_condition = KeyCondition::new(&key_condition)?;

    let table = Table::get_durable(env, &request.table)?;
    let source = request.source(&table)?;
    let selected = key_condition.select(source.id, source.key)?;
    if let Some(path) =
        request.filter.iter().flat_map(Condition::paths).find(|path| source.key.has(&path.attribute))
    {
        return Err(Error::validation(format!(
            "Filter Expression can only contain non-primary key attributes: Primary key attribute: {}",
            path.attribute
        )));
    }
    let start = request.start.as_ref().map(|key| source.stored_key(key)).transpose()?;
    match &start {
        Some(start) if !selected.partition.contains(start) => Err(Error::validation(
            "The provided starting key is outside query boundaries based on provided conditions",
        )),
        Some(start) if !selected.range.contains(start) => {
            Err(Error::validation("The provided starting key does not match the range key predicate"))
        }
        _ => request.read(env, &source, selected.range, start, reverse),
    }
}

pub fn scan(env: &Env, body: &[u8]) -> Answer {
    let ScanRequest { page: request, segment, total } = ScanRequest::parse(env, body)?;
    let table = Table::get_durable(env, &request.table)?;
    let source = request.source(&table)?;
    let range = keys::segment(source.id, segment, total);
    let start = request.start.as_ref().map(|key| source.stored_key(key)).transpose()?;
    if start.as_ref().is_some_and(|start| !range.contains(start)) {
        return Err(Error::validation(format!(
            "The provided starting key is invalid: Invalid ExclusiveStartKey. Please use ExclusiveStartKey with \
             correct Segment. TotalSegments: {total} Segment: {segment}"
        )));
    }
    request.read(env, &source, range, start, false)
}

impl PageRequest {
    fn source<'a>(&self, table: &'a Table) -> Result<Source<'a>, Error> {
        let Some(name) = &self.index else {
            return Ok(Source { table, index: None, id: table.id, key: &table.key });
        };
        let Some(index) = table.indexes.iter().find(|index| index.name == *name) else {
            return Err(Error::validation(format!("The table does not have the specified index: {name}")));
        };
        if !index.local {
            self.check_global(table, index)?;
        }
        Ok(Source { table, index: Some(index), id: index.id, key: &index.key })
    }

    fn check_global(&self, table: &Table, index: &Index) -> Result<(), Error> {
        let name = &index.name;
        let asked = self.projection.iter().flat_map(Projection::attributes);
        let lacking: Vec<&str> = asked.filter(|attribute| !index.projects(table, attribute)).collect();
        if self.consistent {
            Err(Error::validation("Consistent reads are not supported on global secondary indexes"))
        } else if index.backfilling {
            Err(Error::validation(format!("Cannot read from backfilling global secondary index: {name}")))
        } else if self.select == Select::All && index.projected != Projected::All {
            Err(Error::invalid_parameter(format!(
                "Select type ALL_ATTRIBUTES is not supported for global secondary index {name} because its \
                 projection type is not ALL"
            )))
        } else if !lacking.is_empty() {
            let lacking = lacking.join(", ");
            Err(Error::invalid_parameter(format!(
                "Global secondary index {name} does not project [{lacking}]"
            )))
        } else {
            Ok(())
        }
    }

    fn read(&self, env: &Env, source: &Source, range: Range, after: Option<Key>, reverse: bool) -> Answer {
        let (mut items, mut count, mut examined, mut examined_bytes) = (Array::default(), 0, 0, 0);
        let mut scan = Scan { range, reverse, max_entries: 0, max_bytes: 0 };
        let mut resume: Option<Vec<u8>> = after.map(Vec::from);
        // A filter can be made very costly, and clients go on from wherever a page ends.
        let deadline_ms = env.clock.monotonic_ms() + limits::TABLE_FILTER_MS.min(env.time_left_ms());
        let is_late = || self.filter.is_some() && env.clock.monotonic_ms() >= deadline_ms;
        let last_key = 'page: loop {
            if let Some(key) = resume.take() {
                scan.range = if reverse { scan.range.before(&key) } else { scan.range.after(&key) };
            }
            // A stored item is larger than its measured size, so a full page may take a few scans.
            scan.max_bytes = (PAGE_BYTES - examined_bytes).max(limits::CHUNK_BYTES) as u32;
            scan.max_entries = (self.limit - examined).min(limits::TABLE_SCAN_ITEMS);
            let page = env.scan(&scan)?;
            for entry in page.entries {
                let row = Row::decode(entry.value.map_err(|_| env.damaged(&entry.key))?)?;
                count += u32::from(self.offer(source, &row, &mut items)?);
                (examined, examined_bytes) = (examined + 1, examined_bytes + row.size_bytes());
                if examined == self.limit || examined_bytes >= PAGE_BYTES || is_late() {
                    break 'page Some(source.key_of(row.item()?));
                }
                resume = Some(entry.key);
            }
            if page.is_last {
                break None;
            }
        };
        let mut consumed = self.consumed.clone();
        consumed.read(source.table, source.index, examined_bytes, self.consistent);
        Ok(Object::default()
            .with_json("Items", (self.select != Select::Count).then(|| items.finish()))
            .with("Count", count)
            .with("ScannedCount", examined)
            .with_some("LastEvaluatedKey", last_key)
            .with_some("ConsumedCapacity", consumed.one())
            .finish())
    }

    /// Adds what was asked for of an item to `items`, if it passes the filter. Returns whether it does.
    fn offer(&self, source: &Source, row: &Row, items: &mut Array) -> Result<bool, Error> {
        if let Some(filter) = &self.filter
            && !filter.holds(row.item()?)
        {
            return Ok(false);
        }
        match (self.select, source.index) {
            (Select::Count, _) => {}
            (Select::Projected, Some(index)) if index.local => {
                items.push(index.project(source.table, row)?.json())
            }
            _ => items.push(&row.projected(self.projection.as_ref())?),
        }
        Ok(true)
    }
}

impl Source<'_> {
    /// The attributes that say where an item is here: the table's key, and the index's.
    fn key_of(&self, item: &Item) -> Item {
        self.key.pick(item).into_iter().chain(self.table.key.pick(item)).collect()
    }

    /// The stored key that an `ExclusiveStartKey` names.
    fn stored_key(&self, key: &Item) -> Result<Key, Error> {
        let places = self.key.place(key).zip(self.table.key.place(key)).filter(|_| self.key_of(key) == *key);
        let (place, place_in_table) = places.ok_or_else(|| invalid_start(KEY_MISMATCH))?;
        let stored = keys::rows(self.id).bytes(place);
        Ok(if self.index.is_some() { stored.bytes(place_in_table) } else { stored })
    }
}
