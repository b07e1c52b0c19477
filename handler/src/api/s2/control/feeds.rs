//! The basin `dynamodb-streams`, whose streams are the feeds of tables: how it is listed and kept read-only.

use super::basin::Basin;
use super::listing::Page;
use crate::api::s2::wire::config::BasinConfig;
use crate::api::s2::wire::error::{Code, Result};
use crate::base::Env;
use crate::catalog::feeds::of_tables::{self, BASIN, BASIN_ID};
use crate::catalog::streams::Stream;
use crate::catalog::streams::names::BasinName;

/// Passes any basin but this one.
pub fn writable(basin: BasinName) -> Result<BasinName> {
    if of_tables::is_basin(&basin) {
        let message = format!("basin `{BASIN}` is read-only: it shows the changes of DynamoDB tables");
        return Err(Code::PermissionDenied.with(message));
    }
    Ok(basin)
}

/// The basin, while it has a stream.
pub fn listed_basin(env: &Env) -> Result<Option<Basin>> {
    Ok(of_tables::list(env, "", "", 1)?.pop().map(|(_, first)| Basin {
        id: BASIN_ID,
        location: env.settings.locations[0].clone(),
        created_at_ms: first.created_at_ms,
        deleted_at_ms: None,
        config: BasinConfig::default(),
        replay: None,
    }))
}

pub fn list(env: &Env, page: &Page) -> Result<Vec<(String, Stream)>> {
    Ok(match page.only() {
        Some(name) if page.admits(name) => {
            Vec::from_iter(of_tables::find(env, name)?.map(|feed| (name.into(), feed)))
        }
        Some(_) => Vec::new(),
        None => of_tables::list(env, &page.prefix, &page.start_after, page.wanted())?,
    })
}
