//! The capacity settings of CreateTable and UpdateTable, and the service's rules for them.

use std::fmt::{self, Display};

use serde::Deserialize;

use crate::api::aws::{Constraints, Error, choice};
use crate::api::dynamodb::tables::stored::throughput::{
    NO_MAXIMUM, OnDemand, ProvisionedUnits, Throughput, Units, Warm,
};

const MAX_UNITS: i64 = 1_000_000_000_000;

choice! {
    pub enum BillingMode {
        Provisioned = "PROVISIONED",
        PayPerRequest = "PAY_PER_REQUEST",
    }
}

/// The capacity settings of a table or an index, as a request gives them.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Capacity {
    provisioned_throughput: Option<Provisioned>,
    on_demand_throughput: Option<OnDemand>,
    warm_throughput: Option<Warm>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Provisioned {
    read_capacity_units: Option<i64>,
    write_capacity_units: Option<i64>,
}

impl Capacity {
    /// Maximums and a warm throughput that have no member count as absent.
    pub fn check(self, checks: &mut Constraints) -> Throughput {
        let mut units = |member, units| {
            checks.number(member, units, 1..=i64::MAX);
            checks.required(member, units)
        };
        let provisioned_throughput = self.provisioned_throughput.map(|given| ProvisionedUnits {
            write_capacity_units: units(
                "provisionedThroughput.writeCapacityUnits",
                given.write_capacity_units,
            ),
            read_capacity_units: units("provisionedThroughput.readCapacityUnits", given.read_capacity_units),
        });
        Throughput {
            provisioned_throughput,
            on_demand_throughput: self.on_demand_throughput.filter(|given| *given != OnDemand::default()),
            warm_throughput: self.warm_throughput.filter(|given| *given != Warm::default()),
        }
    }
}

/// Whose capacity it is.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Table,
    Index(&'a str),
}

impl Display for Owner<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Table => out.write_str("table"),
            Self::Index(name) => write!(out, "index {name}"),
        }
    }
}

fn refuse(why: impl Into<String>) -> Result<(), Error> {
    Err(Error::invalid_parameter(why))
}

/// The word that the service's messages have for the first of the units that is at fault.
fn faulty(units: Units<Option<i64>>, is_faulty: impl Fn(usize, i64) -> bool) -> Option<&'static str> {
    let side = (0..2).find(|side| units[*side].is_some_and(|units| is_faulty(*side, units)))?;
    Some(["Read", "Write"][side])
}

/// Checks the capacity of a new table or global index.
pub fn check_new(owner: Owner, given: &Throughput, on_demand: bool) -> Result<(), Error> {
    match (owner, given.provisioned(), on_demand) {
        (Owner::Table, None, false) => refuse(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED",
        ),
        (Owner::Index(name), None, false) => {
            refuse(format!("ProvisionedThroughput is not specified for index: {name}"))
        }
        (Owner::Index(name), Some(_), true) => refuse(format!(
            "ProvisionedThroughput should not be specified for index: {name} when BillingMode is PAY_PER_REQUEST"
        )),
        _ => check_units(owner, given, on_demand, |units| units < 1),
    }?;
    let initial = given.initial_warm();
    faulty(given.given_warm(), |side, units| units < initial[side]).map_or(Ok(()), |side| {
        let least = match on_demand {
            true => "initial throughput for OnDemand".to_owned(),
            false => format!("{side}CapacityUnits of ProvisionedThroughput"),
        };
        refuse(format!("Requested {side}UnitsPerSecond for WarmThroughput for {owner} is lower than {least}"))
    })
}

/// Changes the capacity of a table or a global index, for the billing mode that the table is to have.
pub fn update(owner: Owner, kept: &mut Throughput, given: Throughput, on_demand: bool) -> Result<(), Error> {
    check_units(owner, &given, on_demand, |units| units < 1 && units != NO_MAXIMUM)?;
    let warm = kept.warm();
    if let Some(side) = faulty(given.given_warm(), |side, units| units < warm[side]) {
        return refuse(format!(
            "Requested {side}UnitsPerSecond for WarmThroughput for {owner} is lower than current WarmThroughput, \
             decreasing WarmThroughput is not supported"
        ));
    }
    match (given.provisioned(), kept.provisioned()) {
        (None, None) if !on_demand => refuse(match owner {
            Owner::Table => "ProvisionedThroughput must be specified when BillingMode is PROVISIONED".into(),
            Owner::Index(name) => format!("ProvisionedThroughput must be specified for index: {name}"),
        }),
        (Some([read, write]), present)
            if present == Some([read, write]) && given.warm_throughput.is_none() =>
        {
            let kind = if let Owner::Table = owner { "table" } else { "index" };
            Err(Error::validation(format!(
                "The provisioned throughput for the {owner} will not change. The requested value equals the \
                 current value. Current ReadCapacityUnits provisioned for the {kind}: {read}. Requested \
                 ReadCapacityUnits: {read}. Current WriteCapacityUnits provisioned for the {kind}: {write}. \
                 Requested WriteCapacityUnits: {write}. Refer to the Amazon DynamoDB Developer Guide for current \
                 limits and how to request higher limits."
            )))
        }
        _ => {
            kept.update(given, on_demand);
            Ok(())
        }
    }
}

/// Checks that the units given are those of the billing mode, and in range.
fn check_units(
    owner: Owner,
    given: &Throughput,
    on_demand: bool,
    is_out_of_range: impl Fn(i64) -> bool,
) -> Result<(), Error> {
    let for_index =
        if let Owner::Index(name) = owner { format!(" for index: {name}") } else { String::new() };
    if on_demand && given.provisioned().is_some() {
        return refuse(format!(
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified{for_index} when BillingMode is \
             PAY_PER_REQUEST"
        ));
    }
    for (side, units) in ["Read", "Write"].into_iter().zip(given.provisioned().unwrap_or_default()) {
        if units > MAX_UNITS {
            return Err(Error::validation(format!(
                "Given value {units} for {side}CapacityUnits is out of bounds"
            )));
        }
    }
    match faulty(given.maximums(), |_, units| !on_demand || is_out_of_range(units)) {
        None => Ok(()),
        Some(side) if on_demand => refuse(format!(
            "Requested Max{side}RequestUnits for OnDemandThroughput for {owner} is outside of valid range"
        )),
        Some(side) => refuse(format!(
            "Max{side}RequestUnits for OnDemandThroughput{for_index} cannot be specified when the table \
             BillingMode is PROVISIONED"
        )),
    }
}
