//! The capacity settings of a table or an index. They are stored as given and echoed, not enforced.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Throughput {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioned_throughput: Option<ProvisionedUnits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand_throughput: Option<OnDemand>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_throughput: Option<Warm>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ProvisionedUnits {
    pub read_capacity_units: i64,
    pub write_capacity_units: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OnDemand {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_read_request_units: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_write_request_units: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Warm {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_units_per_second: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_units_per_second: Option<i64>,
}

impl Throughput {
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
