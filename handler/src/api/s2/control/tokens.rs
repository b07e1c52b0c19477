//! Issuing, listing and revoking access tokens.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::listing::Page;
use super::token_expiry;
use crate::api::http::exchange::{Body, Response};
use crate::api::http::naming::ROOT_ID;
use crate::api::s2::access::{Caller, Resources, Scope, Token, denied, digest, members};
use crate::api::s2::call::Call;
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::{cipher, json};
use crate::base::store::{Intact, StoreError, Tx, parse_json};
use crate::catalog::streams::keys;
use crate::catalog::streams::names::{self, TokenId};

/// Makes a leaked secret easy to recognise, and keeps it from starting with a hyphen.
const SECRET_PREFIX: &str = "tr_";

pub fn list<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let page = Page::parse(&call.query(), names::TOKEN_ID, call.caller.access_tokens(), "")?;
    let mut found = page.scan(call.env, keys::tokens(), parse_json::<Token>)?;
    let root = Token {
        id: None,
        digest: String::new(),
        expires_at: None,
        auto_prefix_streams: false,
        scope: Scope::root(),
    };
    page.insert(&mut found, ROOT_ID, root);
    let has_more = page.cut(&mut found);
    let infos = found.iter().map(|(id, Token { expires_at, auto_prefix_streams, scope, .. })| {
        json!({ "id": id, "expires_at": expires_at, "auto_prefix_streams": auto_prefix_streams, "scope": scope })
    });
    json::ok(&json!({ "access_tokens": infos.collect::<Vec<_>>(), "has_more": has_more }))
}

pub fn issue<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Deserialize)]
    #[serde(expecting = "a request to issue an access token")]
    struct Input {
        id: TokenId,
        scope: Scope,
        expires_at: Option<Timestamp>,
        auto_prefix_streams: Option<bool>,
    }

    // Such a token would restrict nobody now, and would let its holder in once the server is locked.
    if call.env.settings.root_token.is_none() {
        return Err(Code::NotImplemented.with("access tokens can only be issued once `root_token` is set"));
    }
    let text = call.json_text(body)?;
    members::check(&text).map_err(|reason| Code::BadJson.with(reason))?;
    let Input { id, scope, expires_at, auto_prefix_streams } = json::object(&text)?;
    let scope = scope.checked().map_err(|reason| Code::BadJson.with(reason))?;
    let auto_prefix_streams = auto_prefix_streams.unwrap_or(false);
    require_id(&call.caller, &id)?;
    check_scope(&call.caller, &scope, auto_prefix_streams)?;
    let expires_at = expiry(&call.caller, expires_at, json::time(call.env.now_ms()))?;

    let secret = [SECRET_PREFIX, &URL_SAFE_NO_PAD.encode(cipher::random::<32>()?)].concat();
    let token =
        Token { id: Some(id.to_string()), digest: digest(&secret), expires_at, auto_prefix_streams, scope };
    call.env.transact(|tx| {
        // The issuer may have been revoked while it held its request body back.
        call.caller.require_valid(tx)?;
        if *id == *ROOT_ID || tx.get(&keys::token(&id))?.is_some() {
            return Err(Code::AlreadyExists.with(format!("access token `{id}` already exists")));
        }
        Ok(token_expiry::store(tx, &id, &token)?)
    })?;
    Ok(json::response(StatusCode::CREATED, &json!({ "access_token": secret }))?
        .with_static("cache-control", "no-store"))
}

pub fn revoke<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let id = call.token_id()?;
    require_id(&call.caller, &id)?;
    if *id == *ROOT_ID {
        return Err(Code::PermissionDenied.with("the root token is changed by the setting `root_token`"));
    }
    call.env.transact(|tx| {
        let Some(token) = tx.get_json::<Token>(&keys::token(&id)).intact()? else {
            tx.delete(keys::token(&id));
            return Ok(revoke_unlisted(tx)?);
        };
        let token =
            token.ok_or_else(|| Code::AccessTokenNotFound.with(format!("access token `{id}` not found")))?;
        token_expiry::remove(tx, &id, &token);
        Ok::<_, Error>(())
    })?;
    Ok(Response::empty(StatusCode::NO_CONTENT))
}

/// Revokes each secret that no readable token has, since a damaged one cannot say which is its own.
fn revoke_unlisted(tx: &mut Tx) -> Result<(), StoreError> {
    // The secrets come first, so that a token that is issued meanwhile keeps its own.
    let secrets = tx.env().list(keys::secret("").range(), u32::MAX)?;
    let tokens = tx.env().list(keys::tokens().range(), u32::MAX)?;
    let tokens = tokens.iter().filter_map(|token| parse_json::<Token>(&token.value).ok());
    let listed: BTreeSet<Vec<u8>> = tokens.map(|token| keys::secret(&token.digest).into()).collect();
    secrets
        .into_iter()
        .filter(|secret| !listed.contains(&secret.key))
        .for_each(|secret| tx.delete(secret.key));
    Ok(())
}

fn require_id(caller: &Caller, id: &str) -> Result<()> {
    if caller.access_tokens().contains(id) { Ok(()) } else { Err(denied(&format!("access token `{id}`"))) }
}

fn check_scope(issuer: &Caller, scope: &Scope, auto_prefix_streams: bool) -> Result<()> {
    if scope.ops().is_empty() {
        return Err(Code::Invalid.with("Access token permissions cannot be empty"));
    }
    if auto_prefix_streams && !matches!(scope.streams(), Resources::Prefix(_)) {
        return Err(Code::Invalid.with("Auto prefixing is only allowed for streams with prefix matching"));
    }
    let parts = [
        ("operations", issuer.may_grant(scope)),
        ("basins", issuer.basins().covers(scope.basins())),
        ("streams", issuer.streams().covers(scope.streams())),
        ("access tokens", issuer.access_tokens().covers(scope.access_tokens())),
    ];
    match parts.iter().find(|(_, is_covered)| !is_covered) {
        Some((part, _)) => Err(denied(&format!("granting {part} beyond its own"))),
        None => Ok(()),
    }
}

/// A token never outlives its issuer's expiry.
fn expiry(issuer: &Caller, requested: Option<Timestamp>, now: Timestamp) -> Result<Option<Timestamp>> {
    let latest = issuer.expires_at();
    match requested {
        Some(at) if at <= now => Err(Code::Invalid.with("`expires_at` must be in the future")),
        Some(at) if latest.is_some_and(|latest| at > latest) => {
            Err(Code::Invalid.with("`expires_at` must not be later than that of the issuing token"))
        }
        _ => Ok(requested.or(latest)),
    }
}
