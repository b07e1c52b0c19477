//! A request's conditions, update and projection, whether given as expressions or as legacy parameters.

use super::legacy;
use super::members::Members;
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::expression::{Condition, Placeholders, Projection, Update};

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

impl Members {
    /// Finishes the checks, and parses the parts that the operation has.
    pub(super) fn parts(&mut self, checks: &mut Constraints, has: &[Part]) -> Result<Parts, Error> {
        let joined_by = checks.choice("conditionalOperator", self.conditional_operator.take());
        checks.count("attributesToGet", self.attributes_to_get.as_ref().map(Vec::len), 1..=usize::MAX);
        checks.finish()?;
        let modern: Vec<&str> =
            has.iter().filter_map(|part| self.expression(*part)).map(|(member, _)| member).collect();
        if modern.is_empty() {
            return self.legacy_parts(checks, has, joined_by);
        }
        let mut legacy: Vec<&str> = has.iter().filter_map(|part| self.legacy_member(*part)).collect();
        legacy.extend(joined_by.map(|_| "ConditionalOperator"));
        // Filter expressions are older than key condition expressions, so this one mixture is allowed.
        let has_legacy_key = legacy == ["KeyConditions"] && self.key_condition_expression.is_none();
        if !legacy.is_empty() && !has_legacy_key {
            return Err(mixed(&legacy, &modern));
        }
        let mut placeholders = Placeholders::new(
            self.expression_attribute_names.take(),
            self.expression_attribute_values.take(),
        )?;
        let mut parts = match has_legacy_key {
            true => self.legacy_parts(checks, &[Part::KeyCondition], None)?,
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

    fn legacy_parts(
        &mut self,
        checks: &mut Constraints,
        has: &[Part],
        joined_by: Option<legacy::ConditionalOperator>,
    ) -> Result<Parts, Error> {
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

/// The error for a request that has these members of both kinds.
pub fn mixed(legacy: &[&str], modern: &[&str]) -> Error {
    Error::validation(format!(
        "Can not use both expression and non-expression parameters in the same request: Non-expression \
         parameters: {{{}}} Expression parameters: {{{}}}",
        legacy.join(", "),
        modern.join(", ")
    ))
}
