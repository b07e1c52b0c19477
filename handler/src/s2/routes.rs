//! The table of routes, from which requests are dispatched and the OpenAPI document is made.

use super::access::{Op, tokens};
use super::call::Call;
use super::error::{Code, Result};
use super::{append, basins, locations, metrics, read, streams};
use crate::exchange::{Body, Request, Response};

type Run = for<'a> fn(Call<'a>, &mut dyn Body) -> Result<Response<'a>>;

pub struct Route {
    pub method: &'static str,
    /// Under `/v1`.
    pub path: &'static str,
    /// What the caller must be allowed, and what the request is counted as.
    pub op: Op,
    pub run: Run,
}

/// The segments of a path that stand for names, still percent-encoded.
#[derive(Clone, Copy, Default)]
pub struct Segments<'a> {
    pub basin: Option<&'a str>,
    pub stream: &'a str,
    pub id: &'a str,
}

const fn route(method: &'static str, path: &'static str, op: Op, run: Run) -> Route {
    Route { method, path, op, run }
}

/// The busiest come first.
pub const ROUTES: [Route; 24] = [
    route("POST", "/streams/{stream}/records", Op::Append, append::append),
    route("GET", "/streams/{stream}/records", Op::Read, read::read),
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

pub fn find(request: &Request) -> Result<(&'static Route, Segments<'_>)> {
    let (method, path) = (request.method.as_str(), request.path.strip_prefix("/v1").unwrap_or_default());
    let mut candidates = ROUTES.iter().filter(|route| route.method == method);
    candidates.find_map(|route| Some((route, route.matches(path)?))).ok_or_else(|| {
        let is_known = ROUTES.iter().any(|route| route.matches(path).is_some());
        let code = if is_known { Code::MethodNotAllowed } else { Code::NoRoute };
        code.with(format!("no route for {method} {}", request.path))
    })
}

impl Route {
    fn matches<'a>(&self, path: &'a str) -> Option<Segments<'a>> {
        let (mut segments, mut parts) = (Segments::default(), path.split('/'));
        for pattern in self.path.split('/') {
            match (pattern, parts.next()?) {
                ("", "") => {}
                (_, "") => return None,
                ("{basin}", part) => segments.basin = Some(part),
                ("{stream}", part) => segments.stream = part,
                ("{id}", part) => segments.id = part,
                (pattern, part) if pattern == part => {}
                _ => return None,
            }
        }
        parts.next().is_none().then_some(segments)
    }
}
