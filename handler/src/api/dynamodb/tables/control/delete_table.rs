//! DeleteTable.

use super::description::{self, Status};
use super::target;
use crate::api::aws::{Error, scope};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::{Answer, Object};
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::Env;
use crate::base::caller::Access;
use crate::base::store::{Intact, Tx};
use crate::catalog::{changes, orphans};

/// The name is free at once. The sweep reclaims the items.
pub fn delete(env: &Env, body: &[u8]) -> Answer {
    let name = target::only_table(env, body)?;
    scope::require(env, &name, Access::Admin)?;
    env.transact(|tx| {
        if Table::find(tx, &name).intact()?.is_none() {
            return delete_damaged(tx, &name);
        }
        let table = Table::get_to_manage(tx, &name)?;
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
        Ok(description::answer(
            env,
            "TableDescription",
            &table,
            Status::Deleting,
            &Sizes::get_durable(env, table.id)?,
        ))
    })
}

/// Nothing that a damaged definition says can be trusted, its protection against deletion included.
fn delete_damaged(tx: &mut Tx, name: &str) -> Answer {
    changes::close_newest(tx, name)?;
    orphans::delete_owner(tx, &keys::table(name));
    let description = serde_json::json!({ "TableName": name, "TableStatus": "DELETING" });
    Ok(Object::default().with("TableDescription", description).finish())
}
