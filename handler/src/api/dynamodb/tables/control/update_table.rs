//! UpdateTable. Every change holds at once, but a new index can be read only when its backfill is done.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::definition::{
    self, AttributeDefinition, BillingMode, Capacity, IndexDefinition, NewIndex, SseSpecification,
    StreamSpecification,
};
use super::description::{self, Status};
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::stored::key_schema::Attribute;
use crate::api::dynamodb::tables::stored::sizes::{self, Sizes};
use crate::api::dynamodb::tables::stored::table::{Table, TableClass};
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::api::dynamodb::tables::wire::input::{self, refuse_unsupported};
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::store::Tx;
use crate::base::{Env, ids};
use crate::catalog::changes::{self, ViewType};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    table_name: Option<String>,
    attribute_definitions: Option<Vec<AttributeDefinition>>,
    billing_mode: Option<Named<BillingMode>>,
    #[serde(flatten)]
    capacity: Capacity,
    global_secondary_index_updates: Option<Vec<IndexUpdate>>,
    stream_specification: Option<StreamSpecification>,
    table_class: Option<Named<TableClass>>,
    deletion_protection_enabled: Option<bool>,
    #[serde(rename = "SSESpecification")]
    sse_specification: Option<SseSpecification>,
    replica_updates: Option<IgnoredAny>,
    multi_region_consistency: Option<IgnoredAny>,
    global_table_witness_updates: Option<IgnoredAny>,
    global_table_settings_replication_mode: Option<IgnoredAny>,
    disassociation_protection_enabled: Option<IgnoredAny>,
    vector_index_updates: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct IndexUpdate {
    create: Option<IndexDefinition>,
    update: Option<IndexDefinition>,
    delete: Option<IndexDefinition>,
}

enum IndexChange {
    Create(NewIndex),
    Update(String, Throughput),
    Delete(String),
}

/// What a request asks for, once it meets the model's constraints.
struct Changes {
    attributes: Vec<Attribute>,
    on_demand: Option<bool>,
    capacity: Throughput,
    indexes: Vec<IndexChange>,
    stream: Option<(bool, Option<ViewType>)>,
    class: Option<TableClass>,
    deletion_protection: Option<bool>,
    /// It turns off encryption, which is never on.
    mentions_sse: bool,
}

pub fn update(env: &Env, body: &[u8]) -> Answer {
    let (name, changes) = parse(env, body)?;
    changes.check()?;
    let (sizes, table) = env.transact(|tx| {
        let mut table = Table::get_to_manage(tx, &name)?;
        changes.apply(env, tx, &mut table)?;
        table.save(tx)?;
        Ok::<_, Error>((Sizes::get_durable(env, table.id)?, table))
    })?;
    Ok(description::answer(env, "TableDescription", &table, Status::Active, &sizes))
}

fn parse(env: &Env, body: &[u8]) -> Result<(String, Changes), Error> {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    refuse_unsupported(&[
        ("SSESpecification", request.sse_specification.as_ref().is_some_and(|sse| sse.enabled == Some(true))),
        ("ReplicaUpdates", request.replica_updates.is_some()),
        ("MultiRegionConsistency", request.multi_region_consistency.is_some()),
        ("GlobalTableWitnessUpdates", request.global_table_witness_updates.is_some()),
        ("GlobalTableSettingsReplicationMode", request.global_table_settings_replication_mode.is_some()),
        ("DisassociationProtectionEnabled", request.disassociation_protection_enabled.is_some()),
        ("VectorIndexUpdates", request.vector_index_updates.is_some()),
    ])?;
    let name = input::check_table(&mut checks, env, "tableName", request.table_name);
    let billing_mode = checks.choice("billingMode", request.billing_mode);
    let class = checks.choice("tableClass", request.table_class);
    let capacity = request.capacity.check(&mut checks);
    let attributes = definition::attributes(&mut checks, request.attribute_definitions.unwrap_or_default());
    let stream = request.stream_specification.map(|stream| stream.check(&mut checks));
    let indexes = request.global_secondary_index_updates.unwrap_or_default();
    let indexes = checks.each("globalSecondaryIndexUpdates", indexes, IndexChange::check);
    checks.finish()?;
    let indexes = indexes.into_iter().collect::<Option<_>>().ok_or_else(|| {
        Error::invalid_parameter(
            "One of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create, \
             GlobalSecondaryIndexUpdate.Delete must not be null",
        )
    })?;
    let changes = Changes {
        attributes,
        on_demand: billing_mode.map(|mode| mode == BillingMode::PayPerRequest),
        capacity,
        indexes,
        stream,
        class,
        deletion_protection: request.deletion_protection_enabled,
        mentions_sse: request.sse_specification.is_some(),
    };
    Ok((name, changes))
}

impl Changes {
    /// The rules on what one request may combine.
    fn check(&self) -> Result<(), Error> {
        let bills = self.on_demand.is_some() || self.capacity != Throughput::default();
        let reindexes =
            self.indexes.iter().filter(|change| !matches!(change, IndexChange::Update(..))).count();
        let changes_more = bills || !self.indexes.is_empty() || self.stream.is_some() || self.class.is_some();
        if !changes_more && self.deletion_protection.is_none() && !self.mentions_sse {
            return Err(Error::validation(
                "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, \
                 GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required",
            ));
        }
        if reindexes > 1 {
            return Err(Error::new(
                Class::LimitExceeded,
                "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table",
            ));
        }
        Err(Error::invalid_parameter(match self.stream {
            Some((true, None)) => "If stream is being enabled then UpdateViewType is required",
            Some((false, Some(_))) => {
                "If stream is being disabled, then UpdateViewType must not be specified"
            }
            _ if changes_more && self.deletion_protection.is_some() => {
                "DeletionProtection modification must be the only operation in the request"
            }
            Some(_) if reindexes > 0 => "You cannot create or delete index while changing stream status",
            Some(_) if bills || !self.indexes.is_empty() => {
                "You cannot modify stream status while updating table IOPS"
            }
            _ => return definition::check_distinct(&self.attributes),
        }))
    }

    fn apply(&self, env: &Env, tx: &mut Tx, table: &mut Table) -> Result<(), Error> {
        if let Some((_, view_type)) = self.stream {
            switch_stream(env, tx, table, view_type)?;
        }
        if self.on_demand == Some(true) && !table.on_demand {
            table.on_demand_at_ms = Some(tx.now_ms());
            table.capacity.provisioned_throughput = None;
            table.indexes.iter_mut().for_each(|index| index.capacity.provisioned_throughput = None);
        }
        table.on_demand = self.on_demand.unwrap_or(table.on_demand);
        table.capacity.update(self.capacity);
        table.class = self.class.or(table.class);
        table.deletion_protection = self.deletion_protection.unwrap_or(table.deletion_protection);
        for attribute in &self.attributes {
            match table.attributes.iter().find(|defined| defined.name == attribute.name) {
                Some(defined) if defined.kind != attribute.kind => {
                    return Err(Error::invalid_parameter(format!(
                        "Cannot change the type of key attribute {} from {} to {}",
                        defined.name, defined.kind, attribute.kind
                    )));
                }
                Some(_) => {}
                None => table.attributes.push(attribute.clone()),
            }
        }
        for change in &self.indexes {
            change.apply(tx, table)?;
        }
        let defined = std::mem::take(&mut table.attributes);
        table.attributes =
            defined.into_iter().filter(|attribute| table.is_keyed_by(&attribute.name)).collect();
        definition::check_billing(table)
    }
}

impl IndexChange {
    /// `None` unless the update is of exactly one kind.
    fn check(checks: &mut Constraints, update: IndexUpdate) -> Option<Self> {
        match (update.create, update.update, update.delete) {
            (Some(index), None, None) => {
                Some(Self::Create(checks.within("create", |checks| index.check(checks, false))))
            }
            (None, Some(index), None) => checks.within("update", |checks| {
                let capacity = index.capacity.check(checks);
                Some(Self::Update(checks.required_name("indexName", index.index_name), capacity))
            }),
            (None, None, Some(index)) => {
                Some(Self::Delete(checks.required_name("delete.indexName", index.index_name)))
            }
            _ => None,
        }
    }

    fn apply(&self, tx: &mut Tx, table: &mut Table) -> Result<(), Error> {
        let position = |name: &str| {
            table.indexes.iter().position(|index| !index.local && index.name == name).ok_or_else(|| {
                let message = format!("Requested resource not found: Index {name} for table {}", table.name);
                Error::new(Class::ResourceNotFound, message)
            })
        };
        match self {
            Self::Create(index) => {
                let id = ids::next(tx)?;
                index.add_to(table, id, true)?;
                jobs::start(tx, table, Work::Backfill { index_id: id })?;
            }
            Self::Update(name, capacity) => {
                let at = position(name)?;
                table.indexes[at].capacity.update(*capacity);
            }
            Self::Delete(name) => {
                let index = table.indexes.remove(position(name)?);
                sizes::forget_index(tx, table, index.id);
                jobs::start(tx, table, Work::PurgeIndex { index_id: index.id })?;
            }
        }
        Ok(())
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
