//! GetItem, PutItem, UpdateItem and DeleteItem.

use super::request::item::{GetRequest, Verb, WriteItemRequest};
use super::request::members::ReturnValues;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::action::Action;
use crate::api::dynamodb::tables::write::change::Writer;
use crate::base::Env;

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let GetRequest { get, consistent, mut consumed } = GetRequest::parse(env, body)?;
    let table = Table::get_durable(env, &get.table)?;
    let row = Row::found(env.get(&table.item_key(&table.key.place_of_key(&get.key)?))?)?;

    consumed.read(&table, None, size_bytes(row.as_ref()), consistent);
    let item = row.as_ref().map(|row| row.projected(get.projection.as_ref())).transpose()?;
    Ok(Object::default().with_json("Item", item).with_some("ConsumedCapacity", consumed.one()).finish())
}

pub fn put(env: &Env, body: &[u8]) -> Answer {
    write(env, body, Verb::Put)
}

pub fn update(env: &Env, body: &[u8]) -> Answer {
    write(env, body, Verb::Update)
}

pub fn delete(env: &Env, body: &[u8]) -> Answer {
    write(env, body, Verb::Delete)
}

fn write(env: &Env, body: &[u8], verb: Verb) -> Answer {
    let WriteItemRequest { write, returned, consumed, mut collections } =
        WriteItemRequest::parse(env, body, verb)?;
    let (table, change, consumed) = env.transact(|tx| {
        let table = Table::get(tx, &write.table)?;
        let change = write.decide(tx, &table, write.place(&table)?)?;
        let mut consumed = consumed.clone();
        change.store(tx, &table, Writer::Client, &mut consumed)?;
        Ok::<_, Error>((table, change, consumed))
    })?;

    let (row, projection) = match (returned, &write.action) {
        (ReturnValues::AllOld, _) => (change.old.as_ref(), None),
        (ReturnValues::AllNew, _) => (change.new.as_deref(), None),
        (ReturnValues::UpdatedOld, Action::Update(_, update)) => {
            (change.old.as_ref(), Some(update.changed()))
        }
        (ReturnValues::UpdatedNew, Action::Update(_, update)) => {
            let old = change.old.as_ref().map(Row::item).transpose()?;
            (change.new.as_deref(), Some(update.written(old.unwrap_or(&Item::new()))))
        }
        _ => (None, None),
    };
    let attributes = row.map(|row| row.projected(projection.as_ref())).transpose()?;
    collections.add(&table, write.keyed()?);
    Ok(Object::default()
        .with_json("Attributes", attributes.filter(|json| **json != *b"{}"))
        .with_some("ConsumedCapacity", consumed.one())
        .with_some("ItemCollectionMetrics", collections.one(env))
        .finish())
}
