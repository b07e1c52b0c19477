//! The parts of CreateTable and UpdateTable that define keys, indexes, streams and capacity.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::api::aws::{Choice, Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema, ScalarType};
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::stored::throughput::{OnDemand, ProvisionedUnits, Throughput, Warm};
use crate::api::dynamodb::tables::wire::input::refuse_unsupported;
use crate::catalog::changes::{KeyType, ViewType};

pub const MAX_GLOBAL_INDEXES: usize = 20;
pub const MAX_LOCAL_INDEXES: usize = 5;
const MAX_INCLUDED_ATTRIBUTES: usize = 100;

choice! {
    pub enum BillingMode {
        Provisioned = "PROVISIONED",
        PayPerRequest = "PAY_PER_REQUEST",
    }
}

choice! {
    pub enum ProjectionType {
        All = "ALL",
        Include = "INCLUDE",
        KeysOnly = "KEYS_ONLY",
    }
}

impl Choice for KeyType {
    const ALL: &[Self] = &[Self::Hash, Self::Range];

    fn name(self) -> &'static str {
        match self {
            Self::Hash => "HASH",
            Self::Range => "RANGE",
        }
    }
}

impl Choice for ViewType {
    const ALL: &[Self] = &Self::ALL;

    fn name(self) -> &'static str {
        self.as_str()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributeDefinition {
    attribute_name: Option<String>,
    attribute_type: Option<Named<ScalarType>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct KeyElement {
    attribute_name: Option<String>,
    key_type: Option<Named<KeyType>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct IndexDefinition {
    pub index_name: Option<String>,
    key_schema: Option<Vec<KeyElement>>,
    projection: Option<ProjectionDefinition>,
    #[serde(flatten)]
    pub capacity: Capacity,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ProjectionDefinition {
    projection_type: Option<Named<ProjectionType>>,
    non_key_attributes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StreamSpecification {
    stream_enabled: Option<bool>,
    stream_view_type: Option<Named<ViewType>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SseSpecification {
    pub enabled: Option<bool>,
}

/// The capacity settings of a table or an index, as a request gives them.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Capacity {
    provisioned_throughput: Option<Provisioned>,
    on_demand_throughput: Option<OnDemand>,
    warm_throughput: Option<Warm>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Provisioned {
    read_capacity_units: Option<i64>,
    write_capacity_units: Option<i64>,
}

impl Capacity {
    pub fn check(self, checks: &mut Constraints) -> Throughput {
        let (on_demand, warm) =
            (self.on_demand_throughput.unwrap_or_default(), self.warm_throughput.unwrap_or_default());
        // -1 lifts a maximum.
        let maximum = |units: Option<i64>| units.filter(|units| *units != -1);
        for (member, units) in [
            ("onDemandThroughput.maxReadRequestUnits", maximum(on_demand.max_read_request_units)),
            ("onDemandThroughput.maxWriteRequestUnits", maximum(on_demand.max_write_request_units)),
            ("warmThroughput.readUnitsPerSecond", warm.read_units_per_second),
            ("warmThroughput.writeUnitsPerSecond", warm.write_units_per_second),
        ] {
            checks.number(member, units, 1..=i64::MAX);
        }
        let mut units = |member, units| {
            checks.number(member, units, 1..=i64::MAX);
            checks.required(member, units)
        };
        let provisioned_throughput = self.provisioned_throughput.map(|given| ProvisionedUnits {
            write_capacity_units: units(
                "provisionedThroughput.writeCapacityUnits",
                given.write_capacity_units,
            ),
            read_capacity_units: units("provisionedThroughput.readCapacityUnits", given.read_capacity_units),
        });
        let Self { on_demand_throughput, warm_throughput, .. } = self;
        Throughput { provisioned_throughput, on_demand_throughput, warm_throughput }
    }
}

impl StreamSpecification {
    /// Whether the stream is to be enabled, and the view type if one is given.
    pub fn check(self, checks: &mut Constraints) -> (bool, Option<ViewType>) {
        let view_type = checks.choice("streamSpecification.streamViewType", self.stream_view_type);
        (checks.required("streamSpecification.streamEnabled", self.stream_enabled), view_type)
    }
}

pub fn attributes(checks: &mut Constraints, definitions: Vec<AttributeDefinition>) -> Vec<Attribute> {
    checks.each("attributeDefinitions", definitions, |checks, definition| {
        let kind = checks.required_choice("attributeType", definition.attribute_type);
        Attribute { name: checks.text("attributeName", definition.attribute_name, 1..=255), kind }
    })
}

/// A key as a request lists it: each attribute's name and role.
pub struct ListedKey(Vec<(String, KeyType)>);

impl ListedKey {
    pub fn check(checks: &mut Constraints, elements: Option<Vec<KeyElement>>, max_len: usize) -> Self {
        let elements = checks.list("keySchema", elements, 1..=max_len);
        Self(checks.each("keySchema", elements, |checks, element| {
            let role = checks.required_choice("keyType", element.key_type);
            (checks.text("attributeName", element.attribute_name, 1..=255), role)
        }))
    }

    pub fn resolve(&self, defined: &[Attribute]) -> Result<KeySchema, Error> {
        let (partition, sort) = match &self.0[..] {
            [(partition, KeyType::Hash)] => (partition, None),
            [(partition, KeyType::Hash), (sort, KeyType::Range)] => (partition, Some(sort)),
            [(_, KeyType::Hash), ..] => {
                return Err(Error::validation(
                    "Invalid KeySchema: The second KeySchemaElement is not a RANGE key type",
                ));
            }
            _ => {
                return Err(Error::validation(
                    "Invalid KeySchema: The first KeySchemaElement is not a HASH key type",
                ));
            }
        };
        if sort == Some(partition) {
            return Err(Error::validation(
                "Both the Hash Key and the Range Key element in the KeySchema have the same name",
            ));
        }
        let find = |name: &String| {
            defined.iter().find(|attribute| attribute.name == *name).cloned().ok_or_else(|| {
                let keys: Vec<&str> = self.0.iter().map(|(name, _)| name.as_str()).collect();
                let defined: Vec<&str> = defined.iter().map(|attribute| attribute.name.as_str()).collect();
                Error::invalid_parameter(format!(
                    "Some index key attributes are not defined in AttributeDefinitions. Keys: [{}], \
                     AttributeDefinitions: [{}]",
                    keys.join(", "),
                    defined.join(", ")
                ))
            })
        };
        Ok(KeySchema { partition: find(partition)?, sort: sort.map(find).transpose()? })
    }
}

/// An index whose definition meets the model's constraints.
pub struct NewIndex {
    name: String,
    local: bool,
    key: ListedKey,
    projection_type: Option<ProjectionType>,
    non_key_attributes: Option<Vec<String>>,
    capacity: Throughput,
}

impl IndexDefinition {
    pub fn check(self, checks: &mut Constraints, local: bool) -> NewIndex {
        let projection = checks.required("projection", self.projection);
        let projection_type = checks.choice("projection.projectionType", projection.projection_type);
        checks.count(
            "projection.nonKeyAttributes",
            projection.non_key_attributes.as_ref().map(Vec::len),
            1..=20,
        );
        for name in projection.non_key_attributes.iter().flatten() {
            checks.length("projection.nonKeyAttributes", Some(name), 1..=255);
        }
        let capacity = self.capacity.check(checks);
        NewIndex {
            name: checks.required_name("indexName", self.index_name),
            local,
            key: ListedKey::check(checks, self.key_schema, if local { 2 } else { 8 }),
            projection_type,
            non_key_attributes: projection.non_key_attributes,
            capacity: if local { Throughput::default() } else { capacity },
        }
    }
}

impl NewIndex {
    /// Adds the index to a table whose `attributes` define its key.
    pub fn add_to(&self, table: &mut Table, id: u64, backfilling: bool) -> Result<(), Error> {
        let (name, refuse) = (&self.name, |why: String| Err(Error::invalid_parameter(why)));
        let is_composite =
            !self.local && matches!(self.key.0[..], [(_, KeyType::Hash), (_, KeyType::Hash)] | [_, _, _, ..]);
        refuse_unsupported(&[("index keys with several partition or sort attributes", is_composite)])?;
        let key = self.key.resolve(&table.attributes)?;
        if self.local {
            check_local(name, &key, &table.key).map_err(Error::invalid_parameter)?;
        }
        let projected = match (self.projection_type, &self.non_key_attributes) {
            (None, _) => return refuse("Unknown ProjectionType: null".into()),
            (Some(ProjectionType::Include), Some(names)) => Projected::Include(names.clone()),
            (Some(ProjectionType::Include), None) => {
                return refuse("ProjectionType is INCLUDE, but NonKeyAttributes is not specified".into());
            }
            (Some(kind), Some(_)) => {
                return refuse(format!("ProjectionType is {kind}, but NonKeyAttributes is specified"));
            }
            (Some(ProjectionType::All), None) => Projected::All,
            (Some(ProjectionType::KeysOnly), None) => Projected::KeysOnly,
        };
        if table.indexes.iter().any(|index| index.name == *name) {
            return refuse(format!("Duplicate index name: {name}"));
        }
        let Self { local, capacity, .. } = *self;
        table.indexes.push(Index { id, name: name.clone(), local, key, projected, backfilling, capacity });
        check_index_counts(table).map_err(Error::invalid_parameter)
    }
}

fn check_local(name: &str, key: &KeySchema, table_key: &KeySchema) -> Result<(), String> {
    if table_key.sort.is_none() {
        Err("Table KeySchema does not have a range key, which is required when specifying a LocalSecondaryIndex".into())
    } else if key.sort.is_none() {
        Err(format!("Index KeySchema does not have a range key for index: {name}"))
    } else if key.partition != table_key.partition {
        Err(format!(
            "Index KeySchema does not have the same leading hash key as table KeySchema for index: {name}. index \
             hash key: {}, table hash key: {}",
            key.partition.name, table_key.partition.name
        ))
    } else {
        Ok(())
    }
}

fn check_index_counts(table: &Table) -> Result<(), String> {
    let local = table.indexes.iter().filter(|index| index.local).count();
    let included =
        |index: &Index| if let Projected::Include(names) = &index.projected { names.len() } else { 0 };
    if local > MAX_LOCAL_INDEXES {
        Err(format!("Number of LocalSecondaryIndexes exceeds per-table limit of {MAX_LOCAL_INDEXES}"))
    } else if table.indexes.len() - local > MAX_GLOBAL_INDEXES {
        Err(format!("GlobalSecondaryIndex count exceeds the per-table limit of {MAX_GLOBAL_INDEXES}"))
    } else if table.indexes.iter().map(included).sum::<usize>() > MAX_INCLUDED_ATTRIBUTES {
        Err(format!(
            "Number of projected attributes in all indexes exceeds limit of {MAX_INCLUDED_ATTRIBUTES}"
        ))
    } else {
        Ok(())
    }
}

pub fn check_distinct(attributes: &[Attribute]) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    match attributes.iter().all(|attribute| seen.insert(&attribute.name)) {
        true => Ok(()),
        false => Err(Error::validation("Cannot have two attributes with the same name")),
    }
}

/// Checks that the table and its global indexes have provisioned throughput exactly if it is billed so.
pub fn check_billing(table: &Table) -> Result<(), Error> {
    let refuse = |why: &str| Err(Error::invalid_parameter(why));
    let is_wrong = |capacity: &Throughput| capacity.provisioned_throughput.is_some() == table.on_demand;
    let index = table.indexes.iter().find(|index| !index.local && is_wrong(&index.capacity));
    match (is_wrong(&table.capacity), index, table.on_demand) {
        (false, None, _) => Ok(()),
        (true, _, true) => refuse(
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST",
        ),
        (true, _, false) => refuse(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED",
        ),
        (false, Some(Index { name, .. }), true) => refuse(&format!(
            "ProvisionedThroughput should not be specified for index: {name} when BillingMode is PAY_PER_REQUEST"
        )),
        (false, Some(Index { name, .. }), false) => {
            refuse(&format!("ProvisionedThroughput must be specified for index: {name}"))
        }
    }
}
