//! The store on PostgreSQL.

use std::sync::Arc;

use super::Store;

pub async fn open(_url: &str) -> anyhow::Result<Arc<dyn Store>> {
    anyhow::bail!("PostgreSQL is not supported yet")
}
