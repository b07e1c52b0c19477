//! ListTables.

use serde::Deserialize;

use crate::api::aws::Constraints;
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::base::Env;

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

    let (all, limit) = (keys::table(""), request.limit.unwrap_or(MAX_LISTED) as usize);
    let range = all.clone().range().after(&keys::table(&start.unwrap_or_default()));
    let entries = env.list(range, limit as u32 + 1)?;
    let names: Vec<_> =
        entries.iter().take(limit).map(|entry| String::from_utf8_lossy(&entry.key[all.len()..])).collect();
    let last = names.last().filter(|_| entries.len() > limit);
    Ok(Object::default().with("TableNames", &names).with_some("LastEvaluatedTableName", last).finish())
}
