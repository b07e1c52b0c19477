//! CreateTable. The table, its indexes and its stream are active when it returns.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::capacity::{self, BillingMode, Capacity, Owner};
use super::definition::{self, AttributeDefinition, IndexDefinition, NewIndex, StreamSpecification};
use super::description::{self, Status};
use super::encryption::SseSpecification;
use super::listed_key::{KeyElement, ListedKey};
use super::tags::{self, Tag, Tags};
use super::{target, update_table};
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::stored::echoed::TableClass;
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema};
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::api::dynamodb::tables::wire::input::{self, refuse_unsupported};
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::base::store::Tx;
use crate::base::{Env, ids};
use crate::catalog::changes::ViewType;
use crate::catalog::feeds::of_streams;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    table_name: Option<String>,
    attribute_definitions: Option<Vec<AttributeDefinition>>,
    key_schema: Option<Vec<KeyElement>>,
    local_secondary_indexes: Option<Vec<IndexDefinition>>,
    global_secondary_indexes: Option<Vec<IndexDefinition>>,
    billing_mode: Option<Named<BillingMode>>,
    #[serde(flatten)]
    capacity: Capacity,
    stream_specification: Option<StreamSpecification>,
    tags: Option<Vec<Tag>>,
    table_class: Option<Named<TableClass>>,
    deletion_protection_enabled: Option<bool>,
    #[serde(rename = "SSESpecification")]
    sse_specification: Option<SseSpecification>,
    resource_policy: Option<IgnoredAny>,
    global_table_source_arn: Option<IgnoredAny>,
    global_table_settings_replication_mode: Option<IgnoredAny>,
    vector_indexes: Option<IgnoredAny>,
}

/// A table as CreateTable defines it. A setting that the request leaves out is `None`.
pub struct NewTable {
    pub name: String,
    pub(super) attributes: Vec<Attribute>,
    pub(super) key: KeySchema,
    pub(super) indexes: Vec<NewIndex>,
    pub(super) on_demand: bool,
    pub(super) capacity: Throughput,
    /// The view type, or that there is to be no stream.
    pub(super) stream: Option<Option<ViewType>>,
    pub(super) tags: Tags,
    pub(super) class: Option<TableClass>,
    pub(super) deletion_protection: Option<bool>,
    /// The key, or that there is to be none.
    pub(super) kms_key: Option<Option<String>>,
}

pub fn create(env: &Env, body: &[u8]) -> Answer {
    let new = parse(env, body)?;
    let table = env.transact(|tx| new.create(env, tx))?;
    Ok(description::answer(env, "TableDescription", &table, Status::Active, &Sizes::default()))
}

pub fn parse(env: &Env, body: &[u8]) -> Result<NewTable, Error> {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    refuse_unsupported(&[
        ("ResourcePolicy", request.resource_policy.is_some()),
        ("GlobalTableSourceArn", request.global_table_source_arn.is_some()),
        ("GlobalTableSettingsReplicationMode", request.global_table_settings_replication_mode.is_some()),
        ("VectorIndexes", request.vector_indexes.is_some()),
    ])?;
    let name = target::table(env, request.table_name)?;
    let attributes = checks.required("attributeDefinitions", request.attribute_definitions);
    let attributes = definition::attributes(&mut checks, attributes);
    let key = ListedKey::check(&mut checks, request.key_schema, false);
    let (mut indexes, mut empty_list) = (Vec::new(), None);
    for (member, kind, local, given) in [
        ("globalSecondaryIndexes", "GlobalSecondaryIndexes", false, request.global_secondary_indexes),
        ("localSecondaryIndexes", "LocalSecondaryIndexes", true, request.local_secondary_indexes),
    ] {
        empty_list = empty_list.or(given.as_ref().filter(|given| given.is_empty()).map(|_| kind));
        indexes.extend(
            checks.each(member, given.unwrap_or_default(), |checks, index| index.check(checks, local)),
        );
    }
    let billing_mode = checks.choice("billingMode", request.billing_mode);
    let capacity = request.capacity.check(&mut checks);
    let stream = request.stream_specification.map(|stream| stream.check(&mut checks));
    let encryption = request.sse_specification.map(|sse| sse.check(&mut checks));
    checks.finish()?;
    let tags = tags::check(request.tags.unwrap_or_default())?;
    let class = definition::table_class(request.table_class)?;
    let kms_key = encryption.map(|encryption| encryption.key()).transpose()?;

    let refuse = |why: &str| Err(Error::invalid_parameter(why));
    if name.starts_with("arn:") {
        return refuse("The table ARN is not of this account and region");
    }
    if of_streams::claims(&name) {
        return refuse("Table names that start with 's2.' are reserved for S2 streams");
    }
    if let Some(kind) = empty_list {
        return refuse(&format!("List of {kind} is empty"));
    }
    let stream = match stream {
        Some((true, None)) => {
            return refuse("Table is being created with a stream enabled, UpdateViewType is required");
        }
        Some((false, Some(_))) => {
            return refuse(
                "Table is being created with a stream disabled, UpdateViewType should not be specified",
            );
        }
        _ => stream.map(|(_, view_type)| view_type),
    };
    let on_demand = billing_mode == Some(BillingMode::PayPerRequest);
    definition::check_distinct(&attributes)?;
    let resolved_key = key.resolve(&attributes)?;
    indexes.iter().try_for_each(|index| index.key.resolve(&attributes).map(drop))?;
    check_all_used(&attributes, &key, &indexes)?;
    capacity::check_new(Owner::Table, &capacity, on_demand)?;
    Ok(NewTable {
        name,
        attributes,
        key: resolved_key,
        indexes,
        on_demand,
        capacity,
        stream,
        tags,
        class,
        deletion_protection: request.deletion_protection_enabled,
        kms_key,
    })
}

impl NewTable {
    /// The table with its indexes, of which nothing is stored yet.
    pub(super) fn build(&self, now_ms: u64) -> Result<Table, Error> {
        let mut table = Table {
            id: 0,
            name: self.name.clone(),
            created_at_ms: now_ms,
            attributes: self.attributes.clone(),
            key: self.key.clone(),
            indexes: Vec::new(),
            latest_stream: None,
            stream_enabled: false,
            ttl: None,
            deletion_protection: self.deletion_protection == Some(true),
            on_demand: self.on_demand,
            on_demand_at_ms: self.on_demand.then_some(now_ms),
            capacity: self.capacity,
            class: self.class,
            kms_key: self.kms_key.clone().flatten(),
            recovery: None,
            insights: None,
        };
        self.indexes.iter().try_for_each(|index| index.add_to(&mut table, 0, false))?;
        Ok(table)
    }

    pub(super) fn create(&self, env: &Env, tx: &mut Tx) -> Result<Table, Error> {
        let mut table = self.build(tx.now_ms())?;
        if Table::look_up(tx, &self.name)?.is_some() {
            return Err(Error::new(Class::ResourceInUse, format!("Table already exists: {}", self.name)));
        }
        table.id = ids::next(tx)?;
        for index in &mut table.indexes {
            index.id = ids::next(tx)?;
        }
        if let Some(view_type @ Some(_)) = self.stream {
            update_table::switch_stream(env, tx, &mut table, view_type)?;
        }
        tags::add(tx, &table, &self.tags)?;
        table.save(tx)?;
        Ok(table)
    }
}

fn check_all_used(attributes: &[Attribute], key: &ListedKey, indexes: &[NewIndex]) -> Result<(), Error> {
    let names = || attributes.iter().map(|attribute| attribute.name.as_str());
    let is_used = |name: &&str| key.has(name) || indexes.iter().any(|index| index.key.has(name));
    let used: Vec<&str> = names().filter(is_used).collect();
    if used.len() == attributes.len() {
        return Ok(());
    }
    Err(Error::invalid_parameter(if indexes.is_empty() {
        "Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions".into()
    } else {
        let defined = names().collect::<Vec<_>>().join(", ");
        format!(
            "Some AttributeDefinitions are not used. AttributeDefinitions: [{defined}], keys used: [{}]",
            used.join(", ")
        )
    }))
}
