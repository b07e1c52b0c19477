//! A basin's entry.

use serde::{Deserialize, Serialize};

use crate::api::s2::wire::config::BasinConfig;
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::base::Env;
use crate::base::store::{StoreError, Tx};
use crate::catalog::streams::names::BasinName;
use crate::catalog::streams::{Replay, keys};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basin {
    /// Tells it from earlier basins of the same name, and is the subject of its usage counts.
    pub id: u64,
    pub location: String,
    pub created_at_ms: u64,
    pub deleted_at_ms: Option<u64>,
    pub config: BasinConfig,
    pub replay: Option<Replay>,
}

impl Basin {
    pub fn get(tx: &mut Tx, name: &str) -> Result<Option<Self>, StoreError> {
        tx.get_json(&keys::basin(name))
    }

    /// The basin, which must exist and not be on its way out.
    pub fn get_active(tx: &mut Tx, name: &BasinName) -> Result<Self> {
        Self::get(tx, name)?.ok_or_else(|| Error::basin_not_found(name))?.active(name)
    }

    pub fn get_durable(env: &Env, name: &BasinName) -> Result<Self> {
        env.get_json(&keys::basin(name))?.ok_or_else(|| Error::basin_not_found(name))
    }

    pub fn active(self, name: &BasinName) -> Result<Self> {
        if self.deleted_at_ms.is_some() { Err(Error::basin_deletion_pending(name)) } else { Ok(self) }
    }

    /// Refuses a request that names another location than the basin's.
    pub fn stays_in(&self, name: &BasinName, location: Option<&str>) -> Result<()> {
        if location.is_some_and(|location| location != self.location) {
            return Err(
                Code::Invalid.with(format!("basin `{name}` is in `{}` and cannot move", self.location))
            );
        }
        Ok(())
    }

    pub fn put(&self, tx: &mut Tx, name: &str) -> Result<(), StoreError> {
        tx.put_json(keys::basin(name), self)
    }
}
