//! The capacity settings of a table or an index. They are stored as given and echoed, not enforced.

use serde::{Deserialize, Serialize};

/// As a maximum, it lifts the one that is set.
pub const NO_MAXIMUM: i64 = -1;
/// The warm throughput that what is billed by the request starts with.
const ON_DEMAND_WARM_UNITS: Units<i64> = [12_000, 4_000];

/// A number for reads, and one for writes.
pub type Units<T> = [T; 2];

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
    pub fn provisioned(&self) -> Option<Units<i64>> {
        self.provisioned_throughput.map(|units| [units.read_capacity_units, units.write_capacity_units])
    }

    pub fn maximums(&self) -> Units<Option<i64>> {
        let given = self.on_demand_throughput.unwrap_or_default();
        [given.max_read_request_units, given.max_write_request_units]
    }

    /// The maximums that have not been lifted, if there are any.
    pub fn maximums_in_force(&self) -> Option<OnDemand> {
        let [read, write] = self.maximums().map(|units| units.filter(|units| *units != NO_MAXIMUM));
        read.or(write).map(|_| OnDemand { max_read_request_units: read, max_write_request_units: write })
    }

    pub fn given_warm(&self) -> Units<Option<i64>> {
        let given = self.warm_throughput.unwrap_or_default();
        [given.read_units_per_second, given.write_units_per_second]
    }

    /// The warm throughput that comes with the billing mode.
    pub fn initial_warm(&self) -> Units<i64> {
        self.provisioned().unwrap_or(ON_DEMAND_WARM_UNITS)
    }

    pub fn warm(&self) -> Units<i64> {
        let (given, initial) = (self.given_warm(), self.initial_warm());
        [0, 1].map(|side| given[side].unwrap_or(initial[side]))
    }

    /// Takes the settings that `given` has, and drops those of the other billing mode.
    ///
    /// Warm throughput never falls, so it stays at the most that was ever asked for or provisioned.
    pub fn update(&mut self, given: Self, on_demand: bool) {
        let (maximums, warm) = (self.maximums(), self.warm());
        let [read, write] = [0, 1].map(|side| given.maximums()[side].or(maximums[side]));
        self.on_demand_throughput =
            on_demand.then_some(OnDemand { max_read_request_units: read, max_write_request_units: write });
        self.provisioned_throughput =
            given.provisioned_throughput.or(self.provisioned_throughput).filter(|_| !on_demand);
        let [read, write] =
            [0, 1].map(|side| given.given_warm()[side].max(Some(warm[side].max(self.initial_warm()[side]))));
        self.warm_throughput = Some(Warm { read_units_per_second: read, write_units_per_second: write });
    }
}
