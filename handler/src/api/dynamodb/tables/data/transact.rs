//! TransactWriteItems and TransactGetItems. Each is one transaction of the store.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::digest::Digest;
use super::request::members::{Get, Members, Verb};
use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::Answer;
use crate::api::dynamodb::tables::consumed::{Collections, Consumed};
use crate::api::dynamodb::tables::stored::keys::{self, Subject};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input::{self, Checks};
use crate::api::dynamodb::tables::wire::output::{Array, Object};
use crate::api::dynamodb::tables::write::action::{self, Action, Write, Writer, size_bytes};
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits};

const MAX_ACTIONS: usize = 100;
/// The size of all the items that one transaction writes or reads.
const MAX_ITEMS_BYTES: usize = 4 * 1024 * 1024;
const TOKEN_LIFE_MS: u64 = 10 * 60 * 1000;
const REPEATED: &str = "Transaction request cannot include multiple operations on one item";

/// The actions stay unparsed until they have been counted.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a> {
    #[serde(borrow)]
    transact_items: Option<Vec<&'a RawValue>>,
    client_request_token: Option<String>,
    return_consumed_capacity: Option<String>,
    return_item_collection_metrics: Option<String>,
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

/// What a client request token was used for.
#[derive(Serialize, Deserialize)]
struct Receipt {
    digest: String,
    expires_at_ms: u64,
}

pub fn write(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Checks::new(env));
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity.as_deref());
    let collections = Collections::asked(&mut checks, request.return_item_collection_metrics.as_deref());
    let token =
        request.client_request_token.map(|token| checks.text("clientRequestToken", Some(token), 1..=36));
    let actions = checks.list("transactItems", request.transact_items, 1..=MAX_ACTIONS);
    checks.finish()?;
    let writes = checks.each("transactItems", actions.clone(), parse_write);
    let writes: Vec<Write> = writes.into_iter().collect::<Result<_, _>>()?;
    let token = token.map(|token| digest(&actions).map(|digest| (token, digest))).transpose()?;

    let (consumed, collections) = env.transact(|tx| {
        let tables = Table::join_all(tx, writes.iter().map(|write| write.table.as_str()))?;
        let located = action::locate(tx, &tables, &writes, REPEATED)?;
        let mut collections = collections.clone();
        if let Some((token, digest)) = &token
            && is_replay(tx, token.as_bytes(), digest)?
        {
            let mut consumed = consumed.clone().in_transaction("ReadCapacityUnits");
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
        let mut consumed = consumed.clone().in_transaction("WriteCapacityUnits");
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

fn parse_write(checks: &mut Checks, json: &RawValue) -> Result<Write, Error> {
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
    checks.within(member, |checks| {
        match verb {
            Verb::Check => checks.present("conditionExpression", members.condition_expression.as_ref()),
            Verb::Update => checks.present("updateExpression", members.update_expression.as_ref()),
            Verb::Put | Verb::Delete => None,
        };
        members.into_write(checks, verb)
    })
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

/// Identifies the actions, whatever the order of their members and the space between them.
fn digest(actions: &[&RawValue]) -> Result<String, Error> {
    let mut digest = Sha256::new();
    for action in actions {
        digest.update(input::parse::<Digest>(action.get().as_bytes())?.0);
    }
    Ok(hex::encode(digest.finalize()))
}

/// Whether these actions have been carried out under this token. If not, notes that they now are.
fn is_replay(tx: &mut Tx, token: &[u8], digest: &str) -> Result<bool, Error> {
    match tx.get_json::<Receipt>(&keys::token(token))?.filter(|receipt| tx.now_ms() < receipt.expires_at_ms) {
        Some(receipt) if receipt.digest == digest => Ok(true),
        Some(_) => Err(Error::new(
            Class::IdempotentParameterMismatch,
            "The request uses the same client token as a previous, but non-identical request",
        )),
        None => {
            let receipt =
                Receipt { digest: digest.into(), expires_at_ms: tx.now_ms().saturating_add(TOKEN_LIFE_MS) };
            Subject::Token(token).schedule(tx, receipt.expires_at_ms);
            tx.put_json(keys::token(token), &receipt)?;
            Ok(false)
        }
    }
}

/// The task that deletes a token's receipt, unless the token has since been used afresh.
pub fn forget_token(tx: &mut Tx, token: &[u8]) -> Result<(), StoreError> {
    match tx.get_json::<Receipt>(&keys::token(token))? {
        Some(receipt) if tx.now_ms() < receipt.expires_at_ms => {
            Subject::Token(token).schedule(tx, receipt.expires_at_ms)
        }
        _ => tx.delete(keys::token(token)),
    }
    Ok(())
}

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Checks::new(env));
    let consumed = Consumed::asked(&mut checks, request.return_consumed_capacity.as_deref());
    let actions = checks.list("transactItems", request.transact_items, 1..=MAX_ACTIONS);
    checks.finish()?;
    let gets: Vec<Get> =
        checks.each("transactItems", actions, parse_get).into_iter().collect::<Result<_, _>>()?;

    env.transact(|tx| {
        let tables = Table::join_all(tx, gets.iter().map(|get| get.table.as_str()))?;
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
        let mut consumed = consumed.clone().in_transaction("ReadCapacityUnits");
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

fn parse_get(checks: &mut Checks, json: &RawValue) -> Result<Get, Error> {
    let members = input::parse::<TransactItem>(json.get().as_bytes())?.get;
    let members = checks.present("get", members);
    checks.finish()?;
    let members = members.ok_or_else(|| Error::validation("TransactItems can only contain Get"))?;
    checks.within("get", |checks| members.into_get(checks))
}
