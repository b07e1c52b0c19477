//! The S2 API. `routes` lists its operations; each parses its `Call`, decides, commits and answers.

mod access;
mod call;
pub mod control;
mod counters;
mod data;
#[cfg(test)]
mod openapi;
mod routes;
pub mod wire;

use super::http::exchange::{Body, Request, Response};
use crate::base::Env;

pub(crate) fn handle<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    answer(env, request, body).unwrap_or_else(|error| error.response())
}

fn answer<'a>(
    env: &'a Env<'a>,
    request: &'a Request,
    body: &mut dyn Body,
) -> wire::error::Result<Response<'a>> {
    let caller = access::Caller::authenticate(env, request)?;
    let (route, segments) = routes::find(request)?;
    caller.require_route(route.op)?;
    counters::request(env, route.op);
    (route.run)(call::Call { env, request, caller, segments }, body)
}
