//! Time to live. An item with an expiry has a task due at that time, which the write of the item moves.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::aws::Error;
use crate::api::dynamodb::tables::Answer;
use crate::api::dynamodb::tables::consumed::Consumed;
use crate::api::dynamodb::tables::stored::keys::{Place, Subject};
use crate::api::dynamodb::tables::stored::row::Row;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::Value;
use crate::api::dynamodb::tables::wire::input::{self, Checks};
use crate::api::dynamodb::tables::wire::output::Object;
use crate::api::dynamodb::tables::write::action::{Change, Writer};
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::due::Progress;
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, ids, limits};

/// An expiry this far in the past, five years, is taken for a mistake, and the item stays.
const MAX_OVERDUE_MS: u64 = 1826 * 24 * 60 * 60 * 1000;
/// An expiry after the year 9999, such as milliseconds given for seconds, gets no task.
const NEVER_MS: u64 = 253_402_300_800_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ttl {
    /// New each time that TTL is enabled, so that clearing away old tasks cannot touch new ones.
    id: u64,
    attribute: String,
}

impl Ttl {
    fn expiry_ms(&self, row: Option<&Row>) -> Result<Option<u64>, StoreError> {
        Ok(match row.map(Row::item).transpose()?.and_then(|item| item.get(&self.attribute)) {
            Some(Value::Number(secs)) => secs.secs_as_ms().filter(|ms| *ms < NEVER_MS),
            _ => None,
        })
    }

    /// Moves an item's task from the expiry of `old` to that of `new`.
    pub fn reschedule(
        &self,
        tx: &mut Tx,
        table: &str,
        place: &Place,
        old: Option<&Row>,
        new: Option<&Row>,
    ) -> Result<(), StoreError> {
        let subject = Subject::Expiry { ttl_id: self.id, table, place: place.as_ref() };
        let (old_ms, new_ms) = (self.expiry_ms(old)?, self.expiry_ms(new)?);
        if old_ms != new_ms {
            old_ms.inspect(|ms| subject.cancel(tx, *ms));
            new_ms.inspect(|ms| subject.schedule(tx, *ms));
        }
        Ok(())
    }
}

/// The task that removes an item if it has expired.
pub fn expire(tx: &mut Tx, ttl_id: u64, table: &str, place: &[u8]) -> Result<Progress, StoreError> {
    let Some(table) = Table::find(tx, table)? else { return Ok(Progress::Done) };
    let Some(ttl) = table.ttl.as_ref().filter(|ttl| ttl.id == ttl_id) else { return Ok(Progress::Done) };
    let place = Place::stored(place);
    let old = Row::found(tx.get(&table.item_key(&place))?)?;
    match ttl.expiry_ms(old.as_ref())?.map(|expiry_ms| tx.now_ms().checked_sub(expiry_ms)) {
        Some(Some(0..MAX_OVERDUE_MS)) => {
            // A slice of large items might not fit in memory. `More` ends it, and then finds the item gone.
            let is_large = old.as_ref().is_some_and(|row| row.json().len() > limits::READ_SCAN_BYTES / 2);
            Change { place, old, new: None }.store(tx, &table, Writer::Ttl, &mut Consumed::default())?;
            Ok(if is_large { Progress::More } else { Progress::Done })
        }
        // The clock has stepped back since the task was found due.
        Some(None) => ttl.reschedule(tx, &table.name, &place, None, old.as_ref()).map(|()| Progress::Done),
        _ => Ok(Progress::Done),
    }
}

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
    let (request, mut checks) = (input::parse::<Request>(body)?, Checks::new(env));
    let name = checks.table("tableName", request.table_name);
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
        let mut table = Table::open(tx, &name)?;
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
    Ok(Object::default()
        .with("TimeToLiveSpecification", json!({"Enabled": enabled, "AttributeName": attribute}))
        .finish())
}

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    let described = match env.transact(|tx| Table::open(tx, &name))?.ttl {
        Some(ttl) => json!({"TimeToLiveStatus": "ENABLED", "AttributeName": ttl.attribute}),
        None => json!({"TimeToLiveStatus": "DISABLED"}),
    };
    Ok(Object::default().with("TimeToLiveDescription", described).finish())
}
