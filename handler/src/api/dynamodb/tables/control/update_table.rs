//! UpdateTable. Every change holds at once, but a new index can be read only when its backfill is done.

use super::capacity::{self, Owner};
use super::changes::{Changes, IndexChange};
use super::definition::{MAX_GLOBAL_INDEXES, NewIndex};
use super::description::{self, Status};
use super::encryption;
use crate::api::aws::{Class, Error};
use crate::api::dynamodb::tables::stored::key_schema::Attribute;
use crate::api::dynamodb::tables::stored::sizes::{self, Sizes};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::store::Tx;
use crate::base::{Env, ids};
use crate::catalog::changes::{self, ViewType};

pub fn update(env: &Env, body: &[u8]) -> Answer {
    let changes = Changes::parse(env, body)?;
    let (sizes, table) = env.transact(|tx| {
        let mut table = Table::get_to_manage(tx, &changes.table)?;
        apply(env, tx, &mut table, &changes)?;
        table.save(tx)?;
        Ok::<_, Error>((Sizes::get_durable(env, table.id)?, table))
    })?;
    Ok(description::answer(env, "TableDescription", &table, Status::Active, &sizes))
}

fn apply(env: &Env, tx: &mut Tx, table: &mut Table, changes: &Changes) -> Result<(), Error> {
    if let Some((_, view_type)) = changes.stream {
        switch_stream(env, tx, table, view_type)?;
    }
    if let Some(key) = &changes.kms_key {
        encryption::change(env, table, key.as_deref())?;
    }
    table.class = changes.class.or(table.class);
    table.deletion_protection = changes.deletion_protection.unwrap_or(table.deletion_protection);
    let was_on_demand = table.on_demand;
    table.on_demand = changes.on_demand.unwrap_or(was_on_demand);
    if table.on_demand && !was_on_demand {
        table.on_demand_at_ms = Some(tx.now_ms());
    }
    let switches = table.on_demand != was_on_demand;
    if switches || changes.capacity != Throughput::default() {
        capacity::update(Owner::Table, &mut table.capacity, changes.capacity, table.on_demand)?;
    }
    for change in &changes.indexes {
        match change {
            IndexChange::Create(index) => {
                create_index(tx, table, index, changes.attributes.as_deref().unwrap_or_default())?;
            }
            IndexChange::Update(name, given) => update_index(table, name, *given)?,
            IndexChange::Delete(name) => delete_index(tx, table, name)?,
        }
    }
    // The indexes that the request does not name follow the table to its new billing mode.
    for index in table.indexes.iter_mut().filter(|index| switches && !index.local) {
        if changes.indexes.iter().all(|change| *change.name() != index.name) {
            let owner = Owner::Index(&index.name);
            capacity::update(owner, &mut index.capacity, Throughput::default(), table.on_demand)?;
        }
    }
    Ok(())
}

pub(super) fn create_index(
    tx: &mut Tx,
    table: &mut Table,
    index: &NewIndex,
    defined: &[Attribute],
) -> Result<(), Error> {
    if table.indexes.iter().any(|other| other.name == index.name) {
        return Err(Error::validation("Attempting to create an index which already exists"));
    }
    if table.indexes.iter().filter(|other| !other.local).count() >= MAX_GLOBAL_INDEXES {
        return Err(Error::new(
            Class::LimitExceeded,
            format!(
                "Subscriber limit exceeded: Number of global secondary indexes exceeds per-table limit of \
                 {MAX_GLOBAL_INDEXES}"
            ),
        ));
    }
    if !table.on_demand && index.capacity.provisioned().is_none() {
        return Err(Error::invalid_parameter(format!(
            "Both ReadCapacityUnits and WriteCapacityUnits must be specified for index: {}",
            index.name
        )));
    }
    for attribute in defined.iter().filter(|attribute| index.key.has(&attribute.name)) {
        match table.attributes.iter().find(|kept| kept.name == attribute.name) {
            Some(kept) if kept.kind != attribute.kind => {
                return Err(Error::invalid_parameter(format!(
                    "Cannot change the type of key attribute {} from {} to {}",
                    kept.name, kept.kind, attribute.kind
                )));
            }
            Some(_) => {}
            None => table.attributes.push(attribute.clone()),
        }
    }
    let id = ids::next(tx)?;
    index.add_to(table, id, true)?;
    Ok(jobs::start(tx, table, Work::Backfill { index_id: id })?)
}

fn update_index(table: &mut Table, name: &str, given: Throughput) -> Result<(), Error> {
    let at = global_index(table, name, "update")?;
    if given == Throughput::default() || (table.on_demand && given.provisioned().is_some()) {
        return Err(Error::invalid_parameter(match table.on_demand {
            true => format!(
                "The only Updates for index: {name} when TableThroughputMode is PAY_PER_REQUEST can be to \
                 OnDemandThroughput, WarmThroughput"
            ),
            false => format!("ProvisionedThroughput must be specified for index: {name}"),
        }));
    }
    capacity::update(Owner::Index(name), &mut table.indexes[at].capacity, given, table.on_demand)
}

fn delete_index(tx: &mut Tx, table: &mut Table, name: &str) -> Result<(), Error> {
    let index = table.indexes.remove(global_index(table, name, "delete")?);
    let defined = std::mem::take(&mut table.attributes);
    table.attributes = defined.into_iter().filter(|attribute| table.is_keyed_by(&attribute.name)).collect();
    sizes::forget_index(tx, table, index.id);
    Ok(jobs::start(tx, table, Work::PurgeIndex { index_id: index.id })?)
}

/// Where the index stands among the table's.
fn global_index(table: &Table, name: &str, verb: &str) -> Result<usize, Error> {
    match table.indexes.iter().position(|index| index.name == name) {
        Some(at) if table.indexes[at].local => Err(Error::validation(format!(
            "Cannot {verb} an index that is not a GlobalSecondaryIndex: {name}"
        ))),
        Some(at) => Ok(at),
        None => Err(Error::new(
            Class::ResourceNotFound,
            format!("Requested resource not found: Index {name} for table {}", table.name),
        )),
    }
}

/// Starts a stream with the view type, or closes the open one if there is no view type.
pub fn switch_stream(
    env: &Env,
    tx: &mut Tx,
    table: &mut Table,
    view_type: Option<ViewType>,
) -> Result<(), Error> {
    let refuse = |why: &str| Err(Error::validation(format!("{why}: TableName: {}", table.name)));
    match (table.stream(), view_type) {
        (Some(_), Some(_)) => return refuse("Table already has an enabled stream"),
        (None, None) => return refuse("Table has no stream to disable"),
        (Some(stream), None) => changes::close(tx, &table.name, stream)?,
        (None, Some(view_type)) => {
            table.latest_stream = Some(changes::create(env, tx, &table.name, table.key.names(), view_type)?);
        }
    }
    table.stream_enabled = view_type.is_some();
    Ok(())
}
