//! The secret that seals shard iterators.

use super::keys;
use crate::base::mac::mac;
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{Env, random};

/// It is in the store, so iterators hold across restarts and nodes.
pub struct Secret(pub Vec<u8>);

impl Secret {
    pub fn load(env: &Env) -> Result<Option<Self>, StoreError> {
        Ok(env.get(&keys::secret())?.map(Self))
    }

    /// Creates the secret if the database has none yet, or a damaged one.
    pub fn ensure(tx: &mut Tx) -> Result<Self, StoreError> {
        if let Some(secret) = tx.get(&keys::secret()).intact()?.flatten() {
            return Ok(Self(secret));
        }
        let secret = random::bytes::<32>()?.to_vec();
        tx.put(keys::secret(), secret.clone());
        Ok(Self(secret))
    }

    pub fn tag(&self, fields: &[u8], arn: &str) -> [u8; 32] {
        mac(&self.0, &[fields, arn.as_bytes()])
    }
}
