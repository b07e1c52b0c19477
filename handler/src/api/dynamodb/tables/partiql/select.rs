//! One page of a `SELECT`, and the token that leads to the next.
//!
//! A token is a hash of the request, and the stored key of the last item examined. It needs no seal, since it
//! can only narrow the ranges that the statement itself selects.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::plan::{Plan, check_source};
use super::request::Given;
use super::statement::Select;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::data::source::{Walk, Walked};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::{self, Answer, Array, Object};
use crate::base::Env;
use crate::base::store::Range;

const HASH_BYTES: usize = 12;
pub const OTHER_REQUEST: &str = "NextToken does not match request";

pub struct Paging {
    pub limit: u32,
    pub token: Option<String>,
}

pub fn page(env: &Env, given: &Given, select: &Select, paging: Paging, mut consumed: Consumed) -> Answer {
    let table = Table::get_durable(env, &select.table)?;
    let source = check_source(&table, select)?;
    if given.consistent && source.global().is_some() {
        return Err(Error::validation(
            "Strongly consistent read is not supported on Global Secondary Indexes",
        ));
    }
    let Plan { mut ranges, reverse, filter } = Plan::new(source, select)?;
    let walk = Walk { source, filter, limit: paging.limit, reverse, consistent: given.consistent };
    if let Some(token) = paging.token {
        ranges = rest(&walk, &ranges, &key_in(&token, given)?).ok_or_else(invalid)?;
    }
    if ranges.is_empty() {
        consumed.read(&table, source.index, 0, given.consistent);
    }

    let mut items = Array::default();
    let Walked { last, .. } = walk.run(env, &ranges, &mut consumed, |row| {
        match select.columns.is_empty() {
            true => items.push(source.shown(row)?.json()),
            false => items.push(&select.show(row)?),
        }
        Ok(())
    })?;
    let last =
        last.filter(|last| rest(&walk, &ranges, &last.stored_key).is_some_and(|rest| !rest.is_empty()));
    let token =
        last.as_ref().map(|last| BASE64_STANDARD.encode([&hash(given)[..], &last.stored_key].concat()));
    Ok(Object::default()
        .with_json("Items", Some(items.finish()))
        .with_some("NextToken", token)
        .with_some("LastEvaluatedKey", last.map(|last| last.key))
        .with_some("ConsumedCapacity", consumed.one())
        .finish())
}

/// What is left to read once the walk has come to `key`, if that is in one of the ranges.
fn rest(walk: &Walk, ranges: &[Range], key: &[u8]) -> Option<Vec<Range>> {
    let at = ranges.iter().position(|range| range.contains(key))?;
    let range = &ranges[at];
    // No key is the start of another, so a range that is closed at this one holds no more.
    let is_spent =
        if walk.reverse { range.start == key } else { Range::prefixed(key.into()).end >= range.end };
    let begun = (!is_spent).then(|| walk.rest(range.clone(), key));
    Some(begun.into_iter().chain(ranges[at + 1..].iter().cloned()).collect())
}

fn key_in(token: &str, given: &Given) -> Result<Vec<u8>, Error> {
    match BASE64_STANDARD.decode(token).unwrap_or_default().split_at_checked(HASH_BYTES) {
        Some((of_request, key)) if *of_request == hash(given) => Ok(key.into()),
        Some(_) => Err(Error::validation(OTHER_REQUEST)),
        None => Err(invalid()),
    }
}

fn hash(given: &Given) -> Vec<u8> {
    let parameters: Vec<_> = given.parameters.iter().flatten().map(|value| &**value).collect();
    Sha256::digest(output::json(&(&given.text, parameters)))[..HASH_BYTES].into()
}

fn invalid() -> Error {
    Error::validation("Invalid NextToken")
}
