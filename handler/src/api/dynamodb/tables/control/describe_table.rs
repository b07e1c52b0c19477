//! DescribeTable.

use super::description::{self, Status};
use super::target;
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::base::Env;

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = target::only_table(env, body)?;
    let table = env.transact(|tx| Table::get_to_manage(tx, &name))?;
    Ok(description::answer(env, "Table", &table, Status::Active, &Sizes::get_durable(env, table.id)?))
}
