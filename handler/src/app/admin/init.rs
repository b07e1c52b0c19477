//! The init file: applying one, and in test mode going back to it.

use serde_json::json;

use super::answer::{Answer, read};
use crate::api::aws::{self, Class, faults};
use crate::api::dynamodb::tables::seed;
use crate::api::http::exchange::{Body, Request, Response};
use crate::api::s2::control::apply;
use crate::api::s2::wire::error::{Code, Error};
use crate::api::s2::wire::json;
use crate::base::keyspace::{Key, Space};
use crate::base::store::StoreError;
use crate::base::{Env, clock_lead_key, format};
use crate::catalog::changes;
use crate::log;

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

/// Both halves of the file are checked before either changes anything.
fn ensure(env: &Env, file: &[u8]) -> Response<'static> {
    let answer = apply::check(env, file).and_then(|plan| {
        let seed = seed::check(env, plan.text, &plan.tables).map_err(in_our_shape)?;
        let [created, updated, unchanged] = plan.ensure(env)?;
        let tables = seed.apply(env).map_err(in_our_shape)?;
        json::ok(&json!({
            "created": created + tables.created,
            "updated": updated + tables.updated,
            "unchanged": unchanged + tables.unchanged,
        }))
    });
    answer.unwrap_or_else(|error| error.response())
}

fn in_our_shape(error: aws::Error) -> Error {
    match error.class() {
        Class::Throttling => StoreError::Busy(error.message().into()).into(),
        Class::InternalServerError => StoreError::Failed(error.message().into()).into(),
        _ => Code::Invalid.with(error.message()),
    }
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
        log::archive::restart(tx);
        tx.delete(clock_lead_key());
        tx.delete(faults::key());
        tx.get(&stored_file())
    })?;
    Ok(ensure(env, file.as_deref().unwrap_or(b"{}")))
}
