//! Query and Scan, which each ask for one page of a table or an index.

use std::ops::RangeInclusive;

use super::members::{Members, Select, valid};
use super::parts::Part;
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::expression::{Condition, Projection};
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::input;
use crate::base::Env;

const MAX_SEGMENTS: i64 = 1_000_000;
/// What `Limit` may be.
pub const LIMITS: RangeInclusive<i64> = 1..=i32::MAX as i64;

/// What Query and Scan have in common.
pub struct PageRequest {
    pub table: String,
    pub index: Option<String>,
    pub select: Select,
    pub projection: Option<Projection>,
    pub filter: Option<Condition>,
    pub limit: u32,
    pub start: Option<Item>,
    pub consistent: bool,
    pub consumed: Consumed,
}

pub struct QueryRequest {
    pub page: PageRequest,
    pub key_condition: Condition,
    pub reverse: bool,
}

/// A scan of one of `total` segments, which count from zero.
pub struct ScanRequest {
    pub page: PageRequest,
    pub segment: u64,
    pub total: u64,
}

impl QueryRequest {
    pub fn parse(env: &Env, body: &[u8]) -> Result<Self, Error> {
        let mut members: Members = input::parse(body)?;
        // Unlike Scan, Query does not quote its limit.
        let mut checks = Constraints::quoting();
        let (table, mut unquoted) = (members.table(&mut checks, env)?, Constraints::unquoted());
        unquoted.number("Limit", members.limit, LIMITS);
        unquoted.finish()?;
        let has = [Part::Projection, Part::QueryFilter, Part::KeyCondition];
        let (page, key_condition) = PageRequest::new(table, &mut members, checks, &has)?;
        let key_condition = key_condition.ok_or_else(|| {
            Error::validation(
                "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.",
            )
        })?;
        Ok(Self { page, key_condition, reverse: members.scan_index_forward == Some(false) })
    }
}

impl ScanRequest {
    pub fn parse(env: &Env, body: &[u8]) -> Result<Self, Error> {
        let (mut members, mut checks) = (input::parse::<Members>(body)?, Constraints::quoting());
        let table = members.table(&mut checks, env)?;
        checks.number("limit", members.limit, LIMITS);
        checks.number("segment", members.segment, 0..=MAX_SEGMENTS - 1);
        checks.number("totalSegments", members.total_segments, 1..=MAX_SEGMENTS);
        let (page, _) = PageRequest::new(table, &mut members, checks, &[Part::Projection, Part::ScanFilter])?;
        let (segment, total) = segment(members.segment, members.total_segments).map_err(Error::validation)?;
        Ok(Self { page, segment, total })
    }
}

impl PageRequest {
    /// Also gives the key condition, if the operation has one.
    fn new(
        table: String,
        members: &mut Members,
        mut checks: Constraints,
        has: &[Part],
    ) -> Result<(Self, Option<Condition>), Error> {
        let index = members.index_name.take();
        checks.name("indexName", index.as_deref());
        let consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.take());
        let asked = checks.choice("select", members.select.take());
        let parts = members.parts(&mut checks, has)?;
        let select = select(asked, parts.projection.is_some(), index.is_some());
        let start = members.exclusive_start_key.take().map(|key| valid(Some(key))).transpose();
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
}

fn select(asked: Option<Select>, has_projection: bool, has_index: bool) -> Result<Select, String> {
    match (asked, has_projection) {
        (None | Some(Select::Specific), true) => Ok(Select::Specific),
        (Some(asked @ Select::Specific), false) => Err(format!(
            "Must specify the AttributesToGet or ProjectionExpression when choosing to get {asked}"
        )),
        (Some(Select::Count), true) => {
            Err("Cannot specify the ProjectionExpression when choosing to get only the Count".into())
        }
        (Some(asked), true) => {
            Err(format!("Cannot specify the ProjectionExpression when choosing to get {asked}"))
        }
        (Some(asked @ Select::Projected), false) if !has_index => {
            Err(format!("{asked} can be used only when Querying using an IndexName"))
        }
        (asked, false) => Ok(asked.unwrap_or(Select::Projected)),
    }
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

pub fn invalid_start(why: &str) -> Error {
    Error::validation(format!("The provided starting key is invalid: {why}"))
}
