//! TransactWriteItems and TransactGetItems. Each is one transaction of the store.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::collections::{Collections, ReturnMetrics};
use super::receipts;
use super::request::item::{Get, Verb};
use super::request::members::Members;
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::consumed::{Consumed, ReturnCapacity, Transaction};
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::api::dynamodb::tables::write::action::{Action, Write, locate};
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::{Env, limits};

const MAX_ACTIONS: usize = 100;
/// The size of all the items that one transaction writes or reads.
const MAX_ITEMS_BYTES: usize = 4 * 1024 * 1024;
const REPEATED: &str = "Transaction request cannot include multiple operations on one item";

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
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let collections = Collections::asked(&mut checks, request.return_item_collection_metrics);
    let token =
        request.client_request_token.map(|token| checks.text("clientRequestToken", Some(token), 1..=36));
    let actions = checks.list("transactItems", request.transact_items, 1..=MAX_ACTIONS);
    checks.finish()?;
    let writes = checks.each("transactItems", actions.clone(), |checks, json| parse_write(checks, env, json));
    let writes: Vec<Write> = writes.into_iter().collect::<Result<_, _>>()?;
    let token = token.map(|token| receipts::digest(&actions).map(|digest| (token, digest))).transpose()?;

    let (consumed, collections) = env.transact(|tx| {
        let tables = Table::get_all(tx, writes.iter().map(|write| write.table.as_str()))?;
        let located = locate(tx, &tables, &writes, REPEATED)?;
        let mut collections = collections.clone();
        if let Some((token, digest)) = &token
            && receipts::is_replay(tx, token.as_bytes(), digest)?
        {
            let mut consumed = consumed.clone().in_transaction(Transaction::Read);
            for (_, table, place) in located {
                consumed.read(
                    table,
                    None,
                    size_bytes(Row::found(tx.get(&table.item_key(&place))?)?.as_ref()),
                    true,
                );
            }
            return Ok((consumed, collections));
        }
        let mut consumed = consumed.clone().in_transaction(Transaction::Write);
        let (mut failures, mut items_bytes, mut written_bytes) = (Vec::new(), 0, 0);
        for (write, table, place) in located {
            // No two actions share an item, so storing one cannot sway the next. A failure drops them all.
            failures.push(match write.decide(tx, table, place) {
                Ok(change) => {
                    if !matches!(write.action, Action::Check(_)) {
                        items_bytes += size_bytes(change.new.as_deref());
                        collections.add(table, write.keyed()?);
                    }
                    written_bytes += change.store(tx, table, Writer::Client, &mut consumed)?;
                    None
                }
                Err(error) if matches!(error.class(), Class::ConditionalCheckFailed | Class::Validation) => {
                    Some(error)
                }
                Err(error) => return Err(error),
            });
            check_size(items_bytes, written_bytes)?;
        }
        if failures.iter().any(Option::is_some) {
            Err(cancelled(failures))
        } else {
            Ok((consumed, collections))
        }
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

fn check_size(items_bytes: usize, written_bytes: usize) -> Result<(), Error> {
    if items_bytes > MAX_ITEMS_BYTES {
        return Err(Error::validation("Transaction payload size cannot exceed 4MB"));
    }
    if written_bytes > limits::TABLE_WRITE_BYTES {
        return Err(Error::validation(format!(
            "Tailrace does not support a transaction that writes more than {} bytes, index entries and change \
             records included",
            limits::TABLE_WRITE_BYTES
        )));
    }
    Ok(())
}

fn cancelled(failures: Vec<Option<Error>>) -> Error {
    let code = |failure: &Option<Error>| match failure.as_ref().map(Error::class) {
        None => "None",
        Some(Class::ConditionalCheckFailed) => "ConditionalCheckFailed",
        Some(_) => "ValidationError",
    };
    let reasons = failures.iter().map(|failure| {
        let mut reason = json!({"Code": code(failure)});
        if let Some(error) = failure {
            reason["Message"] = error.message().into();
            error.member("Item").inspect(|item| reason["Item"] = Value::clone(item));
        }
        reason
    });
    let codes = failures.iter().map(code).collect::<Vec<_>>().join(", ");
    let message =
        format!("Transaction cancelled, please refer cancellation reasons for specific reasons [{codes}]");
    Error::new(Class::TransactionCanceled, message).with_member("CancellationReasons", reasons.collect())
}

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity);
    let actions = checks.list("transactItems", request.transact_items, 1..=MAX_ACTIONS);
    checks.finish()?;
    let gets: Vec<Get> = checks
        .each("transactItems", actions, |checks, json| parse_get(checks, env, json))
        .into_iter()
        .collect::<Result<_, _>>()?;

    env.transact(|tx| {
        let tables = Table::get_all(tx, gets.iter().map(|get| get.table.as_str()))?;
        let mut located = Vec::new();
        for get in &gets {
            let table = &tables[get.table.as_str()];
            located.push((get, table, table.item_key(&table.key.place_of_key(&get.key)?)));
        }
        let keys: BTreeSet<&[u8]> = located.iter().map(|(.., key)| &**key).collect();
        if keys.len() < located.len() {
            return Err(Error::validation(REPEATED));
        }
        tx.prefetch(&Vec::from_iter(keys))?;
        let mut consumed = consumed.clone().in_transaction(Transaction::Read);
        let (mut responses, mut items_bytes) = (Array::default(), 0);
        for (get, table, key) in &located {
            let row = Row::found(tx.get(key)?)?;
            items_bytes += size_bytes(row.as_ref());
            check_size(items_bytes, 0)?;
            consumed.read(table, None, size_bytes(row.as_ref()), true);
            let item = row.as_ref().map(|row| row.projected(get.projection.as_ref())).transpose()?;
            responses.push(&Object::default().with_json("Item", item).finish());
        }
        let answer = Object::default().with_json("Responses", Some(responses.finish()));
        Ok(answer.with_some("ConsumedCapacity", consumed.all()).finish())
    })
}

fn parse_get(checks: &mut Constraints, env: &Env, json: &RawValue) -> Result<Get, Error> {
    let members = input::parse::<TransactItem>(json.get().as_bytes())?.get;
    let members = checks.present("get", members);
    checks.finish()?;
    let members = members.ok_or_else(|| Error::validation("TransactItems can only contain Get"))?;
    checks.within("get", |checks| members.into_get(checks, env))
}
