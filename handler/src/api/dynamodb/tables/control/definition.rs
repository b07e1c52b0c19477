//! The parts of CreateTable and UpdateTable that define keys, indexes, streams and capacity.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::aws::Error;
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema};
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::value::Type;
use crate::api::dynamodb::tables::wire::input::{Checks, refuse_unsupported};
use crate::catalog::changes::ViewType;

pub const MAX_GLOBAL_INDEXES: usize = 20;
pub const MAX_LOCAL_INDEXES: usize = 5;
const MAX_INCLUDED_ATTRIBUTES: usize = 100;
pub const BILLING_MODES: [&str; 2] = ["PROVISIONED", "PAY_PER_REQUEST"];
pub const TABLE_CLASSES: [&str; 2] = ["STANDARD", "STANDARD_INFREQUENT_ACCESS"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributeDefinition {
    attribute_name: Option<String>,
    attribute_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct KeyElement {
    attribute_name: Option<String>,
    key_type: Option<String>,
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
    projection_type: Option<String>,
    non_key_attributes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StreamSpecification {
    stream_enabled: Option<bool>,
    stream_view_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SseSpecification {
    pub enabled: Option<bool>,
}

/// The capacity settings of a table or an index. They are stored as given and echoed, not enforced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Capacity {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned_throughput: Option<Provisioned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand_throughput: Option<OnDemand>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_throughput: Option<Warm>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Provisioned {
    pub read_capacity_units: Option<i64>,
    pub write_capacity_units: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OnDemand {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_read_request_units: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_write_request_units: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Warm {
    #[serde(skip_serializing_if = "Option::is_none")]
    read_units_per_second: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    write_units_per_second: Option<i64>,
}

impl Capacity {
    pub fn check(&self, checks: &mut Checks) {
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
        let Some(given) = self.provisioned_throughput else { return };
        for (member, units) in [
            ("provisionedThroughput.writeCapacityUnits", given.write_capacity_units),
            ("provisionedThroughput.readCapacityUnits", given.read_capacity_units),
        ] {
            checks.present(member, units);
            checks.number(member, units, 1..=i64::MAX);
        }
    }

    /// Takes the settings that `given` has.
    pub fn update(&mut self, given: Self) {
        self.provisioned_throughput = given.provisioned_throughput.or(self.provisioned_throughput);
        if let Some(given) = given.on_demand_throughput {
            let kept = self.on_demand_throughput.get_or_insert_default();
            kept.max_read_request_units = given.max_read_request_units.or(kept.max_read_request_units);
            kept.max_write_request_units = given.max_write_request_units.or(kept.max_write_request_units);
        }
        if let Some(given) = given.warm_throughput {
            let kept = self.warm_throughput.get_or_insert_default();
            kept.read_units_per_second = given.read_units_per_second.or(kept.read_units_per_second);
            kept.write_units_per_second = given.write_units_per_second.or(kept.write_units_per_second);
        }
    }
}

impl StreamSpecification {
    /// Whether the stream is to be enabled, and the view type if one is given.
    pub fn check(self, checks: &mut Checks) -> (bool, Option<ViewType>) {
        let view_type = self.stream_view_type.as_deref();
        checks.one_of("streamSpecification.streamViewType", view_type, &ViewType::ALL.map(ViewType::as_str));
        (
            checks.required("streamSpecification.streamEnabled", self.stream_enabled),
            view_type.and_then(ViewType::parse),
        )
    }
}

pub fn attributes(checks: &mut Checks, definitions: Vec<AttributeDefinition>) -> Vec<Attribute> {
    checks.each("attributeDefinitions", definitions, |checks, definition| {
        let kind = checks.present("attributeType", definition.attribute_type.as_deref());
        checks.one_of("attributeType", kind, &["B", "N", "S"]);
        let name = checks.text("attributeName", definition.attribute_name, 1..=255);
        Attribute { name, kind: kind.and_then(Type::named).unwrap_or(Type::S) }
    })
}

/// A key as a request lists it: each attribute's name, and whether it is a `HASH` key.
pub struct KeyNames(Vec<(String, bool)>);

impl KeyNames {
    pub fn check(checks: &mut Checks, elements: Option<Vec<KeyElement>>, max_len: usize) -> Self {
        let elements = checks.list("keySchema", elements, 1..=max_len);
        Self(checks.each("keySchema", elements, |checks, element| {
            let role = checks.present("keyType", element.key_type.as_deref());
            checks.one_of("keyType", role, &["HASH", "RANGE"]);
            (checks.text("attributeName", element.attribute_name, 1..=255), role == Some("HASH"))
        }))
    }

    pub fn resolve(&self, defined: &[Attribute]) -> Result<KeySchema, Error> {
        let (partition, sort) = match &self.0[..] {
            [(partition, true)] => (partition, None),
            [(partition, true), (sort, false)] => (partition, Some(sort)),
            [(_, true), ..] => {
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
    key: KeyNames,
    projection: ProjectionDefinition,
    capacity: Capacity,
}

impl IndexDefinition {
    pub fn check(self, checks: &mut Checks, local: bool) -> NewIndex {
        let projection = checks.required("projection", self.projection);
        checks.one_of(
            "projection.projectionType",
            projection.projection_type.as_deref(),
            &["ALL", "INCLUDE", "KEYS_ONLY"],
        );
        checks.count(
            "projection.nonKeyAttributes",
            projection.non_key_attributes.as_ref().map(Vec::len),
            1..=20,
        );
        for name in projection.non_key_attributes.iter().flatten() {
            checks.text("projection.nonKeyAttributes", Some(name.clone()), 1..=255);
        }
        self.capacity.check(checks);
        NewIndex {
            name: checks.name("indexName", self.index_name),
            local,
            key: KeyNames::check(checks, self.key_schema, if local { 2 } else { 8 }),
            projection,
            capacity: if local { Capacity::default() } else { self.capacity },
        }
    }
}

impl NewIndex {
    /// Adds the index to a table whose `attributes` define its key.
    pub fn add_to(&self, table: &mut Table, id: u64, backfilling: bool) -> Result<(), Error> {
        let (name, refuse) = (&self.name, |why: String| Err(Error::invalid_parameter(why)));
        let is_composite = !self.local && matches!(self.key.0[..], [(_, true), (_, true)] | [_, _, _, ..]);
        refuse_unsupported(&[("index keys with several partition or sort attributes", is_composite)])?;
        let key = self.key.resolve(&table.attributes)?;
        if self.local {
            check_local(name, &key, &table.key).map_err(Error::invalid_parameter)?;
        }
        let projected =
            match (self.projection.projection_type.as_deref(), &self.projection.non_key_attributes) {
                (None, _) => return refuse("Unknown ProjectionType: null".into()),
                (Some("INCLUDE"), Some(names)) => Projected::Include(names.clone()),
                (Some("INCLUDE"), None) => {
                    return refuse("ProjectionType is INCLUDE, but NonKeyAttributes is not specified".into());
                }
                (Some(kind), Some(_)) => {
                    return refuse(format!("ProjectionType is {kind}, but NonKeyAttributes is specified"));
                }
                (Some("ALL"), None) => Projected::All,
                (Some(_), None) => Projected::KeysOnly,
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
    let is_wrong = |capacity: &Capacity| capacity.provisioned_throughput.is_some() == table.on_demand;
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
