//! ExecuteStatement.

use serde::Deserialize;

use super::request::Given;
use super::select::{self, OTHER_REQUEST, Paging};
use super::statement::{Edit, Statement};
use crate::api::aws::{Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity};
use crate::api::dynamodb::tables::data::request::page::LIMITS;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::Env;

const MAX_TOKEN_CHARS: usize = 32_768;

/// The members that a statement in a list does not have.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    limit: Option<i64>,
    next_token: Option<String>,
    return_consumed_capacity: Option<Named<ReturnCapacity>>,
}

pub fn call(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let given = Given::check(&mut checks, body)?;
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    checks.number("limit", request.limit, LIMITS);
    checks.length("nextToken", request.next_token.as_deref(), 1..=MAX_TOKEN_CHARS);
    checks.finish()?;
    let paging =
        Paging { limit: request.limit.map_or(u32::MAX, |limit| limit as u32), token: request.next_token };
    match given.compile(env)? {
        Statement::Select(select) => select::page(env, &given, &select, paging, consumed),
        Statement::Edit(_) if paging.token.is_some() => Err(Error::validation(OTHER_REQUEST)),
        Statement::Edit(edit) => write(env, &given, &edit, &consumed),
    }
}

fn write(env: &Env, given: &Given, edit: &Edit, consumed: &Consumed) -> Answer {
    env.transact(|tx| {
        let table = Table::get(tx, &edit.table)?;
        let write = edit.write_alone(&table, given.shows_item_on_failure)?;
        let change = write.decide(tx, &table, write.place(&table)?)?;
        let (mut items, mut consumed) = (Array::default(), consumed.clone());
        change.store(tx, &table, Writer::Client, &mut consumed)?;
        edit.returning.of(&write.action, &change)?.inspect(|item| items.push(item));
        let answer = Object::default().with_json("Items", Some(items.finish()));
        Ok(answer.with_some("ConsumedCapacity", consumed.one()).finish())
    })
}
