//! UpdateTimeToLive and DescribeTimeToLive.

use serde::Deserialize;

use super::target;
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::ttl::Ttl;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, ids};

const MEMBER: &str = "timeToLiveSpecification";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Specification {
    enabled: Option<bool>,
    attribute_name: Option<String>,
}

impl Specification {
    /// Whether TTL is to be enabled, and on which attribute.
    pub(super) fn check(self, checks: &mut Constraints) -> (bool, String) {
        checks.within(MEMBER, |checks| {
            (
                checks.required("enabled", self.enabled),
                checks.text("attributeName", self.attribute_name, 1..=255),
            )
        })
    }
}

pub fn update(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        time_to_live_specification: Option<Specification>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let name = target::table(env, request.table_name)?;
    let given = checks.present(MEMBER, request.time_to_live_specification);
    let (enabled, attribute) = given.map(|given| given.check(&mut checks)).unwrap_or_default();
    checks.finish()?;

    env.transact(|tx| {
        let mut table = Table::get_to_manage(tx, &name)?;
        match (&table.ttl, enabled) {
            (Some(Ttl { attribute: current, .. }), _) if *current != attribute => {
                return Err(Error::validation(format!(
                    "TimeToLive is active on a different AttributeName: current AttributeName is {current}"
                )));
            }
            (Some(_), true) => return Err(Error::validation("TimeToLive is already enabled")),
            (None, false) => return Err(Error::validation("TimeToLive is already disabled")),
            _ => switch(tx, &mut table, enabled.then_some(&attribute))?,
        }
        Ok(table.save(tx)?)
    })?;
    let specification = Object::default().with("AttributeName", attribute).with("Enabled", enabled);
    Ok(Object::default().with_json("TimeToLiveSpecification", Some(specification.finish())).finish())
}

/// Makes items expire by the attribute, or by none.
pub(super) fn switch(tx: &mut Tx, table: &mut Table, attribute: Option<&String>) -> Result<(), StoreError> {
    if let Some(ttl) = table.ttl.take() {
        jobs::start(tx, table, Work::CancelExpiries { ttl })?;
    }
    if let Some(attribute) = attribute {
        let ttl = table.ttl.insert(Ttl { id: ids::next(tx)?, attribute: attribute.clone() }).clone();
        jobs::start(tx, table, Work::ScheduleExpiries { ttl })?;
    }
    Ok(())
}

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = target::only_table(env, body)?;
    let attribute_name = env.transact(|tx| Table::get_to_manage(tx, &name))?.ttl.map(|ttl| ttl.attribute);
    let status = if attribute_name.is_some() { "ENABLED" } else { "DISABLED" };
    let described =
        Object::default().with_some("AttributeName", attribute_name).with("TimeToLiveStatus", status);
    Ok(Object::default().with_json("TimeToLiveDescription", Some(described.finish())).finish())
}
