//! DeleteTable.

use super::description::{self, Status};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::api::dynamodb::tables::write::jobs::{self, Work};
use crate::base::Env;
use crate::catalog::changes;

/// The name is free at once. The sweep reclaims the items.
pub fn delete(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    env.transact(|tx| {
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
