//! DescribeTable, ListTables and DeleteTable.

use serde::Deserialize;

use super::description::{self, Sizes};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::Answer;
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input::{self, Checks};
use crate::api::dynamodb::tables::wire::output::Object;
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::Env;
use crate::catalog::changes;

const MAX_LISTED: i64 = 100;

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    let table = env.transact(|tx| Table::open(tx, &name))?;
    Ok(description::answer(env, "Table", &table, "ACTIVE", &Sizes::read(env, table.id)?))
}

pub fn list(env: &Env, body: &[u8]) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Request {
        exclusive_start_table_name: Option<String>,
        limit: Option<i64>,
    }
    let (request, mut checks) = (input::parse::<Request>(body)?, Checks::new(env));
    let start =
        request.exclusive_start_table_name.map(|name| checks.name("exclusiveStartTableName", Some(name)));
    checks.number("limit", request.limit, 1..=MAX_LISTED);
    checks.finish()?;

    let (all, limit) = (keys::table(""), request.limit.unwrap_or(MAX_LISTED) as usize);
    let range = all.clone().range().after(&keys::table(&start.unwrap_or_default()));
    let entries = env.store.scan(&range.first(limit as u32 + 1))?;
    let names: Vec<_> =
        entries.iter().take(limit).map(|entry| String::from_utf8_lossy(&entry.key[all.len()..])).collect();
    let last = names.last().filter(|_| entries.len() > limit);
    Ok(Object::default().with("TableNames", &names).with_some("LastEvaluatedTableName", last).finish())
}

/// The name is free at once. The sweep reclaims the items.
pub fn delete(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    env.transact(|tx| {
        let table = Table::open(tx, &name)?;
        if table.deletion_protection {
            return Err(Error::validation(
                "Resource cannot be deleted as it is currently protected against deletion. Disable deletion \
                 protection first.",
            ));
        }
        if let Some(stream) = table.stream() {
            changes::close(tx, &name, stream)?;
        }
        for index in &table.indexes {
            jobs::start(tx, &table, Work::PurgeIndex { index_id: index.id })?;
        }
        jobs::start(tx, &table, Work::PurgeTable { ttl: table.ttl.clone() })?;
        tx.delete(keys::table(&name));
        tx.delete(keys::tags(table.id));
        Ok(description::answer(env, "TableDescription", &table, "DELETING", &Sizes::read(env, table.id)?))
    })
}
