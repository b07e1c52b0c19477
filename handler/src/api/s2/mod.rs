//! The S2 API. `routes` lists its operations; each parses its `Call`, decides, commits and answers.

mod access;
mod browser;
mod call;
pub mod control;
mod counters;
mod data;
#[cfg(test)]
mod openapi;
mod routes;
pub mod wire;

pub use data::append::commit_together;
pub use data::{Begun, Waiting};

use self::routes::Run;
use super::http::exchange::{Body, Request};
use crate::base::Env;

/// Whether a request that is not under `/v1` is for `begin` all the same.
pub fn claims(path: &str) -> bool {
    path == routes::OVERVIEW.path
}

pub fn begin(env: &Env, request: &Request, body: &mut dyn Body) -> Begun {
    try_begin(env, request, body).unwrap_or_else(|error| error.response().into())
}

fn try_begin(env: &Env, request: &Request, body: &mut dyn Body) -> wire::error::Result<Begun> {
    let found = routes::find(request);
    let in_query = browser::InQuery::parse(request, found.as_ref().ok().map(|(route, _)| route.op))?;
    let caller = access::Caller::authenticate(env, request, in_query.access_token.as_deref())?;
    let (route, segments) = found?;
    caller.require_route(route.op)?;
    counters::request(env, route.op);
    let call = call::Call { env, request, caller, segments, in_query };
    match route.run {
        Run::Answer(answer) => answer(call, body).map(Begun::from),
        Run::Begin(begin) => begin(call, body),
    }
}
