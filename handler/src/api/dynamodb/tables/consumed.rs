//! What a request may ask to be told about itself: the capacity it used, and the size of item collections.
//!
//! Units follow the service's published formula. Nothing is enforced.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::control::description::Sizes;
use super::stored::table::{Index, Table};
use super::value::Item;
use super::wire::input::Checks;
use crate::base::Env;
use crate::base::store::StoreError;

const READ_UNIT_BYTES: usize = 4096;
const WRITE_UNIT_BYTES: usize = 1024;

/// The units used so far, which are only counted if the request asked for them.
#[derive(Clone, Default)]
pub struct Consumed {
    is_wanted: bool,
    by_index: bool,
    /// For a transaction, which costs double: the member that repeats the total.
    transactional: Option<&'static str>,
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
    pub fn asked(checks: &mut Checks, level: Option<&str>) -> Self {
        checks.one_of("returnConsumedCapacity", level, &["INDEXES", "TOTAL", "NONE"]);
        let is_wanted = matches!(level, Some("INDEXES" | "TOTAL"));
        Self { is_wanted, by_index: level == Some("INDEXES"), ..Self::default() }
    }

    pub fn in_transaction(self, member: &'static str) -> Self {
        Self { transactional: Some(member), ..self }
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
            None => used.table += if self.transactional.is_some() { units * 2.0 } else { units },
        }
    }

    /// `ConsumedCapacity` for an operation on one table.
    pub fn one(&self) -> Option<Value> {
        self.all()?.pop()
    }

    /// `ConsumedCapacity` for an operation on several.
    pub fn all(&self) -> Option<Vec<Value>> {
        self.is_wanted.then(|| self.tables.iter().map(|(name, used)| self.describe(name, used)).collect())
    }

    fn describe(&self, table: &str, used: &Units) -> Value {
        let amount = |units: f64| -> Value {
            std::iter::once("CapacityUnits").chain(self.transactional).map(|member| (member, units)).collect()
        };
        let mut described = amount(used.table + used.indexes.values().sum::<f64>());
        described["TableName"] = table.into();
        if self.by_index {
            described["Table"] = amount(used.table);
            for ((local, name), units) in &used.indexes {
                let member = if *local { "LocalSecondaryIndexes" } else { "GlobalSecondaryIndexes" };
                described[member][name] = amount(*units);
            }
        }
        described
    }
}

/// The item collections that a request wrote to, if it asked. Only tables with a local index have them.
#[derive(Clone, Default)]
pub struct Collections {
    is_wanted: bool,
    /// The partition keys, by table name and id.
    tables: BTreeMap<(String, u64), BTreeSet<Item>>,
}

impl Collections {
    /// Reads `ReturnItemCollectionMetrics`.
    pub fn asked(checks: &mut Checks, level: Option<&str>) -> Self {
        checks.one_of("returnItemCollectionMetrics", level, &["SIZE", "NONE"]);
        Self { is_wanted: level == Some("SIZE"), ..Self::default() }
    }

    pub fn add(&mut self, table: &Table, keyed: &Item) {
        if self.is_wanted && table.indexes.iter().any(|index| index.local) {
            let mut key = table.key.pick(keyed);
            key.retain(|name, _| *name == table.key.partition.name);
            self.tables.entry((table.name.clone(), table.id)).or_default().insert(key);
        }
    }

    /// `ItemCollectionMetrics` for an operation on one item.
    pub fn one(&self, env: &Env) -> Option<Value> {
        self.all(env)?.pop_first()?.1.pop()
    }

    /// `ItemCollectionMetrics` by table. Collections are not measured, so the upper bound is the table's size.
    ///
    /// The write has committed, so an estimate that cannot be read is left out, and is no error.
    pub fn all(&self, env: &Env) -> Option<BTreeMap<&str, Vec<Value>>> {
        let metrics = self.tables.iter().map(|((name, id), keys)| {
            let range = [0.0, (Sizes::read(env, *id)?.total_bytes() >> 30) as f64 + 1.0];
            let metrics =
                keys.iter().map(|key| json!({"ItemCollectionKey": key, "SizeEstimateRangeGB": range}));
            Ok((name.as_str(), metrics.collect()))
        });
        metrics.collect::<Result<BTreeMap<_, _>, StoreError>>().ok().filter(|metrics| !metrics.is_empty())
    }
}
