//! Issuing, listing and revoking access keys for the AWS APIs.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, Problem, ok, read_json};
use crate::api::aws::access_key::{self, ACCESS_KEY_ID_CHARS, AccessKey};
use crate::api::aws::is_name_prefix;
use crate::api::http::exchange::{Body, Response};
use crate::base::caller::{Access, Grant, Tables};
use crate::base::store::parse_json;
use crate::base::{Env, random};
use crate::catalog::streams::names::{TOKEN_ID, TokenId};

/// These make a leaked key easy to recognise, and tell it from one of AWS's.
const ID_PREFIX: &str = "TRAK";
const SECRET_PREFIX: &str = "trk_";
const MAX_LISTED: usize = 1000;

pub fn issue(env: &Env, body: &mut dyn Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `id`, `tables` and `access`")]
    struct Input {
        id: String,
        tables: Tables,
        access: Access,
        expires_at: Option<Timestamp>,
    }

    // Such a key would restrict nobody now, and would let its holder in once the server is locked.
    if env.settings.root_token.is_none() {
        let message = "access keys can only be issued once `root_token` is set";
        return Err(Problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", message.into()));
    }
    let Input { id, tables, access, expires_at } = read_json(env, body)?;
    check_id(&id)?;
    match &tables {
        Tables::Exact(name) if name.len() >= 3 && is_name_prefix(name) => {}
        Tables::Prefix(prefix) if is_name_prefix(prefix) => {}
        _ => {
            return Err(Problem::invalid(
                "`tables` must hold a table's name as `exact`, or its start as `prefix`",
            ));
        }
    }
    let access_key_id = [ID_PREFIX, &random::text::<{ ACCESS_KEY_ID_CHARS - ID_PREFIX.len() }>()?].concat();
    let secret = [SECRET_PREFIX, &URL_SAFE_NO_PAD.encode(random::bytes::<27>()?)].concat();
    let key = AccessKey { id, secret, grant: Grant { access_key_id, tables, access }, expires_at };
    if key.has_expired(env.now_ms()) {
        return Err(Problem::invalid("`expires_at` must be in the future"));
    }
    if !env.transact(|tx| key.create(tx))? {
        let message = format!("access key `{}` already exists", key.id);
        return Err(Problem(StatusCode::CONFLICT, "resource_already_exists", message));
    }
    let mut issued = describe(&key);
    issued["secret_access_key"] = key.secret.into();
    Ok(Response { status: StatusCode::CREATED, ..ok(&issued)? }.with_static("cache-control", "no-store"))
}

pub fn list(env: &Env, query: &str) -> Answer {
    let (mut prefix, mut start_after, mut limit) = (String::new(), String::new(), MAX_LISTED);
    let bad_query = |message: String| Problem(StatusCode::BAD_REQUEST, "bad_query", message);
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "prefix" | "start_after" if value.len() > TOKEN_ID.max_bytes => {
                return Err(bad_query(format!("`{name}` is longer than any id")));
            }
            "prefix" => prefix = value.into(),
            "start_after" => start_after = value.into(),
            "limit" => {
                let number = value.parse().ok().filter(|limit| (1..=MAX_LISTED).contains(limit));
                limit = number.ok_or_else(|| bad_query(format!("`limit` must be from 1 to {MAX_LISTED}")))?;
            }
            _ => return Err(bad_query(format!("`{name:.64}` is not `prefix`, `start_after` or `limit`"))),
        }
    }
    let range = access_key::by_id(&prefix).range().after(&access_key::by_id(&start_after));
    let entries = env.list(range, limit as u32 + 1)?;
    let keys = entries.iter().take(limit).map(|entry| parse_json(&entry.value).map(|key| describe(&key)));
    ok(&json!({ "keys": keys.collect::<Result<Vec<_>, _>>()?, "has_more": entries.len() > limit }))
}

pub fn revoke(env: &Env, encoded_id: &str) -> Answer {
    let id = percent_encoding::percent_decode_str(encoded_id).decode_utf8_lossy();
    check_id(&id)?;
    if !env.transact(|tx| AccessKey::revoke(tx, &id))? {
        return Err(Problem::not_found(format!("there is no access key `{id}`")));
    }
    Ok(Response::empty(StatusCode::NO_CONTENT))
}

fn check_id(id: &str) -> Result<(), Problem> {
    TokenId::try_from(id.to_owned()).map(drop).map_err(|why| Problem::invalid(why.replace("token", "key")))
}

fn describe(
    AccessKey { id, grant: Grant { access_key_id, tables, access }, expires_at, .. }: &AccessKey,
) -> Value {
    json!({ "id": id, "access_key_id": access_key_id, "tables": tables, "access": access, "expires_at": expires_at })
}
