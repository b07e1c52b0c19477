//! CreateTable. The table, its indexes and its stream are active when it returns.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::definition::{
    self, AttributeDefinition, BillingMode, Capacity, IndexDefinition, KeyElement, ListedKey,
    SseSpecification, StreamSpecification,
};
use super::description::{self, Status};
use super::tags::{self, Tag};
use super::update_table;
use crate::api::aws::{Class, Constraints, Error, Named};
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::{Table, TableClass};
use crate::api::dynamodb::tables::wire::input::{self, refuse_unsupported};
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::base::{Env, ids};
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

pub fn create(env: &Env, body: &[u8]) -> Answer {
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    refuse_unsupported(&[
        ("SSESpecification", request.sse_specification.is_some_and(|sse| sse.enabled == Some(true))),
        ("ResourcePolicy", request.resource_policy.is_some()),
        ("GlobalTableSourceArn", request.global_table_source_arn.is_some()),
        ("GlobalTableSettingsReplicationMode", request.global_table_settings_replication_mode.is_some()),
        ("VectorIndexes", request.vector_indexes.is_some()),
    ])?;
    let name = input::check_table(&mut checks, env, "tableName", request.table_name);
    let attributes = checks.required("attributeDefinitions", request.attribute_definitions);
    let attributes = definition::attributes(&mut checks, attributes);
    let key = ListedKey::check(&mut checks, request.key_schema, 2);
    let (mut indexes, mut empty_list) = (Vec::new(), None);
    for (member, kind, local, given) in [
        ("localSecondaryIndexes", "LocalSecondaryIndexes", true, request.local_secondary_indexes),
        ("globalSecondaryIndexes", "GlobalSecondaryIndexes", false, request.global_secondary_indexes),
    ] {
        empty_list = empty_list.or(given.as_ref().filter(|given| given.is_empty()).map(|_| kind));
        indexes.extend(
            checks.each(member, given.unwrap_or_default(), |checks, index| index.check(checks, local)),
        );
    }
    let billing_mode = checks.choice("billingMode", request.billing_mode);
    let class = checks.choice("tableClass", request.table_class);
    let capacity = request.capacity.check(&mut checks);
    let stream = request.stream_specification.map(|stream| stream.check(&mut checks));
    let tags = tags::check(&mut checks, request.tags.unwrap_or_default());
    checks.finish()?;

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
    let view_type = match stream {
        Some((true, None)) => {
            return refuse("Table is being created with a stream enabled, UpdateViewType is required");
        }
        Some((false, Some(_))) => {
            return refuse(
                "Table is being created with a stream disabled, UpdateViewType should not be specified",
            );
        }
        _ => stream.and_then(|(_, view_type)| view_type),
    };
    definition::check_distinct(&attributes)?;
    let key = key.resolve(&attributes)?;
    let on_demand = billing_mode == Some(BillingMode::PayPerRequest);

    let table = env.transact(|tx| {
        let mut table = Table {
            id: ids::next(tx)?,
            name: name.clone(),
            created_at_ms: tx.now_ms(),
            attributes: attributes.clone(),
            key: key.clone(),
            indexes: Vec::new(),
            latest_stream: None,
            stream_enabled: false,
            ttl: None,
            deletion_protection: request.deletion_protection_enabled == Some(true),
            on_demand,
            on_demand_at_ms: on_demand.then(|| tx.now_ms()),
            capacity,
            class,
        };
        for index in &indexes {
            index.add_to(&mut table, ids::next(tx)?, false)?;
        }
        check_all_used(&table)?;
        definition::check_billing(&table)?;
        if Table::find(tx, &name)?.is_some() {
            return Err(Error::new(Class::ResourceInUse, format!("Table already exists: {name}")));
        }
        if view_type.is_some() {
            update_table::switch_stream(env, tx, &mut table, view_type)?;
        }
        tags::add(tx, &table, &tags)?;
        table.save(tx)?;
        Ok(table)
    })?;
    Ok(description::answer(env, "TableDescription", &table, Status::Active, &Sizes::default()))
}

fn check_all_used(table: &Table) -> Result<(), Error> {
    let names = || table.attributes.iter().map(|attribute| attribute.name.as_str());
    let used: Vec<&str> = names().filter(|name| table.is_keyed_by(name)).collect();
    if used.len() == table.attributes.len() {
        return Ok(());
    }
    Err(Error::invalid_parameter(if table.indexes.is_empty() {
        "Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions".into()
    } else {
        let defined = names().collect::<Vec<_>>().join(", ");
        format!(
            "Some AttributeDefinitions are not used. AttributeDefinitions: [{defined}], keys used: [{}]",
            used.join(", ")
        )
    }))
}
