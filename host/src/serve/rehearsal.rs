//! Has the handler judge its settings and the init file, on a store that is then thrown away.
//!
//! Only the handler knows their rules. This way a mistake in them creates no database, and upgrades none.

use std::sync::Arc;

use anyhow::Result;
use tailrace::runtime::{Handler, Options, Runtime};
use tailrace::server::own_requests::OwnRequests;
use tailrace::store::MemoryStore;

/// Fails if the settings are refused. The result takes further requests.
pub async fn start(handler: &Handler, settings: Vec<(String, String)>) -> Result<OwnRequests> {
    let options = Options { settings, ..Options::new(Arc::new(MemoryStore::scratch())) };
    let rehearsal = OwnRequests { runtime: Runtime::of(handler, options)? };
    rehearsal.check_health().await?;
    Ok(rehearsal)
}
