//! The sizes of the item collections that a request wrote to, which it may ask to be told.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::aws::{Constraints, Named, choice};
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::Item;
use crate::base::Env;
use crate::base::store::StoreError;

choice! {
    pub enum ReturnMetrics {
        Size = "SIZE",
        None = "NONE",
    }
}

#[derive(Serialize)]
pub struct Metrics<'a> {
    #[serde(rename = "ItemCollectionKey")]
    key: &'a Item,
    #[serde(rename = "SizeEstimateRangeGB")]
    range_gb: [f64; 2],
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
    pub fn asked(checks: &mut Constraints, named: Option<Named<ReturnMetrics>>) -> Self {
        let level = checks.choice("returnItemCollectionMetrics", named);
        Self { is_wanted: level == Some(ReturnMetrics::Size), ..Self::default() }
    }

    pub fn add(&mut self, table: &Table, keyed: &Item) {
        if self.is_wanted && table.indexes.iter().any(|index| index.local) {
            let mut key = table.key.pick(keyed);
            key.retain(|name, _| *name == table.key.partition()[0].name);
            self.tables.entry((table.name.clone(), table.id)).or_default().insert(key);
        }
    }

    /// `ItemCollectionMetrics` for an operation on one item.
    pub fn one(&self, env: &Env) -> Option<Metrics<'_>> {
        self.all(env)?.pop_first()?.1.pop()
    }

    /// `ItemCollectionMetrics` by table. Collections are not measured, so the upper bound is the table's size.
    ///
    /// The write has committed, so an estimate that cannot be read is left out, and is no error.
    pub fn all(&self, env: &Env) -> Option<BTreeMap<&str, Vec<Metrics<'_>>>> {
        let metrics = self.tables.iter().map(|((name, id), keys)| {
            let range_gb = [0.0, (Sizes::get_durable(env, *id)?.total_bytes() >> 30) as f64 + 1.0];
            let metrics = keys.iter().map(|key| Metrics { key, range_gb });
            Ok((name.as_str(), metrics.collect()))
        });
        metrics.collect::<Result<BTreeMap<_, _>, StoreError>>().ok().filter(|metrics| !metrics.is_empty())
    }
}
