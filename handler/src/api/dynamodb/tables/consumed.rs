//! The capacity that a request used, which it may ask to be told.
//!
//! Units follow the service's published formula. Nothing is enforced.

use std::collections::BTreeMap;

use serde::Serialize;

use super::stored::table::{Index, Table};
use crate::api::aws::{Constraints, Named, choice};

const READ_UNIT_BYTES: usize = 4096;
const WRITE_UNIT_BYTES: usize = 1024;

choice! {
    pub enum ReturnCapacity {
        Indexes = "INDEXES",
        Total = "TOTAL",
        None = "NONE",
    }
}

/// A transaction costs double, and its answer repeats each amount as units of its kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Transaction {
    Read,
    Write,
}

/// The units used so far, which are only counted if the request asked for them.
#[derive(Clone, Default)]
pub struct Consumed {
    is_wanted: bool,
    by_index: bool,
    transaction: Option<Transaction>,
    tables: BTreeMap<String, Units>,
}

#[derive(Clone, Default)]
struct Units {
    table: f64,
    /// By whether the index is local, and its name.
    indexes: BTreeMap<(bool, String), f64>,
}

impl Consumed {
    /// Reads `ReturnConsumedCapacity`.
    pub fn asked(checks: &mut Constraints, named: Option<Named<ReturnCapacity>>) -> Self {
        let level = checks.choice("returnConsumedCapacity", named).unwrap_or(ReturnCapacity::None);
        Self {
            is_wanted: level != ReturnCapacity::None,
            by_index: level == ReturnCapacity::Indexes,
            ..Self::default()
        }
    }

    pub fn in_transaction(self, transaction: Transaction) -> Self {
        Self { transaction: Some(transaction), ..self }
    }

    pub fn read(&mut self, table: &Table, index: Option<&Index>, size_bytes: usize, consistent: bool) {
        let units = size_bytes.div_ceil(READ_UNIT_BYTES).max(1) as f64;
        self.add(table, index, if consistent { units } else { units / 2.0 });
    }

    pub fn write(&mut self, table: &Table, index: Option<&Index>, size_bytes: usize) {
        self.add(table, index, size_bytes.div_ceil(WRITE_UNIT_BYTES).max(1) as f64);
    }

    fn add(&mut self, table: &Table, index: Option<&Index>, units: f64) {
        if !self.is_wanted {
            return;
        }
        let used = self.tables.entry(table.name.clone()).or_default();
        match index {
            Some(index) => *used.indexes.entry((index.local, index.name.clone())).or_default() += units,
            None => used.table += if self.transaction.is_some() { units * 2.0 } else { units },
        }
    }

    /// `ConsumedCapacity` for an operation on one table.
    pub fn one(&self) -> Option<Description<'_>> {
        self.all()?.pop()
    }

    /// `ConsumedCapacity` for an operation on several.
    pub fn all(&self) -> Option<Vec<Description<'_>>> {
        self.is_wanted.then(|| self.tables.iter().map(|(name, used)| self.describe(name, used)).collect())
    }

    fn describe<'a>(&self, table: &'a str, used: &'a Units) -> Description<'a> {
        let amount = |units: f64| Description {
            capacity_units: units,
            read_capacity_units: (self.transaction == Some(Transaction::Read)).then_some(units),
            write_capacity_units: (self.transaction == Some(Transaction::Write)).then_some(units),
            ..Description::default()
        };
        let mut described = amount(used.table + used.indexes.values().sum::<f64>());
        described.table_name = Some(table);
        if self.by_index {
            described.table = Some(Box::new(amount(used.table)));
            for ((local, name), units) in &used.indexes {
                match local {
                    true => described.local_secondary_indexes.insert(name, amount(*units)),
                    false => described.global_secondary_indexes.insert(name, amount(*units)),
                };
            }
        }
        described
    }
}

/// An amount of capacity. That of a whole table has a name, and may be broken down.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Description<'a> {
    capacity_units: f64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    global_secondary_indexes: BTreeMap<&'a str, Self>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    local_secondary_indexes: BTreeMap<&'a str, Self>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_capacity_units: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<Box<Self>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    write_capacity_units: Option<f64>,
}
