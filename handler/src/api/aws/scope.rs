//! Keeps a caller within its key's scope. Every look-up of a table or a stream by a caller's word passes here.

use super::{Class, Error};
use crate::base::Env;
use crate::base::caller::{Access, Grant, Tables};
use crate::catalog::feeds::of_streams;

pub fn require(env: &Env, table: &str, access: Access) -> Result<(), Error> {
    match env.grant() {
        Some(grant) if !covers(&grant.tables, table) => Err(denied(&grant, &format!("table {table}"))),
        _ => require_access(env, access),
    }
}

/// Checks the kind of access alone.
pub fn require_access(env: &Env, access: Access) -> Result<(), Error> {
    let what = if access == Access::Write { "changing items" } else { "managing tables and mappings" };
    env.grant().filter(|grant| grant.access < access).map_or(Ok(()), |grant| Err(denied(&grant, what)))
}

/// Whether a list may show something of this table.
pub fn may_see(env: &Env, table: &str) -> bool {
    env.grant().is_none_or(|grant| covers(&grant.tables, table))
}

/// A prefix such as `s` is meant for tables, so only one that spells out `s2.` reaches S2 streams.
fn covers(tables: &Tables, table: &str) -> bool {
    match tables {
        Tables::Exact(name) => name == table,
        Tables::Prefix(prefix) => {
            table.starts_with(prefix) && of_streams::claims(prefix) == of_streams::claims(table)
        }
    }
}

fn denied(grant: &Grant, what: &str) -> Error {
    Error::new(
        Class::AccessDenied,
        format!("The access key {} is not authorized for {what}", grant.access_key_id),
    )
}
