//! GetItem, PutItem, UpdateItem and DeleteItem.

use std::borrow::Cow;

use super::request::item::{GetRequest, Verb, WriteItemRequest};
use super::request::members::ReturnValues;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::stored::row::{Row, size_bytes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::action::Action;
use crate::api::dynamodb::tables::write::change::{Change, Writer};
use crate::base::Env;
use crate::base::store::StoreError;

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

    let attributes = returned.of(&write.action, &change)?;
    collections.add(&table, write.keyed()?);
    Ok(Object::default()
        .with_json("Attributes", attributes)
        .with_some("ConsumedCapacity", consumed.one())
        .with_some("ItemCollectionMetrics", collections.one(env))
        .finish())
}

impl ReturnValues {
    /// What is asked for of a change, as JSON, unless that is nothing.
    ///
    /// An update's paths are read as they were written, even where elements of a list have moved since.
    pub fn of<'a>(self, action: &Action, change: &'a Change) -> Result<Option<Cow<'a, [u8]>>, StoreError> {
        let (old, new) = (change.old.as_ref(), change.new.as_deref());
        let (row, projection) = match (self, action) {
            (Self::AllOld, _) => (old, None),
            (Self::AllNew, _) => (new, None),
            (Self::UpdatedOld, Action::Update(_, update)) => (old, Some(update.changed())),
            (Self::UpdatedNew, Action::Update(_, update)) => (new, Some(update.changed())),
            _ => (None, None),
        };
        Ok(row.map(|row| row.projected(projection.as_ref())).transpose()?.filter(|json| **json != *b"{}"))
    }
}
