//! Access keys: credentials for the AWS APIs that reach only some tables. After `Space::AccessKeys` comes one byte, then:
//!
//! | Byte | Rest of the key | Value |
//! |---|---|---|
//! | `n` | the id that its issuer chose | the `AccessKey`, as JSON |
//! | `k` | its access key id | the same |
//!
//! A signature can only be checked with the secret itself, so that is stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::caller::Grant;
use crate::base::due::{Progress, Task};
use crate::base::keyspace::{Key, Space};
use crate::base::store::{Intact, StoreError, Tx, parse_json};
use crate::base::{Env, limits};

pub const PRUNE: Task = Task(48);
/// As many as AWS's own have.
pub const ACCESS_KEY_ID_CHARS: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct AccessKey {
    pub id: String,
    pub secret: String,
    pub grant: Grant,
    pub expires_at: Option<Timestamp>,
}

pub fn by_id(id: &str) -> Key {
    Space::AccessKeys.key().bytes("n").bytes(id)
}

fn by_access_key_id(access_key_id: &str) -> Key {
    Space::AccessKeys.key().bytes("k").bytes(access_key_id)
}

impl AccessKey {
    pub fn find(env: &Env, access_key_id: &str) -> Result<Option<Self>, StoreError> {
        if access_key_id.len() == ACCESS_KEY_ID_CHARS {
            env.get_json(&by_access_key_id(access_key_id))
        } else {
            Ok(None)
        }
    }

    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.expires_at_ms().is_some_and(|at_ms| at_ms <= now_ms)
    }

    fn expires_at_ms(&self) -> Option<u64> {
        self.expires_at.map(|at| at.as_millisecond().try_into().unwrap_or(0))
    }

    fn pruned_at_ms(&self) -> Option<u64> {
        self.expires_at_ms().map(|at_ms| at_ms + limits::EXPIRED_KEY_MS)
    }

    /// Returns whether its id was free.
    pub fn create(&self, tx: &mut Tx) -> Result<bool, StoreError> {
        if tx.get(&by_id(&self.id))?.is_some() {
            return Ok(false);
        }
        if let Some(due_ms) = self.pruned_at_ms() {
            PRUNE.schedule(tx, due_ms, self.id.as_bytes());
        }
        tx.put_json(by_id(&self.id), self)?;
        tx.put_json(by_access_key_id(&self.grant.access_key_id), self).map(|()| true)
    }

    /// Returns whether there was such a key.
    pub fn revoke(tx: &mut Tx, id: &str) -> Result<bool, StoreError> {
        let key = match tx.get_json::<Self>(&by_id(id)).intact()? {
            Some(None) => return Ok(false),
            Some(key) => key,
            // This entry is damaged, but its twin knows the id too.
            None => {
                let twins = tx.env().list(by_access_key_id("").range(), u32::MAX)?;
                twins.iter().filter_map(|twin| parse_json::<Self>(&twin.value).ok()).find(|key| key.id == id)
            }
        };
        tx.delete(by_id(id));
        if let Some(key) = key {
            tx.delete(by_access_key_id(&key.grant.access_key_id));
            key.pruned_at_ms().into_iter().for_each(|due_ms| PRUNE.cancel(tx, due_ms, id.as_bytes()));
        }
        Ok(true)
    }
}

/// The task that removes a key long after it has expired. Its subject is the key's id.
pub fn prune(_env: &Env, tx: &mut Tx, id: &[u8]) -> Result<Progress, StoreError> {
    let id = String::from_utf8_lossy(id);
    let key: Option<AccessKey> = tx.get_json(&by_id(&id))?;
    if key.and_then(|key| key.pruned_at_ms()).is_some_and(|due_ms| due_ms <= tx.now_ms()) {
        AccessKey::revoke(tx, &id)?;
    }
    Ok(Progress::Done)
}
