//! ListTables.

use serde::Deserialize;

use crate::api::aws::Constraints;
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;
use crate::base::caller::Tables;
use crate::base::store::{Range, StoreError};

const MAX_LISTED: i64 = 100;

pub fn list(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        exclusive_start_table_name: Option<String>,
        limit: Option<i64>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Constraints::quoting());
    let start = request.exclusive_start_table_name;
    checks.name("exclusiveStartTableName", start.as_deref());
    checks.number("limit", request.limit, 1..=MAX_LISTED);
    checks.finish()?;

    let (names, last) = page(env, start.as_deref(), request.limit.unwrap_or(MAX_LISTED) as usize)?;
    Ok(Object::default().with("TableNames", names).with_some("LastEvaluatedTableName", last).finish())
}

/// The first `limit` names `after` one that the caller may see, and the last of them if there are more.
pub fn page(
    env: &Env,
    after: Option<&str>,
    limit: usize,
) -> Result<(Vec<String>, Option<String>), StoreError> {
    let all = keys::table("");
    let visible = match env.grant().map(|grant| grant.tables) {
        None => all.clone().range(),
        Some(Tables::Prefix(prefix)) => keys::table(&prefix).range(),
        Some(Tables::Exact(name)) => Range::new(keys::table(&name), keys::table(&name).bytes([0])),
    };
    let range = visible.after(&keys::table(after.unwrap_or_default()));
    let entries = env.list(range, limit as u32 + 1)?;
    let names =
        entries.iter().take(limit).map(|entry| String::from_utf8_lossy(&entry.key[all.len()..]).into());
    let names: Vec<String> = names.collect();
    let last = names.last().filter(|_| entries.len() > limit).cloned();
    Ok((names, last))
}
