//! The members of requests about items. The operations share most of them, and each takes those it has.

use serde::Deserialize;

use super::legacy;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::expression::{Condition, Names, Placeholders, Projection, Update, Values};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::value::{Input, Item, MAX_ITEM_BYTES, item_size_bytes};
use crate::api::dynamodb::tables::wire::input::Checks;
use crate::api::dynamodb::tables::write::action::{Action, Write};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Members {
    pub table_name: Option<String>,
    pub key: Option<Input<Item>>,
    pub keys: Option<Vec<Input<Item>>>,
    item: Option<Input<Item>>,
    pub consistent_read: Option<bool>,

    pub return_values: Option<String>,
    return_values_on_condition_check_failure: Option<String>,
    pub return_consumed_capacity: Option<String>,
    pub return_item_collection_metrics: Option<String>,

    pub index_name: Option<String>,
    pub select: Option<String>,
    pub limit: Option<i64>,
    pub exclusive_start_key: Option<Input<Item>>,
    pub scan_index_forward: Option<bool>,
    pub segment: Option<i64>,
    pub total_segments: Option<i64>,

    pub condition_expression: Option<String>,
    filter_expression: Option<String>,
    key_condition_expression: Option<String>,
    projection_expression: Option<String>,
    pub update_expression: Option<String>,
    expression_attribute_names: Option<Names>,
    expression_attribute_values: Option<Values>,

    attributes_to_get: Option<Vec<String>>,
    attribute_updates: Option<legacy::Updates>,
    conditional_operator: Option<String>,
    expected: Option<legacy::Tests>,
    key_conditions: Option<legacy::Tests>,
    query_filter: Option<legacy::Tests>,
    scan_filter: Option<legacy::Tests>,
}

/// A part of a request that may be given as an expression or as a legacy parameter.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Projection,
    Update,
    Condition,
    QueryFilter,
    ScanFilter,
    KeyCondition,
}

/// The parts, however they were given. A filter is the `condition`.
#[derive(Default)]
pub struct Parts {
    pub projection: Option<Projection>,
    pub update: Option<Update>,
    pub condition: Option<Condition>,
    pub key_condition: Option<Condition>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Put,
    Update,
    Delete,
    Check,
}

/// A read of one item.
pub struct Get {
    pub table: String,
    pub key: Item,
    pub projection: Option<Projection>,
}

/// The item or key in a member that is known to be present.
pub fn valid(input: Option<Input<Item>>) -> Result<Item, Error> {
    input.map_or(Ok(Item::new()), |input| input.0.map_err(Error::validation))
}

/// An item that is to be put.
pub fn storable(item: Item) -> Result<Row, Error> {
    if item.contains_key("") {
        return Err(Error::invalid_parameter("Empty attribute name"));
    }
    if item_size_bytes(&item) > MAX_ITEM_BYTES {
        return Err(Error::validation("Item size has exceeded the maximum allowed size"));
    }
    Row::storable(item)
}

impl Members {
    pub fn into_get(mut self, checks: &mut Checks) -> Result<Get, Error> {
        let table = checks.table("tableName", self.table_name.take());
        let key = checks.present("key", self.key.take());
        let parts = self.parts(checks, &[Part::Projection])?;
        Ok(Get { table, key: valid(key)?, projection: parts.projection })
    }

    pub fn into_write(mut self, checks: &mut Checks, verb: Verb) -> Result<Write, Error> {
        let table = checks.table("tableName", self.table_name.take());
        let keyed = match verb {
            Verb::Put => checks.present("item", self.item.take()),
            _ => checks.present("key", self.key.take()),
        };
        let on_failure = self.return_values_on_condition_check_failure.take();
        checks.one_of("returnValuesOnConditionCheckFailure", on_failure.as_deref(), &["ALL_OLD", "NONE"]);
        checks.finish()?;
        let keyed = valid(keyed)?;
        let has: &[Part] =
            if verb == Verb::Update { &[Part::Update, Part::Condition] } else { &[Part::Condition] };
        let Parts { update, condition, .. } = self.parts(checks, has)?;
        let action = match verb {
            Verb::Put => Action::Put(storable(keyed)?),
            Verb::Update => Action::Update(keyed, update.unwrap_or_default()),
            Verb::Delete => Action::Delete(keyed),
            Verb::Check => Action::Check(keyed),
        };
        Ok(Write {
            table,
            action,
            condition,
            shows_item_on_failure: on_failure.as_deref() == Some("ALL_OLD"),
        })
    }

    /// Finishes the checks, and parses the parts that the operation has.
    pub fn parts(&mut self, checks: &mut Checks, has: &[Part]) -> Result<Parts, Error> {
        checks.one_of("conditionalOperator", self.conditional_operator.as_deref(), &["AND", "OR"]);
        checks.count("attributesToGet", self.attributes_to_get.as_ref().map(Vec::len), 1..=usize::MAX);
        checks.finish()?;
        let modern: Vec<&str> =
            has.iter().filter_map(|part| self.expression(*part)).map(|(member, _)| member).collect();
        if modern.is_empty() {
            return self.legacy_parts(checks, has);
        }
        let mut legacy: Vec<&str> = has.iter().filter_map(|part| self.legacy_member(*part)).collect();
        legacy.extend(self.conditional_operator.as_ref().map(|_| "ConditionalOperator"));
        // Filter expressions are older than key condition expressions, so this one mixture is allowed.
        let has_legacy_key = legacy == ["KeyConditions"] && self.key_condition_expression.is_none();
        if !legacy.is_empty() && !has_legacy_key {
            return Err(Error::validation(format!(
                "Can not use both expression and non-expression parameters in the same request: Non-expression \
                 parameters: {{{}}} Expression parameters: {{{}}}",
                legacy.join(", "),
                modern.join(", ")
            )));
        }
        let mut placeholders = Placeholders::new(
            self.expression_attribute_names.take(),
            self.expression_attribute_values.take(),
        )?;
        let mut parts = match has_legacy_key {
            true => self.legacy_parts(checks, &[Part::KeyCondition])?,
            false => Parts::default(),
        };
        for part in has {
            let Some((member, text)) = self.expression(*part) else { continue };
            match part {
                Part::Projection => parts.projection = Some(placeholders.projection(text)?),
                Part::Update => parts.update = Some(placeholders.update(text)?),
                Part::KeyCondition => parts.key_condition = Some(placeholders.condition(member, text)?),
                _ => parts.condition = Some(placeholders.condition(member, text)?),
            }
        }
        placeholders.finish().map(|()| parts)
    }

    fn legacy_parts(&mut self, checks: &mut Checks, has: &[Part]) -> Result<Parts, Error> {
        let refuse = |member, why| {
            Err(Error::validation(format!("{member} can only be specified when using expressions{why}")))
        };
        if self.expression_attribute_names.is_some() {
            return refuse("ExpressionAttributeNames", "");
        }
        if self.expression_attribute_values.is_some() {
            let why = match has {
                [Part::Condition] => ": ConditionExpression is null",
                [Part::Update, ..] => ": UpdateExpression and ConditionExpression are null",
                _ if has.contains(&Part::ScanFilter) => ": FilterExpression is null",
                _ if has.contains(&Part::QueryFilter) => {
                    ": FilterExpression and KeyConditionExpression are null"
                }
                _ => "",
            };
            return refuse("ExpressionAttributeValues", why);
        }
        let mut parts = Parts::default();
        let joined_by = self.conditional_operator.as_deref();
        for part in has {
            let mut condition = |member, tests: &mut Option<_>, joined_by| {
                legacy::condition(checks, member, tests.take().unwrap_or_default(), joined_by)
            };
            match part {
                Part::Condition => parts.condition = condition("expected", &mut self.expected, joined_by)?,
                Part::QueryFilter => {
                    parts.condition = condition("queryFilter", &mut self.query_filter, joined_by)?
                }
                Part::ScanFilter => {
                    parts.condition = condition("scanFilter", &mut self.scan_filter, joined_by)?
                }
                Part::KeyCondition => {
                    parts.key_condition = condition("keyConditions", &mut self.key_conditions, None)?
                }
                Part::Projection => {
                    parts.projection = self.attributes_to_get.take().map(legacy::projection).transpose()?
                }
                Part::Update => {
                    parts.update = self
                        .attribute_updates
                        .take()
                        .map(|given| legacy::update(checks, given))
                        .transpose()?;
                }
            }
        }
        Ok(parts)
    }

    /// The member's name and text, if the part is given as an expression.
    fn expression(&self, part: Part) -> Option<(&'static str, &str)> {
        let (member, text) = match part {
            Part::Projection => ("ProjectionExpression", &self.projection_expression),
            Part::Update => ("UpdateExpression", &self.update_expression),
            Part::Condition => ("ConditionExpression", &self.condition_expression),
            Part::QueryFilter | Part::ScanFilter => ("FilterExpression", &self.filter_expression),
            Part::KeyCondition => ("KeyConditionExpression", &self.key_condition_expression),
        };
        Some((member, text.as_deref()?))
    }

    /// The member's name, if the part is given as a legacy parameter.
    fn legacy_member(&self, part: Part) -> Option<&'static str> {
        match part {
            Part::Projection => self.attributes_to_get.as_ref().map(|_| "AttributesToGet"),
            Part::Update => self.attribute_updates.as_ref().map(|_| "AttributeUpdates"),
            Part::Condition => self.expected.as_ref().map(|_| "Expected"),
            Part::QueryFilter => self.query_filter.as_ref().map(|_| "QueryFilter"),
            Part::ScanFilter => self.scan_filter.as_ref().map(|_| "ScanFilter"),
            Part::KeyCondition => self.key_conditions.as_ref().map(|_| "KeyConditions"),
        }
    }
}
