//! Who is calling, and what they may do.

pub mod members;
mod op;
mod scope;
mod token;

pub use op::Op;
pub use scope::{Resources, Scope};
use serde::{Deserialize, Serialize};
pub use token::{Token, digest};

use self::op::Ops;
use self::scope::EVERYTHING;
use super::wire::error::{Code, Error, Result};
use crate::api::http::exchange::Request;
use crate::api::http::{bearer, naming};
use crate::base::Env;
use crate::base::store::Tx;
use crate::catalog::streams::keys;
use crate::catalog::streams::names::{BasinName, StreamName};

pub struct Caller {
    /// `None` for the root token, and on a server that has none.
    token: Option<Box<Token>>,
    ops: Ops,
}

/// What a waiting request keeps of its caller: the digest of its token, unless it is root.
#[derive(Serialize, Deserialize)]
pub struct Credential(Option<String>);

impl Credential {
    /// Fails once the token has expired or been revoked.
    pub fn caller(&self, env: &Env) -> Result<Caller> {
        Ok(Caller::with(self.0.as_ref().map(|digest| find_valid(env, digest)).transpose()?))
    }
}

impl Caller {
    fn with(token: Option<Token>) -> Self {
        Self { ops: token.as_ref().map_or(Ops::ALL, |token| token.scope.ops()), token: token.map(Box::new) }
    }

    pub fn credential(&self) -> Credential {
        Credential(self.token.as_ref().map(|token| token.digest.clone()))
    }

    /// A token is found by the digest of its secret, so the time that takes says nothing of any secret.
    pub fn authenticate(env: &Env, request: &Request, in_query: Option<&str>) -> Result<Self> {
        if bearer::is_root(env.settings, request) {
            naming::token(env, naming::ROOT_ID);
            return Ok(Self::with(None));
        }
        let secret = match (bearer::token_of(request), in_query) {
            (None, Some(secret)) if bearer::is_root_token(env.settings, secret) => {
                let message =
                    "the root token is never accepted in a query; issue an access token for this read";
                return Err(Code::Authn.with(message));
            }
            (Some(secret), _) | (None, Some(secret)) => secret,
            (None, None) => {
                let message = "send an access token, as `Authorization: Bearer <token>`; only a read of records \
                               may have it in the query, as `access_token`";
                return Err(Code::Authn.with(message));
            }
        };
        let token = find_valid(env, &digest(secret))?;
        token.id.iter().for_each(|id| naming::token(env, id));
        Ok(Self::with(Some(token)))
    }

    /// For a request that has waited, since its token may have expired or been revoked.
    pub fn check_still_valid(&self, env: &Env) -> Result<()> {
        self.token.as_ref().map_or(Ok(()), |token| find_valid(env, &token.digest).map(drop))
    }

    /// As `check_still_valid`, for a transaction that must not commit after the token is revoked.
    pub fn require_valid(&self, tx: &mut Tx) -> Result<()> {
        let Some(token) = &self.token else { return Ok(()) };
        valid(tx.get_json(&keys::secret(&token.digest))?, || tx.now_ms()).map(drop)
    }

    pub fn expires_at(&self) -> Option<jiff::Timestamp> {
        self.token.as_ref()?.expires_at
    }

    /// Whether the caller has every operation in `scope`.
    pub fn may_grant(&self, scope: &Scope) -> bool {
        self.ops.covers(scope.ops())
    }

    pub fn require(&self, op: Op) -> Result<()> {
        if self.ops.contains(op) { Ok(()) } else { Err(denied(&format!("the operation `{}`", op.name()))) }
    }

    /// As `require`, but the route of appends also serves those who may only trim or fence.
    pub fn require_route(&self, op: Op) -> Result<()> {
        let may_command = self.ops.contains(Op::Trim) || self.ops.contains(Op::Fence);
        if op == Op::Append && may_command { Ok(()) } else { self.require(op) }
    }

    pub fn basins(&self) -> &Resources {
        self.token.as_ref().map_or(&EVERYTHING, |token| token.scope.basins())
    }

    pub fn streams(&self) -> &Resources {
        self.token.as_ref().map_or(&EVERYTHING, |token| token.scope.streams())
    }

    pub fn access_tokens(&self) -> &Resources {
        self.token.as_ref().map_or(&EVERYTHING, |token| token.scope.access_tokens())
    }

    /// What goes in front of every stream name that this caller gives.
    pub fn auto_prefix(&self) -> &str {
        match (&self.token, self.streams()) {
            (Some(token), Resources::Prefix(prefix)) if token.auto_prefix_streams => prefix,
            _ => "",
        }
    }

    /// Passes a basin that is in scope.
    pub fn basin(&self, name: BasinName) -> Result<BasinName> {
        if self.basins().contains(&name) { Ok(name) } else { Err(denied(&format!("basin `{name}`"))) }
    }

    /// The full name of a stream that is in scope. If the prefix makes it too long, the error has `code`.
    pub fn stream(&self, name: StreamName, code: Code) -> Result<StreamName> {
        match self.auto_prefix() {
            "" if self.streams().contains(&name) => Ok(name),
            "" => Err(denied(&format!("stream `{name}`"))),
            prefix => StreamName::try_from([prefix, &name].concat())
                .map_err(|reason| code.with(format!("with the access token's prefix, the {reason}"))),
        }
    }
}

fn find_valid(env: &Env, digest: &str) -> Result<Token> {
    valid(env.get_json(&keys::secret(digest))?, || env.now_ms())
}

fn valid(token: Option<Token>, now_ms: impl FnOnce() -> u64) -> Result<Token> {
    token
        .filter(|token| token.expires_at.is_none_or(|at| at > super::wire::json::time(now_ms())))
        .ok_or_else(|| Code::Authn.with("the access token is unknown, has expired or was revoked"))
}

pub fn denied(what: &str) -> Error {
    Code::PermissionDenied.with(format!("the access token does not permit {what}"))
}
