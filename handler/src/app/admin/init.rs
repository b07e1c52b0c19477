//! The init file: applying one, and in test mode going back to it.

use serde_json::json;

use super::answer::{Answer, read};
use crate::api::aws::faults;
use crate::api::http::exchange::{Body, Request, Response};
use crate::api::s2::control::apply;
use crate::api::s2::wire::error::Code;
use crate::api::s2::wire::json;
use crate::base::keyspace::{Key, Space};
use crate::base::store::StoreError;
use crate::base::{Env, clock_lead_key, format};
use crate::catalog::changes;

fn stored_file() -> Key {
    Space::Meta.key().bytes("init-file")
}

/// In test mode the file is kept for `reset`, if the query says `initial` or none is kept yet.
pub fn apply(env: &Env, request: &Request, body: &mut dyn Body) -> Answer {
    let file = read(env, body)?;
    let response = ensure(env, &file);
    if env.settings.test_mode && response.status.is_success() {
        env.transact(|tx| {
            if request.query == "initial" || tx.get(&stored_file())?.is_none() {
                tx.put(stored_file(), file.clone());
            }
            Ok::<_, StoreError>(())
        })?;
    }
    Ok(response)
}

fn ensure(env: &Env, file: &[u8]) -> Response<'static> {
    let counts = apply::check(env, file).and_then(|plan| match plan.tables.first() {
        Some(table) => Err(apply::at_line(plan.text, table)(Code::BadJson.with("`tables` is not supported"))),
        None => plan.ensure(env),
    });
    let answer = counts.and_then(|[created, updated, unchanged]| {
        json::ok(&json!({ "created": created, "updated": updated, "unchanged": unchanged }))
    });
    answer.unwrap_or_else(|error| error.response())
}

/// Deletes all that clients have made, and applies the kept file again.
///
/// The counter of ids and the secret of iterators stay, so nothing from before can be taken for something new.
pub fn reset(env: &Env) -> Answer {
    use Space::*;
    let file = env.transact(|tx| {
        for space in [Usage, UsageTotal, Head, Chunk, TimeIndex, S2, DynamoDb, AccessKeys, Lambda] {
            tx.delete_range(space.key().range());
        }
        tx.delete_range(Due.key().range().after(format::KEYS[1]));
        tx.delete_range(ChangeStreams.key().range().before(&changes::keys::secret()));
        tx.delete_range(ChangeStreams.key().range().after(&changes::keys::secret()));
        tx.delete(clock_lead_key());
        tx.delete(faults::key());
        tx.get(&stored_file())
    })?;
    Ok(ensure(env, file.as_deref().unwrap_or(b"{}")))
}
