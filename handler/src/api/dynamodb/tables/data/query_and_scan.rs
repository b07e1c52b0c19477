//! Query and Scan. Each picks a range of a table or an index, and one page of it is read the same way.

use super::key_condition::KeyCondition;
use super::request::members::Select;
use super::request::page::{PageRequest, QueryRequest, ScanRequest};
use super::source::{Source, Walk, check_paths};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{Condition, Projection};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::table::{Projected, Table};
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::base::Env;
use crate::base::keyspace::Key;
use crate::base::store::Range;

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
    source.check_filter(request.filter.as_ref().filter(|_| source.global().is_some()))?;
    let start = request.start.as_ref().map(|key| source.stored_key(key)).transpose()?;
    match &start {
        Some(start) if !selected.partition.contains(start) => Err(Error::validation(
            "The provided starting key is outside query boundaries based on provided conditions",
        )),
        Some(start) if !selected.range.contains(start) => {
            Err(Error::validation("The provided starting key does not match the range key predicate"))
        }
        _ => request.read(env, source, selected.range, start, reverse),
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
    request.read(env, source, range, start, false)
}

impl PageRequest {
    fn source<'a>(&self, table: &'a Table) -> Result<Source<'a>, Error> {
        let name = self.index.as_deref();
        let source = Source::find(table, name).ok_or_else(|| {
            Error::validation(format!(
                "The table does not have the specified index: {}",
                name.unwrap_or_default()
            ))
        })?;
        if source.global().is_some() && self.consistent {
            return Err(Error::validation("Consistent reads are not supported on global secondary indexes"));
        }
        source.check_projection(self.projection.iter().flat_map(Projection::paths))?;
        if let Some(index) = source.global()
            && self.select == Select::All
            && index.projected != Projected::All
        {
            return Err(Error::invalid_parameter(format!(
                "Select type ALL_ATTRIBUTES is not supported for global secondary index {} because its projection \
                 type is not ALL",
                index.name
            )));
        }
        check_paths(table, self.filter.as_ref()).map(|()| source)
    }

    fn read(&self, env: &Env, source: Source, range: Range, after: Option<Key>, reverse: bool) -> Answer {
        let Self { limit, consistent, .. } = *self;
        let walk = Walk { source, filter: self.filter.as_ref(), limit, reverse, consistent };
        let range = after.iter().fold(range, |range, key| walk.rest(range, key));
        let (mut items, mut count, mut consumed) = (Array::default(), 0, self.consumed.clone());
        let walked = walk.run(env, &[range], &mut consumed, |row| {
            count += 1;
            match self.select {
                Select::Count => {}
                Select::Projected => items.push(source.shown(row)?.json()),
                Select::All | Select::Specific => items.push(&row.projected(self.projection.as_ref())?),
            }
            Ok(())
        })?;
        Ok(Object::default()
            .with_json("Items", (self.select != Select::Count).then(|| items.finish()))
            .with("Count", count)
            .with("ScannedCount", walked.examined)
            .with_some("LastEvaluatedKey", walked.last.map(|last| last.key))
            .with_some("ConsumedCapacity", consumed.one())
            .finish())
    }
}
