//! The table of routes, from which requests are dispatched and the OpenAPI document is made.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::access::Op;
use super::call::{Call, Segments};
use super::control::{basins, locations, metrics, overview, streams, tokens};
use super::data::{self, Begun, read};
use super::wire::error::{Code, Result};
use crate::api::http::exchange::{Body, Request, Response};

type Answer = for<'a> fn(Call<'a>, &mut dyn Body) -> Result<Response<'a>>;
type Begin = fn(Call, &mut dyn Body) -> Result<Begun>;

pub enum Run {
    Answer(Answer),
    /// For a route that may wait, or share a commit.
    Begin(Begin),
}

pub struct Route {
    pub method: &'static str,
    /// Under `/v1`.
    pub path: &'static str,
    /// What the caller must be allowed, and what the request is counted as.
    pub op: Op,
    pub run: Run,
}

const fn route(method: &'static str, path: &'static str, op: Op, answer: Answer) -> Route {
    Route { method, path, op, run: Run::Answer(answer) }
}

const fn records(method: &'static str, op: Op, begin: Begin) -> Route {
    Route { method, path: "/streams/{stream}/records", op, run: Run::Begin(begin) }
}

pub const ROUTES: [Route; 24] = [
    records("POST", Op::Append, data::begin_append),
    records("GET", Op::Read, data::begin_read),
    route("GET", "/streams/{stream}/records/tail", Op::CheckTail, read::check_tail),
    route("GET", "/streams", Op::ListStreams, streams::list),
    route("POST", "/streams", Op::CreateStream, streams::create),
    route("PUT", "/streams/{stream}", Op::CreateStream, streams::ensure),
    route("GET", "/streams/{stream}", Op::GetStreamConfig, streams::get_config),
    route("PATCH", "/streams/{stream}", Op::ReconfigureStream, streams::reconfigure),
    route("DELETE", "/streams/{stream}", Op::DeleteStream, streams::delete),
    route("GET", "/basins", Op::ListBasins, basins::list),
    route("POST", "/basins", Op::CreateBasin, basins::create),
    route("PUT", "/basins/{basin}", Op::CreateBasin, basins::ensure),
    route("GET", "/basins/{basin}", Op::GetBasinConfig, basins::get_config),
    route("PATCH", "/basins/{basin}", Op::ReconfigureBasin, basins::reconfigure),
    route("DELETE", "/basins/{basin}", Op::DeleteBasin, basins::delete),
    route("GET", "/access-tokens", Op::ListAccessTokens, tokens::list),
    route("POST", "/access-tokens", Op::IssueAccessToken, tokens::issue),
    route("DELETE", "/access-tokens/{id}", Op::RevokeAccessToken, tokens::revoke),
    route("GET", "/metrics", Op::AccountMetrics, metrics::account),
    route("GET", "/metrics/{basin}", Op::BasinMetrics, metrics::basin),
    route("GET", "/metrics/{basin}/{stream}", Op::StreamMetrics, metrics::stream),
    route("GET", "/locations", Op::ListLocations, locations::list),
    route("GET", "/locations/default", Op::GetDefaultLocation, locations::get_default),
    route("PUT", "/locations/default", Op::SetDefaultLocation, locations::set_default),
];

/// Tailrace's own, and so not under `/v1`, but it takes S2's tokens.
pub const OVERVIEW: Route =
    route("GET", "/_tailrace/streams", Op::ListStreams, |call, _| overview::list(call));

/// From a path to its pattern in `ROUTES`.
static PATTERNS: LazyLock<matchit::Router<&str>> = LazyLock::new(|| {
    let mut router = matchit::Router::new();
    for path in BTreeSet::from_iter(ROUTES.iter().map(|route| route.path)) {
        router.insert(path, path).expect("no two patterns overlap");
    }
    router
});

pub fn find(request: &Request) -> Result<(&'static Route, Segments<'_>)> {
    let (method, path) = (request.method.as_str(), request.path.strip_prefix("/v1").unwrap_or_default());
    let refuse = |code: Code| code.with(format!("no route for {method} {}", request.path));
    if request.path == OVERVIEW.path {
        let route = (method == OVERVIEW.method).then_some(&OVERVIEW);
        return Ok((route.ok_or_else(|| refuse(Code::MethodNotAllowed))?, Segments::default()));
    }
    let found = PATTERNS.at(path).ok().filter(|found| found.params.iter().all(|(_, name)| !name.is_empty()));
    let unknown = || match path.strip_prefix("/streams/") {
        Some(rest) if rest.contains('/') => Code::NoRoute
            .with(format!("no route for {method} {}; in a stream's name, write / as %2F", request.path)),
        _ => refuse(Code::NoRoute),
    };
    let matchit::Match { value: pattern, params } = found.ok_or_else(unknown)?;
    let route = ROUTES.iter().find(|route| route.path == *pattern && route.method == method);
    let segments = Segments {
        basin: params.get("basin"),
        stream: params.get("stream").unwrap_or_default(),
        id: params.get("id").unwrap_or_default(),
    };
    Ok((route.ok_or_else(|| refuse(Code::MethodNotAllowed))?, segments))
}

#[cfg(test)]
mod tests {
    use tailrace_front::operation::Operation;

    #[test]
    fn our_host_names_each_route_as_its_operation_is_named() {
        for route in &super::ROUTES {
            let (method, path) = (route.method.parse().unwrap(), format!("/v1{}", route.path));
            assert_eq!(Operation::of(&method, &path, &Default::default()).name, route.op.name(), "{path}");
        }
    }
}
