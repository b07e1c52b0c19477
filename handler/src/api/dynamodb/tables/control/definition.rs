//! The parts of CreateTable and UpdateTable that define attributes, indexes, streams and the table's class.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::capacity::{self, Capacity, Owner};
use super::listed_key::{self, KeyElement, ListedKey};
use crate::api::aws::{Choice, Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::stored::echoed::TableClass;
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, ScalarType};
use crate::api::dynamodb::tables::stored::table::{Index, Projected, Table};
use crate::api::dynamodb::tables::stored::throughput::Throughput;
use crate::catalog::changes::ViewType;

pub const MAX_GLOBAL_INDEXES: usize = 20;
pub const MAX_LOCAL_INDEXES: usize = 5;
const MAX_INCLUDED_ATTRIBUTES: usize = 100;

choice! {
    pub enum ProjectionType {
        All = "ALL",
        Include = "INCLUDE",
        KeysOnly = "KEYS_ONLY",
    }
}

impl Choice for ViewType {
    const ALL: &[Self] = &[Self::OldImage, Self::KeysOnly, Self::NewAndOldImages, Self::NewImage];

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

/// An index whose definition meets the model's constraints.
pub struct NewIndex {
    pub name: String,
    pub local: bool,
    pub key: ListedKey,
    projection_type: Option<ProjectionType>,
    non_key_attributes: Option<Vec<String>>,
    pub capacity: Throughput,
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
            key: ListedKey::check(checks, self.key_schema, !local),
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
        let key = self.key.resolve(&table.attributes)?;
        if self.local {
            listed_key::check_local(name, &key, &table.key).map_err(Error::invalid_parameter)?;
        } else {
            capacity::check_new(Owner::Index(name), &self.capacity, table.on_demand)?;
        }
        let projected = match (self.projection_type, &self.non_key_attributes) {
            (None, _) => return refuse("Unknown ProjectionType: null".into()),
            (Some(ProjectionType::Include), Some(names)) => match repeated(names) {
                Some(name) => return refuse(format!("Duplicate element in NonKeyAttributes: {name}")),
                None => Projected::Include(names.clone()),
            },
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
        table.indexes.push(Index {
            id,
            name: name.clone(),
            local,
            key,
            projected,
            backfilling,
            capacity,
            insights: None,
        });
        check_index_counts(table).map_err(Error::invalid_parameter)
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
    repeated(attributes.iter().map(|attribute| &attribute.name))
        .map_or(Ok(()), |name| Err(Error::validation(format!("Attribute Name is duplicated: {name}"))))
}

/// The first name that comes a second time.
pub fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}

pub fn table_class(named: Option<Named<TableClass>>) -> Result<Option<TableClass>, Error> {
    let unknown = || {
        Error::validation(
            "Invalid table-class parameter provided. Please try again with a valid table-class value: \
             [STANDARD, STANDARD_INFREQUENT_ACCESS].",
        )
    };
    named.map(|named| named.known().ok_or_else(unknown)).transpose()
}
