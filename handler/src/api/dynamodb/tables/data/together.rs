//! Carries out the actions of a transaction, all or none, however the request spelled them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::collections::Collections;
use super::receipts::Token;
use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::consumed::{Consumed, Transaction};
use crate::api::dynamodb::tables::stored::key_schema::is_about_empty_key;
use crate::api::dynamodb::tables::stored::keys::Place;
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::{Answer, Array, Object};
use crate::api::dynamodb::tables::write::action::{Action, Write};
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::limits;
use crate::base::store::{StoreError, Tx};

pub const MAX_ACTIONS: usize = 100;
/// The size of all the items that one transaction writes or reads.
const MAX_ITEMS_BYTES: usize = 4 * 1024 * 1024;

/// An action, and where its item is.
pub type Located<'a, T> = (T, &'a Table, Place);

/// Cancels the transaction unless every action has found its place, and reads the items in one call.
pub fn gather<'a, T>(
    tx: &mut Tx,
    actions: impl Iterator<Item = Result<Located<'a, T>, Error>>,
) -> Result<Vec<Located<'a, T>>, Error> {
    let located = all_or_cancel(actions.collect())?;
    let keys: BTreeSet<_> = located.iter().map(|(_, table, place)| table.item_key(place)).collect();
    if keys.len() < located.len() {
        return Err(Error::validation("Transaction request cannot include multiple operations on one item"));
    }
    tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    Ok(located)
}

/// Gives what the writes consumed. Under a token that they have had before, they only read.
pub fn write(
    tx: &mut Tx,
    writes: Vec<Located<&Write>>,
    token: Option<&Token>,
    consumed: &Consumed,
    collections: &mut Collections,
) -> Result<Consumed, Error> {
    if token.map_or(Ok(false), |token| token.is_replay(tx))? {
        let mut consumed = consumed.clone().in_transaction(Transaction::Read);
        for (_, table, place) in writes {
            consumed.read(
                table,
                None,
                size_bytes(Row::found(tx.get(&table.item_key(&place))?)?.as_ref()),
                true,
            );
        }
        return Ok(consumed);
    }
    let mut consumed = consumed.clone().in_transaction(Transaction::Write);
    let (mut outcomes, mut items_bytes, mut written_bytes) = (Vec::new(), 0, 0);
    for (write, table, place) in writes {
        // No two actions share an item, so storing one cannot sway the next. A failure drops them all.
        let decided = write.decide(tx, table, place);
        if let Ok(change) = &decided {
            if !matches!(write.action, Action::Check(_)) {
                items_bytes += size_bytes(change.new.as_deref());
                collections.add(table, write.keyed()?);
            }
            written_bytes += change.store(tx, table, Writer::Client, &mut consumed)?;
        }
        outcomes.push(decided.map(drop));
        check_size(items_bytes, written_bytes)?;
    }
    all_or_cancel(outcomes).map(|_| consumed)
}

/// Answers reads. `show` gives the JSON that a read asks for of its item.
pub fn read<T>(
    tx: &mut Tx,
    reads: Vec<Located<T>>,
    consumed: &Consumed,
    show: impl Fn(&T, &Row) -> Result<Vec<u8>, StoreError>,
) -> Answer {
    let mut consumed = consumed.clone().in_transaction(Transaction::Read);
    let (mut responses, mut items_bytes) = (Array::default(), 0);
    for (read, table, place) in &reads {
        let row = Row::found(tx.get(&table.item_key(place))?)?;
        items_bytes += size_bytes(row.as_ref());
        check_size(items_bytes, 0)?;
        consumed.read(table, None, size_bytes(row.as_ref()), true);
        let item = row.map(|row| show(read, &row)).transpose()?.filter(|json| json != b"{}");
        responses.push(&Object::default().with_json("Item", item).finish());
    }
    let answer = Object::default().with_json("Responses", Some(responses.finish()));
    Ok(answer.with_some("ConsumedCapacity", consumed.all()).finish())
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

/// An error as one action's reason, in a transaction or a batch. `None` if it can only be the whole request's.
pub fn reason(error: &Error) -> Option<Value> {
    let code = match error.class() {
        Class::ConditionalCheckFailed => "ConditionalCheckFailed",
        Class::DuplicateItem => "DuplicateItem",
        Class::ResourceNotFound => "ResourceNotFound",
        Class::Validation => "ValidationError",
        _ => return None,
    };
    let mut reason = json!({"Code": code, "Message": error.message()});
    error.member("Item").inspect(|item| reason["Item"] = Value::clone(item));
    Some(reason)
}

fn all_or_cancel<T>(outcomes: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
    if outcomes.iter().all(Result::is_ok) {
        return outcomes.into_iter().collect();
    }
    let reasons = outcomes.into_iter().map(|outcome| match outcome {
        Ok(_) => Ok(json!({"Code": "None"})),
        Err(error) => reason(&error).filter(|_| !is_about_empty_key(&error)).ok_or(error),
    });
    let reasons: Vec<Value> = reasons.collect::<Result<_, _>>()?;
    let codes = reasons.iter().filter_map(|reason| reason["Code"].as_str()).collect::<Vec<_>>().join(", ");
    let message =
        format!("Transaction cancelled, please refer cancellation reasons for specific reasons [{codes}]");
    Err(Error::new(Class::TransactionCanceled, message).with_member("CancellationReasons", reasons.into()))
}
