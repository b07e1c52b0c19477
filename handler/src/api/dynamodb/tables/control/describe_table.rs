//! DescribeTable.

use super::description::{self, Status};
use crate::api::dynamodb::tables::stored::sizes::Sizes;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::wire::input;
use crate::api::dynamodb::tables::wire::output::Answer;
use crate::base::Env;

pub fn describe(env: &Env, body: &[u8]) -> Answer {
    let name = input::table_name(env, body)?;
    let table = env.transact(|tx| Table::get_to_manage(tx, &name))?;
    Ok(description::answer(env, "Table", &table, Status::Active, &Sizes::get_durable(env, table.id)?))
}
