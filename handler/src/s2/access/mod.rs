//! Who is calling, and what they may do.

mod op;
mod scope;
pub mod tokens;

pub use op::Op;
pub use scope::Resources;

use self::op::Ops;
use self::scope::EVERYTHING;
use self::tokens::Token;
use super::error::{Code, Error, Result};
use super::keys;
use super::names::{BasinName, StreamName};
use crate::exchange::Request;
use crate::{Env, access};

pub struct Caller {
    /// `None` for the root token, and on a server that has none.
    token: Option<Box<Token>>,
    ops: Ops,
}

impl Caller {
    /// A token is found by the digest of its secret, so the time that takes says nothing of any secret.
    pub fn authenticate(env: &Env, request: &Request) -> Result<Self> {
        if access::is_root(env.settings, request) {
            return Ok(Self { token: None, ops: Ops::ALL });
        }
        let secret = access::bearer_token(request)
            .ok_or_else(|| Code::Authn.with("send an access token, as `Authorization: Bearer <token>`"))?;
        let token = find_valid(env, &tokens::digest(secret))?;
        Ok(Self { ops: token.scope.ops(), token: Some(Box::new(token)) })
    }

    /// For a request that has waited, since its token may have expired or been revoked.
    pub fn check_still_valid(&self, env: &Env) -> Result<()> {
        self.token.as_ref().map_or(Ok(()), |token| find_valid(env, &token.digest).map(drop))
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

    fn access_tokens(&self) -> &Resources {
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
    valid(env.store.get_json(&keys::secret(digest))?, || env.now_ms())
}

fn valid(token: Option<Token>, now_ms: impl FnOnce() -> u64) -> Result<Token> {
    token
        .filter(|token| token.expires_at.is_none_or(|at| at > super::json::time(now_ms())))
        .ok_or_else(|| Code::Authn.with("the access token is unknown, has expired or was revoked"))
}

fn denied(what: &str) -> Error {
    Code::PermissionDenied.with(format!("the access token does not permit {what}"))
}
