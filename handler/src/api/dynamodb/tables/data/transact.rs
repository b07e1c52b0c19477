//! TransactWriteItems and TransactGetItems. Each is one transaction of the store.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::collections::{Collections, ReturnMetrics};
use super::receipts::Token;
use super::request::item::{Get, Verb};
use super::request::members::{Members, actions};
use super::together::{self, MAX_ACTIONS};
use crate::api::aws::{Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::action::Write;
use crate::base::Env;

/// The actions stay unparsed until they have been counted.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a> {
    #[serde(borrow)]
    transact_items: Option<Vec<&'a RawValue>>,
    client_request_token: Option<String>,
    return_consumed_capacity: Option<Named<ReturnCapacity>>,
    return_item_collection_metrics: Option<Named<ReturnMetrics>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TransactItem {
    condition_check: Option<Members>,
    put: Option<Members>,
    update: Option<Members>,
    delete: Option<Members>,
    get: Option<Members>,
}

pub fn write(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    Token::check(&mut checks, request.client_request_token.as_deref());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let collections = Collections::asked(&mut checks, request.return_item_collection_metrics);
    let actions = actions(&mut checks, "transactItems", request.transact_items, MAX_ACTIONS);
    checks.finish()?;
    let writes = checks.each("transactItems", actions.clone(), |checks, json| parse_write(checks, env, json));
    let writes: Vec<Write> = writes.into_iter().collect::<Result<_, _>>()?;
    let token = request.client_request_token.map(|token| Token::new(token, &actions)).transpose()?;

    let (consumed, collections) = env.transact(|tx| {
        let tables = Table::get_all(tx, writes.iter().map(|write| write.table.as_str()))?;
        let located = writes.iter().map(|write| {
            let table = &tables[write.table.as_str()];
            Ok((write, table, write.place(table)?))
        });
        let (located, mut collections) = (together::gather(tx, located)?, collections.clone());
        let consumed = together::write(tx, located, token.as_ref(), &consumed, &mut collections)?;
        Ok::<_, Error>((consumed, collections))
    })?;
    Ok(Object::default()
        .with_some("ConsumedCapacity", consumed.all())
        .with_some("ItemCollectionMetrics", collections.all(env))
        .finish())
}

fn parse_write(checks: &mut Constraints, env: &Env, json: &RawValue) -> Result<Write, Error> {
    let item: TransactItem = input::parse(json.get().as_bytes())?;
    let (member, verb, members) = match (item.condition_check, item.put, item.update, item.delete) {
        (Some(members), None, None, None) => ("conditionCheck", Verb::Check, members),
        (None, Some(members), None, None) => ("put", Verb::Put, members),
        (None, None, Some(members), None) => ("update", Verb::Update, members),
        (None, None, None, Some(members)) => ("delete", Verb::Delete, members),
        _ => {
            return Err(Error::validation(
                "TransactItems can only contain one of Check, Put, Update or Delete",
            ));
        }
    };
    checks.within(member, |checks| members.into_transact_write(checks, env, verb))
}

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let actions = actions(&mut checks, "transactItems", request.transact_items, MAX_ACTIONS);
    checks.finish()?;
    let gets: Vec<Get> = checks
        .each("transactItems", actions, |checks, json| parse_get(checks, env, json))
        .into_iter()
        .collect::<Result<_, _>>()?;

    env.transact(|tx| {
        let tables = Table::get_all(tx, gets.iter().map(|get| get.table.as_str()))?;
        let located = gets.iter().map(|get| {
            let table = &tables[get.table.as_str()];
            Ok((get, table, table.key.place_of_key(&get.key)?))
        });
        let located = together::gather(tx, located)?;
        together::read(tx, located, &consumed, |get, row| Ok(row.projected(get.projection.as_ref())?.into()))
    })
}

fn parse_get(checks: &mut Constraints, env: &Env, json: &RawValue) -> Result<Get, Error> {
    let members = input::parse::<TransactItem>(json.get().as_bytes())?.get;
    let members = checks.present("get", members);
    checks.finish()?;
    let members = members.ok_or_else(|| Error::validation("TransactItems can only contain Get"))?;
    checks.within("get", |checks| members.into_transact_get(checks, env))
}
