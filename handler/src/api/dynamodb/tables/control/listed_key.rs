//! A `KeySchema` member, and the service's rules for it.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::aws::{Choice, Constraints, Error, Named};
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema, MAX_PART_ATTRIBUTES};
use crate::catalog::changes::KeyType;

impl Choice for KeyType {
    const ALL: &[Self] = &[Self::Hash, Self::Range];

    fn name(self) -> &'static str {
        match self {
            Self::Hash => "HASH",
            Self::Range => "RANGE",
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct KeyElement {
    attribute_name: Option<String>,
    key_type: Option<Named<KeyType>>,
}

/// A key as a request lists it.
pub struct ListedKey {
    /// Each attribute's name and role.
    elements: Vec<(String, KeyType)>,
    of_global_index: bool,
}

impl ListedKey {
    pub fn check(checks: &mut Constraints, elements: Option<Vec<KeyElement>>, of_global_index: bool) -> Self {
        let max_len = if of_global_index { 2 * MAX_PART_ATTRIBUTES } else { 2 };
        checks.at_top(|checks| {
            checks.count_showing("keySchema", elements.as_deref(), 0..=max_len, |element| {
                let name = element.attribute_name.as_deref().unwrap_or("null");
                let role = element.key_type.as_ref().map_or("null", Named::text);
                format!("KeySchemaElement(attributeName={name:.255}, keyType={role:.255})")
            });
        });
        let elements = checks.list("keySchema", elements, 1..=usize::MAX);
        let elements = checks.each("keySchema", elements, |checks, element| {
            let name = checks.text("attributeName", element.attribute_name, 1..=255);
            (name, checks.required_choice("keyType", element.key_type))
        });
        Self { elements, of_global_index }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.elements.iter().map(|(name, _)| name.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|listed| listed == name)
    }

    pub fn resolve(&self, defined: &[Attribute]) -> Result<KeySchema, Error> {
        let attributes = self.definitions(defined)?;
        if self.names().collect::<BTreeSet<_>>().len() < attributes.len() {
            return Err(Error::validation(match attributes.len() {
                2 => "Both the Hash Key and the Range Key element in the KeySchema have the same name",
                _ => "The KeySchema contains multiple key attributes with the same name",
            }));
        }
        let (partition, sort) = attributes.split_at(self.count_partition()?);
        KeySchema::new(partition.into(), sort.into()).ok_or_else(|| Error::validation("Invalid KeySchema"))
    }

    /// The definition of each attribute, in the key's order.
    fn definitions(&self, defined: &[Attribute]) -> Result<Vec<Attribute>, Error> {
        if self.elements.len() > defined.len() {
            return Err(Error::validation("Invalid KeySchema: Some index key attribute have no definition"));
        }
        let find = |name: &str| {
            defined.iter().find(|attribute| attribute.name == name).cloned().ok_or_else(|| {
                let defined: Vec<&str> = defined.iter().map(|attribute| attribute.name.as_str()).collect();
                Error::invalid_parameter(format!(
                    "Some index key attributes are not defined in AttributeDefinitions. Keys: [{}], \
                     AttributeDefinitions: [{}]",
                    self.names().collect::<Vec<_>>().join(", "),
                    defined.join(", ")
                ))
            })
        };
        self.names().map(find).collect()
    }

    /// Checks the order of the roles, and gives how many attributes the partition key has.
    fn count_partition(&self) -> Result<usize, Error> {
        let is_hash = |(_, role): &&(String, KeyType)| *role == KeyType::Hash;
        let count = self.elements.iter().take_while(is_hash).count();
        let invalid = |why| Err(Error::validation(format!("Invalid KeySchema: {why}")));
        let too_many = |role| {
            Err(Error::invalid_parameter(format!(
                "The KeySchema exceeds the maximum allowed number of {role} key attributes"
            )))
        };
        match count {
            0 => invalid("The first KeySchemaElement is not a HASH key type"),
            2.. if !self.of_global_index => invalid("The second KeySchemaElement is not a RANGE key type"),
            _ if self.elements.iter().filter(is_hash).count() > count => Err(Error::invalid_parameter(
                "All HASH key attributes must precede RANGE key attributes in the KeySchema",
            )),
            _ if count > MAX_PART_ATTRIBUTES => too_many("HASH"),
            _ if self.elements.len() - count > MAX_PART_ATTRIBUTES => too_many("RANGE"),
            _ => Ok(count),
        }
    }
}

/// A key as a description lists it.
pub fn describe(key: &KeySchema) -> Vec<Value> {
    let parts = [(key.partition(), KeyType::Hash), (key.sort(), KeyType::Range)];
    let elements = parts.into_iter().flat_map(|(part, role)| {
        part.iter().map(move |attribute| json!({"AttributeName": attribute.name, "KeyType": role}))
    });
    elements.collect()
}

/// Holds the key of the local index `name` against its table's.
pub fn check_local(name: &str, key: &KeySchema, table_key: &KeySchema) -> Result<(), String> {
    let [own, of_table] =
        [key, table_key].map(|key| key.attributes().map(|attribute| &attribute.name).collect::<Vec<_>>());
    match (&own[..], &of_table[..]) {
        ([hash, _], [table_hash, _]) if hash == table_hash => Ok(()),
        ([hash, _], [table_hash, _]) => Err(format!(
            "Index KeySchema does not have the same leading hash key as table KeySchema for index: {name}. index \
             hash key: {hash}, table hash key: {table_hash}"
        )),
        (_, [_, _]) => Err(format!("Index KeySchema does not have a range key for index: {name}")),
        _ => Err("Table KeySchema does not have a range key, which is required when specifying a \
                  LocalSecondaryIndex"
            .into()),
    }
}
