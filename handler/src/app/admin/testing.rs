//! The routes by which a test moves the clock, closes shards and asks for faults.

use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::answer::{Answer, Problem, ok, read_json};
use crate::api::aws::faults::{self, Fault, Kind};
use crate::api::aws::{Constraints, sts};
use crate::api::dynamodb::operations::Operation;
use crate::api::http::exchange::Body;
use crate::api::lambda;
use crate::base::{Env, limits};
use crate::catalog::changes::Lineage;
use crate::catalog::changes::era::{self, Action, CutError};
use crate::catalog::directory;
use crate::catalog::feeds::of_streams;
use crate::log::ReadError;

/// The test clock stays below the year 9000, so that every time can be written as a date.
const LATEST_TEST_TIME_MS: u64 = 221_845_392_000_000;

pub fn advance_clock(env: &Env, body: &mut dyn Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Input {
        advance_ms: u64,
    }

    if !env.settings.test_clock {
        return Err(Problem::not_found(
            "the clock can only be moved with `--test-clock` (the setting `test_clock`) or `--test-mode`",
        ));
    }
    let Input { advance_ms } = read_json(env, body)?;
    if env.now_ms().saturating_add(advance_ms) > LATEST_TEST_TIME_MS {
        return Err(Problem::invalid("that would pass the year 9000"));
    }
    env.advance_clock(advance_ms)?;
    ok(&json!({ "now_ms": env.now_ms() }))
}

/// Answers with the shards that are open afterwards.
pub fn close_shards(env: &Env, body: &mut dyn Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `table` and `action`")]
    struct Input {
        table: String,
        action: Action,
    }

    let Input { table, action } = read_json(env, body)?;
    check_table(&table)?;
    if of_streams::claims(&table) {
        return Err(Problem::invalid("an S2 stream has one shard, which never closes"));
    }
    let no_stream = || Problem::not_found(format!("there is no table `{table}` with an enabled stream"));
    let stream = directory::change_streams(env, Some(&table), None, 1)?.pop().ok_or_else(no_stream)?;
    let open = era::cut(env, &stream, action)
        .and_then(|()| Ok(Lineage::of(env, &stream, [], env.now_ms())?.leaves()?));
    let open = open.map_err(|error| match error {
        CutError::Closed | CutError::Read(ReadError::Deleted) => no_stream(),
        CutError::TooManySplits => Problem::invalid(error),
        CutError::Read(ReadError::Store(error)) => error.into(),
    })?;
    let shards = open.iter().map(|shard| {
        json!({ "shard_id": shard.id.to_string(), "parent_shard_id": shard.parent.map(|id| id.to_string()) })
    });
    ok(&json!({ "shards": Vec::from_iter(shards) }))
}

pub fn add_fault(env: &Env, body: &mut dyn Body) -> Answer {
    let fault: Fault = read_json(env, body)?;
    check_fault(&fault)?;
    let has_room = faults::change(env, |pending| {
        let has_room = pending.len() < limits::PENDING_FAULTS;
        pending.extend(has_room.then(|| fault.clone()));
        has_room
    })?;
    if !has_room {
        let message = format!("{} faults are pending, which is the most", limits::PENDING_FAULTS);
        return Err(Problem(StatusCode::CONFLICT, "too_many_faults", message));
    }
    list_faults(env)
}

fn check_fault(Fault { operation, fault, times, table, delay_ms }: &Fault) -> Result<(), Problem> {
    table.as_deref().map(check_table).transpose()?;
    let problem = match (fault.operations(), delay_ms) {
        _ if !Operation::is_served(operation)
            && !lambda::is_served(operation)
            && operation != sts::OPERATION =>
        {
            format!("`{operation:.64}` is not an operation that Tailrace serves, such as `GetRecords`")
        }
        (Some(operations), _) if !operations.contains(&operation.as_str()) => {
            format!("this fault only makes sense on {}", operations.join(" and "))
        }
        _ if *times == 0 => "`times` must be at least 1".into(),
        (_, Some(_)) if *fault != Kind::Delay => "`delay_ms` only goes with the fault `delay`".into(),
        _ if *fault == Kind::Delay
            && !delay_ms.is_some_and(|ms| (1..=limits::FAULT_DELAY_MS).contains(&ms)) =>
        {
            format!("the fault `delay` needs `delay_ms`, from 1 to {}", limits::FAULT_DELAY_MS)
        }
        _ => return Ok(()),
    };
    Err(Problem::invalid(problem))
}

fn check_table(table: &str) -> Result<(), Problem> {
    let mut checks = Constraints::unquoted();
    checks.name("table", Some(table));
    checks.finish().map_err(|_| Problem::invalid("`table` must be the name of a table"))
}

pub fn list_faults(env: &Env) -> Answer {
    ok(&json!({ "faults": faults::pending(env)? }))
}

pub fn clear_faults(env: &Env) -> Answer {
    faults::change(env, Vec::clear)?;
    list_faults(env)
}
