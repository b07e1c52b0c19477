//! The S2 API. `routes` lists its operations; each parses its `Call`, decides, commits and answers.

mod access;
mod append;
mod apply;
mod basins;
mod call;
pub(crate) mod catalog;
mod cipher;
mod compression;
mod config;
mod counters;
mod deletion;
mod empty;
mod entries;
mod error;
mod feeds;
pub mod frame;
mod json;
mod keys;
mod listing;
mod locations;
mod metrics;
mod names;
#[cfg(test)]
mod openapi;
mod payload;
mod proto;
mod query;
mod read;
mod routes;
mod streams;

pub(crate) use apply::apply;
pub(crate) use deletion::{purge_basin, purge_stream};
pub(crate) use empty::delete_if_empty;

use crate::Env;
use crate::exchange::{Body, Request, Response};

pub(crate) fn handle<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    answer(env, request, body).unwrap_or_else(|error| error.response())
}

fn answer<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> error::Result<Response<'a>> {
    let caller = access::Caller::authenticate(env, request)?;
    let (route, segments) = routes::find(request)?;
    caller.require_route(route.op)?;
    counters::request(env, route.op);
    (route.run)(call::Call { env, request, caller, segments }, body)
}

/// A streamed response that proxies must pass on as it comes.
fn session<'a>(
    content_type: &'static str,
    run: impl FnOnce(&mut dyn Body, &mut dyn crate::exchange::Sink) + 'a,
) -> Response<'a> {
    Response::streamed(content_type, run)
        .with_static("cache-control", "no-cache, no-transform")
        .with_static("x-accel-buffering", "no")
}
