//! UpdateTimeToLive and DescribeTimeToLive.

use serde::Deserialize;

use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::stored::ttl::Ttl;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::{Env, ids};

pub fn update(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        time_to_live_specification: Option<Specification>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Specification {
        enabled: Option<bool>,
        attribute_name: Option<String>,
    }
    const MEMBER: &str = "timeToLiveSpecification";
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let name = input::check_table(&mut checks, env, "tableName", request.table_name);
    let given = checks.present(MEMBER, request.time_to_live_specification).map(|given| {
        checks.within(MEMBER, |checks| {
            (
                checks.required("enabled", given.enabled),
                checks.text("attributeName", given.attribute_name, 1..=255),
            )
        })
    });
    checks.finish()?;
    let (enabled, attribute) = given.unwrap_or_default();

    env.transact(|tx| {
        let mut table = Table::get_to_manage(tx, &name)?;
        let work = match (table.ttl.take(), enabled) {
            (Some(ttl), _) if ttl.attribute != attribute => {
                let current = ttl.attribute;
                return Err(Error::validation(format!(
                    "TimeToLive is active on a different AttributeName: current AttributeName is {current}"
                )));
            }
            (Some(_), true) => return Err(Error::validation("TimeToLive is already enabled")),
            (None, false) => return Err(Error::validation("TimeToLive is already disabled")),
            (Some(ttl), false) => Work::CancelExpiries { ttl },
            (None, true) => {
                let ttl = table.ttl.insert(Ttl { id: ids::next(tx)?, attribute: attribute.clone() });
                Work::ScheduleExpiries { ttl: ttl.clone() }
            }
        };
        jobs::start(tx, &table, work)?;
        Ok(table.save(tx)?)
    })?;
    let specification = Object::default().with("AttributeName", attribute).with("Enabled", enabled);
    Ok(Object::default().with_json("TimeToLiveSpecification", Some(specification.finish())).finish())
}

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    let attribute_name = env.transact(|tx| Table::get_to_manage(tx, &name))?.ttl.map(|ttl| ttl.attribute);
    let status = if attribute_name.is_some() { "ENABLED" } else { "DISABLED" };
    let described =
        Object::default().with_some("AttributeName", attribute_name).with("TimeToLiveStatus", status);
    Ok(Object::default().with_json("TimeToLiveDescription", Some(described.finish())).finish())
}
