//! GetItem, PutItem, UpdateItem and DeleteItem.

use super::request::members::{Members, Verb};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::Answer;
use crate::api::dynamodb::tables::consumed::{Collections, Consumed};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::Item;
use crate::api::dynamodb::tables::wire::input::{self, Checks};
use crate::api::dynamodb::tables::wire::output::Object;
use crate::api::dynamodb::tables::write::action::{Action, Writer, size_bytes};
use crate::base::Env;

pub fn get(env: &Env, body: &[u8]) -> Answer {
    let (members, mut checks) = (input::parse::<Members>(body)?, Checks::new(env));
    let mut consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.as_deref());
    let consistent = members.consistent_read == Some(true);
    let get = members.into_get(&mut checks)?;

    let table = Table::read(env, &get.table)?;
    let row = Row::found(env.store.get(&table.item_key(&table.key.place_of_key(&get.key)?))?)?;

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
    let (mut members, mut checks) = (input::parse::<Members>(body)?, Checks::new(env));
    let consumed = Consumed::asked(&mut checks, members.return_consumed_capacity.as_deref());
    let mut collections = Collections::asked(&mut checks, members.return_item_collection_metrics.as_deref());
    let returned = members.return_values.take();
    let returned = returned.as_deref();
    checks.one_of("returnValues", returned, &["ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"]);
    let write = members.into_write(&mut checks, verb)?;
    if verb != Verb::Update && !matches!(returned, None | Some("NONE" | "ALL_OLD")) {
        return Err(Error::validation("ReturnValues can only be ALL_OLD or NONE"));
    }

    let (table, change, consumed) = env.transact(|tx| {
        let table = Table::join(tx, &write.table)?;
        let change = write.decide(tx, &table, write.place(&table)?)?;
        let mut consumed = consumed.clone();
        change.store(tx, &table, Writer::Client, &mut consumed)?;
        Ok::<_, Error>((table, change, consumed))
    })?;

    let (row, projection) = match (returned, &write.action) {
        (Some("ALL_OLD"), _) => (change.old.as_ref(), None),
        (Some("ALL_NEW"), _) => (change.new.as_deref(), None),
        (Some("UPDATED_OLD"), Action::Update(_, update)) => (change.old.as_ref(), Some(update.changed())),
        (Some("UPDATED_NEW"), Action::Update(_, update)) => {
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
