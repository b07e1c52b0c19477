//! UpdateContinuousBackups and DescribeContinuousBackups. The setting is echoed, and no backup is made.

use serde::Deserialize;
use serde_json::json;

use super::description::epoch_secs;
use super::target;
use crate::api::aws::{Class, Constraints, Error};
use crate::api::dynamodb::tables::stored::echoed::Recovery;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;
use crate::base::store::Tx;

/// The longest period, which is also the default.
const MAX_PERIOD_DAYS: i64 = 35;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// How far the service's latest restorable time is behind the clock.
const LAG_MS: u64 = 5 * 60 * 1000;

pub fn update(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        table_name: Option<String>,
        point_in_time_recovery_specification: Option<Specification>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Specification {
        point_in_time_recovery_enabled: Option<bool>,
        recovery_period_in_days: Option<i64>,
    }
    const MEMBER: &str = "pointInTimeRecoverySpecification";
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let name = target::table(env, request.table_name)?;
    let given = checks.present(MEMBER, request.point_in_time_recovery_specification).map(|given| {
        checks.within(MEMBER, |checks| {
            let days = given.recovery_period_in_days;
            checks.number("recoveryPeriodInDays", days, 1..=MAX_PERIOD_DAYS);
            (checks.required("pointInTimeRecoveryEnabled", given.point_in_time_recovery_enabled), days)
        })
    });
    checks.finish()?;
    let (enabled, days) = given.unwrap_or_default();
    if !enabled && days.is_some() {
        return Err(Error::validation(
            "Invalid Request: Cannot specify RecoveryPeriodInDays when disabling point-in-time recovery.",
        ));
    }

    env.transact(|tx| {
        let mut table = get(tx, &name)?;
        table.recovery = enabled.then(|| Recovery {
            enabled_at_ms: table.recovery.map_or(tx.now_ms(), |recovery| recovery.enabled_at_ms),
            period_days: days.unwrap_or(MAX_PERIOD_DAYS) as u64,
        });
        table.save(tx)?;
        Ok(answer(table.recovery, tx.now_ms()))
    })
}

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = target::only_table(env, body)?;
    env.transact(|tx| Ok(answer(get(tx, &name)?.recovery, tx.now_ms())))
}

fn get(tx: &mut Tx, name: &str) -> Result<Table, Error> {
    Table::look_up(tx, name)?
        .ok_or_else(|| Error::new(Class::TableNotFound, format!("Table not found: {name}")))
}

fn answer(recovery: Option<Recovery>, now_ms: u64) -> Vec<u8> {
    let recovery = recovery.map_or(json!({"PointInTimeRecoveryStatus": "DISABLED"}), |recovery| {
        let back_by = |ms: u64| epoch_secs(now_ms.saturating_sub(ms).max(recovery.enabled_at_ms));
        json!({
            "EarliestRestorableDateTime": back_by(recovery.period_days * DAY_MS),
            "LatestRestorableDateTime": back_by(LAG_MS),
            "PointInTimeRecoveryStatus": "ENABLED",
            "RecoveryPeriodInDays": recovery.period_days,
        })
    });
    let described = json!({"ContinuousBackupsStatus": "ENABLED", "PointInTimeRecoveryDescription": recovery});
    Object::default().with("ContinuousBackupsDescription", described).finish()
}
