//! Tables and their items.
//!
//! Every change to an item goes through `write`, which commits the item, its index entries, its expiry
//! and its change record together. `keys` says where each is stored.

mod consumed;
mod control;
mod data;
mod expression;
mod stored;
mod value;
mod wire;
mod write;

use self::control::{create_table, delete_table, tags, ttl, update_table};
use self::data::{batch, items, query_and_scan, transact};
use self::stored::keys::Subject;
use self::wire::value_count;
use self::write::jobs;
use crate::api::aws::{Class, Error};
use crate::base::due::Progress;
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits};
pub(crate) use stored::keys::TASK;

/// The body of a successful answer, or the error.
type Answer = Result<Vec<u8>, Error>;

/// Runs one operation of DynamoDB's. One that is not served is refused by name.
pub fn call(env: &Env, operation: &str, body: &[u8]) -> Answer {
    let serve = match operation {
        "BatchGetItem" => batch::get,
        "BatchWriteItem" => batch::write,
        "CreateTable" => create_table::create,
        "DeleteItem" => items::delete,
        "DeleteTable" => delete_table::delete,
        "DescribeTable" => delete_table::describe,
        "DescribeTimeToLive" => ttl::describe,
        "GetItem" => items::get,
        "ListTables" => delete_table::list,
        "ListTagsOfResource" => tags::list,
        "PutItem" => items::put,
        "Query" => query_and_scan::query,
        "Scan" => query_and_scan::scan,
        "TagResource" => tags::tag,
        "TransactGetItems" => transact::get,
        "TransactWriteItems" => transact::write,
        "UntagResource" => tags::untag,
        "UpdateItem" => items::update,
        "UpdateTable" => update_table::update,
        "UpdateTimeToLive" => ttl::update,
        _ => {
            let message = format!("Tailrace does not support the operation {operation}");
            return Err(Error::new(Class::UnknownOperation, message));
        }
    };
    let is_about_items = operation.contains("Item") || matches!(operation, "Query" | "Scan");
    value_count::check(
        body,
        if is_about_items { limits::TABLE_ITEMS_VALUES } else { limits::TABLE_DEFINITION_VALUES },
    )?;
    serve(env, body)
}

pub(crate) fn run_task(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    match Subject::parse(subject)? {
        Subject::Job(id) => jobs::step(env, tx, id),
        Subject::Expiry { ttl_id, table, place } => ttl::expire(tx, ttl_id, table, place),
        Subject::Token(token) => transact::forget_token(tx, token).map(|()| Progress::Done),
    }
}
