//! Query and Scan. Each picks a range of a table or an index, and one page of it is read the same way.

use super::key_condition::KeyCondition;
use super::request::members::{self, Members, Part};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::Answer;
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::expression::{Condition, Projection};
use crate::api::dynamodb::tables::stored::key_schema::{KEY_MISMATCH, KeySchema};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::input::{self, Checks};
use crate::api::dynamodb::tables::wire::output::{Array, Object};
use crate::base::keyspace::Key;
use crate::base::store::{Range, Scan};
use crate::base::{Env, limits};

/// A page ends with the item that brings the size of those examined to this.
const PAGE_BYTES: usize = 1024 * 1024;
const MAX_SEGMENTS: i64 = 1_000_000;

/// What Query and Scan have in common.
struct Request {
    table: String,
    index: Option<String>,
    select: Select,
    projection: Option<Projection>,
    filter: Option<Condition>,
    limit: u32,
    start: Option<Item>,
    consistent: bool,
    consumed: Consumed,
}

#[derive(Clone, Copy, PartialEq)]
enum Select {
    All,
    /// What the index projects, or all of a table's attributes.
    Projected,
    Specific,
    Count,
}

/// The table, or the index of it, that is read.
struct Source<'a> {
    table: &'a Table,
    index: Option<&'a Index>,
    id: u64,
    key: &'a KeySchema,
}

pub fn query(env: &Env, body: &[u8]) -> Answer {
    let mut members: Members = input::parse(body)?;
    let has = [Part::Projection, Part::QueryFilter, Part::KeyCondition];
    let (request, key_condition) = Request::new(&mut members, Checks::new(env), &has)?;
    let key_condition = key_condition.ok_or_else(|| {
        Error::validation(
            "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.",
        )
    })?;
    let key_condition = KeyCondition::new(&key_condition)?;

    let table = Table::read(env, &request.table)?;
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
        _ => request.read(env, &source, selected.range, start, members.scan_index_forward == Some(false)),
    }
}

pub fn scan(env: &Env, body: &[u8]) -> Answer {
    let (mut members, mut checks) = (input::parse::<Members>(body)?, Checks::new(env));
    checks.number("segment", members.segment, 0..=MAX_SEGMENTS - 1);
    checks.number("totalSegments", members.total_segments, 1..=MAX_SEGMENTS);
    let (request, _) = Request::new(&mut members, checks, &[Part::Projection, Part::ScanFilter])?;
    let (segment, total) = segment(members.segment, members.total_segments).map_err(Error::validation)?;

    let table = Table::read(env, &request.table)?;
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

fn segment(segment: Option<i64>, total: Option<i64>) -> Result<(u64, u64), String> {
    const LACKING: &str = "parameter is required but was not present in the request when";
    match (segment, total) {
        (None, None) => Ok((0, 1)),
        (Some(segment), Some(total)) if segment < total => Ok((segment as u64, total as u64)),
        (Some(segment), Some(total)) => Err(format!(
            "The Segment parameter is zero-based and must be less than parameter TotalSegments: Segment: {segment} \
             is not less than TotalSegments: {total}"
        )),
        (Some(_), None) => Err(format!("The TotalSegments {LACKING} Segment parameter is present")),
        (None, Some(_)) => Err(format!("The Segment {LACKING} parameter TotalSegments is present")),
    }
}

impl Select {
    const NAMES: [&str; 4] = ["SPECIFIC_ATTRIBUTES", "COUNT", "ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES"];

    fn new(name: Option<&str>, has_projection: bool, has_index: bool) -> Result<Self, String> {
        match (name, has_projection) {
            (None | Some("SPECIFIC_ATTRIBUTES"), true) => Ok(Self::Specific),
            (Some(name @ "SPECIFIC_ATTRIBUTES"), false) => Err(format!(
                "Must specify the AttributesToGet or ProjectionExpression when choosing to get {name}"
            )),
            (Some("COUNT"), true) => {
                Err("Cannot specify the ProjectionExpression when choosing to get only the Count".into())
            }
            (Some(name), true) => {
                Err(format!("Cannot specify the ProjectionExpression when choosing to get {name}"))
            }
            (Some("COUNT"), false) => Ok(Self::Count),
            (Some("ALL_ATTRIBUTES"), false) => Ok(Self::All),
            (Some(name), false) if !has_index => {
                Err(format!("{name} can be used only when Querying using an IndexName"))
            }
            (_, false) => Ok(Self::Projected),
        }
    }
}

impl Request {
    /// Also gives the key condition, if the operation has one.
    fn new(
        members: &mut Members,
        mut checks: Checks,
        has: &[Part],
    ) -> Result<(Self, Option<Condition>), Error> {
        let table = checks.table("tableName", members.table_name.take());
        let index = members.index_name.take().map(|name| checks.name("indexName", Some(name)));
        let consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.as_deref());
        checks.one_of("select", members.select.as_deref(), &Select::NAMES);
        checks.number("limit", members.limit, 1..=i32::MAX.into());
        let parts = members.parts(&mut checks, has)?;
        let select = Select::new(members.select.as_deref(), parts.projection.is_some(), index.is_some());
        let start = members.exclusive_start_key.take().map(|key| members::valid(Some(key))).transpose();
        let request = Self {
            table,
            index,
            select: select.map_err(Error::validation)?,
            projection: parts.projection,
            filter: parts.condition,
            limit: members.limit.map_or(u32::MAX, |limit| limit as u32),
            start: start.map_err(|error| invalid_start(error.message()))?,
            consistent: members.consistent_read == Some(true),
            consumed,
        };
        Ok((request, parts.key_condition))
    }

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
            let entries = env.store.scan(&scan)?;
            let is_last = entries.len() < scan.max_entries as usize
                && entries.iter().map(|entry| entry.value.len()).sum::<usize>() < scan.max_bytes as usize;
            for entry in entries {
                let row = Row::decode(entry.value)?;
                count += u32::from(self.offer(source, &row, &mut items)?);
                (examined, examined_bytes) = (examined + 1, examined_bytes + row.size_bytes());
                if examined == self.limit || examined_bytes >= PAGE_BYTES || is_late() {
                    break 'page Some(source.key_of(row.item()?));
                }
                resume = Some(entry.key);
            }
            if is_last {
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

fn invalid_start(why: &str) -> Error {
    Error::validation(format!("The provided starting key is invalid: {why}"))
}
