//! Removes an access token some time after it has expired. Until then it is listed, and its id is taken.

use crate::api::s2::access::Token;
use crate::base::due::{Progress, Task};
use crate::base::store::{Intact, StoreError, Tx};
use crate::base::{Env, limits};
use crate::catalog::streams::keys;

/// Its subject is the token's id.
pub const PRUNE: Task = Task(19);

fn removal_ms(token: &Token) -> Option<u64> {
    let expiry_ms = u64::try_from(token.expires_at?.as_millisecond()).unwrap_or(0);
    Some(expiry_ms.saturating_add(limits::EXPIRED_TOKEN_MS))
}

/// Writes both entries of a token, and its task.
pub fn store(tx: &mut Tx, id: &str, token: &Token) -> Result<(), StoreError> {
    if let Some(due_ms) = removal_ms(token) {
        PRUNE.schedule(tx, due_ms, id.as_bytes());
    }
    tx.put_json(keys::token(id), token)?;
    tx.put_json(keys::secret(&token.digest), token)
}

/// Undoes `store`.
pub fn remove(tx: &mut Tx, id: &str, token: &Token) {
    if let Some(due_ms) = removal_ms(token) {
        PRUNE.cancel(tx, due_ms, id.as_bytes());
    }
    tx.delete(keys::token(id));
    tx.delete(keys::secret(&token.digest));
}

/// A token whose entry is damaged stays, for the operator to revoke.
pub fn prune(_env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let id = String::from_utf8_lossy(subject);
    if let Some(token) = tx.get_json::<Token>(&keys::token(&id)).intact()?.flatten()
        && removal_ms(&token).is_some_and(|due_ms| due_ms <= tx.now_ms())
    {
        remove(tx, &id, &token);
    }
    Ok(Progress::Done)
}

/// One slice of the migration that gives older tokens their task, and their id in both entries.
pub fn adopt_old(env: &Env, tx: &mut Tx, after: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
    let mut page = env.scan(&keys::tokens().range().after(after).first(limits::UPGRADE_SLICE_ENTRIES))?;
    tx.prefetch(&page.entries.iter().map(|entry| entry.key.as_slice()).collect::<Vec<_>>())?;
    for entry in &page.entries {
        // The transaction reads it again, so that one that has been revoked since does not come back.
        if let Ok(id) = str::from_utf8(&entry.key[keys::tokens().len()..])
            && let Some(token) = tx.get_json::<Token>(&entry.key).intact()?.flatten()
            && token.id.is_none()
        {
            store(tx, id, &Token { id: Some(id.into()), ..token })?;
        }
    }
    Ok(page.entries.pop().filter(|_| !page.is_last).map(|last| last.key))
}
