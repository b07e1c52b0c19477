//! The members of requests about items, unchecked. The operations share most, and each takes those it has.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::legacy;
use crate::api::aws::{Constraints, Error, Named, choice};
use crate::api::dynamodb::tables::consumed::ReturnCapacity;
use crate::api::dynamodb::tables::data::collections::ReturnMetrics;
use crate::api::dynamodb::tables::expression::{Names, Values};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::value::{Input, Item, MAX_ITEM_BYTES, TOO_LARGE_TO_PUT, item_size_bytes};
use crate::api::dynamodb::tables::wire::input;
use crate::base::Env;

choice! {
    pub enum ReturnValues {
        AllNew = "ALL_NEW",
        UpdatedOld = "UPDATED_OLD",
        AllOld = "ALL_OLD",
        None = "NONE",
        UpdatedNew = "UPDATED_NEW",
    }
}

choice! {
    pub enum ReturnOnFailure {
        AllOld = "ALL_OLD",
        None = "NONE",
    }
}

choice! {
    /// What Query or Scan gives of each item. For a table, all attributes are projected.
    pub enum Select {
        Specific = "SPECIFIC_ATTRIBUTES",
        Count = "COUNT",
        All = "ALL_ATTRIBUTES",
        Projected = "ALL_PROJECTED_ATTRIBUTES",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Members {
    pub(super) table_name: Option<String>,
    pub(super) key: Option<Input<Item>>,
    pub(super) keys: Option<Vec<Input<Item>>>,
    pub(super) item: Option<Input<Item>>,
    pub(super) consistent_read: Option<bool>,

    pub(super) return_values: Option<Named<ReturnValues>>,
    pub(super) return_values_on_condition_check_failure: Option<Named<ReturnOnFailure>>,
    pub(super) return_consumed_capacity: Option<Named<ReturnCapacity>>,
    pub(super) return_item_collection_metrics: Option<Named<ReturnMetrics>>,

    pub(super) index_name: Option<String>,
    pub(super) select: Option<Named<Select>>,
    pub(super) limit: Option<i64>,
    pub(super) exclusive_start_key: Option<Input<Item>>,
    pub(super) scan_index_forward: Option<bool>,
    pub(super) segment: Option<i64>,
    pub(super) total_segments: Option<i64>,

    pub(super) condition_expression: Option<String>,
    pub(super) filter_expression: Option<String>,
    pub(super) key_condition_expression: Option<String>,
    pub(super) projection_expression: Option<String>,
    pub(super) update_expression: Option<String>,
    pub(super) expression_attribute_names: Option<Names>,
    pub(super) expression_attribute_values: Option<Values>,

    pub(super) attributes_to_get: Option<Vec<String>>,
    pub(super) attribute_updates: Option<legacy::Updates>,
    pub(super) conditional_operator: Option<Named<legacy::ConditionalOperator>>,
    pub(super) expected: Option<legacy::Tests>,
    pub(super) key_conditions: Option<legacy::Tests>,
    pub(super) query_filter: Option<legacy::Tests>,
    pub(super) scan_filter: Option<legacy::Tests>,
}

impl Members {
    /// Checks `TableName`, whose faults are reported without those of the other members.
    pub(super) fn table(&mut self, checks: &mut Constraints, env: &Env) -> Result<String, Error> {
        let table = match self.table_name.take() {
            Some(name) if name.is_empty() => checks.text("tableName", Some(name), 1..=usize::MAX),
            name => input::check_table(checks, env, "tableName", name),
        };
        checks.finish().map(|()| table)
    }
}

impl ReturnOnFailure {
    /// Reads `ReturnValuesOnConditionCheckFailure`, and says whether it asks for the item.
    pub fn asked(checks: &mut Constraints, named: Option<Named<Self>>) -> bool {
        checks.choice("returnValuesOnConditionCheckFailure", named) == Some(Self::AllOld)
    }
}

/// Checks the length of a required list of actions, which stay unparsed until they have been counted.
pub fn actions<'a>(
    checks: &mut Constraints,
    member: &str,
    list: Option<Vec<&'a RawValue>>,
    max_len: usize,
) -> Vec<&'a RawValue> {
    checks.count_showing(member, list.as_deref(), 1..=max_len, excerpt);
    checks.required(member, list)
}

/// The start of an action, so short that the error for too many can show them all.
pub fn excerpt(action: &&RawValue) -> String {
    format!("{:.5}...", action.get())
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
        return Err(Error::validation(TOO_LARGE_TO_PUT));
    }
    Row::storable(item)
}
