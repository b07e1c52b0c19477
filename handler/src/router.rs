//! Sends a request to the part that serves it.

use http::{Method, StatusCode};

use crate::exchange::{Body, Request, Response};
use crate::{Env, access, admin, console, cors, dynamodb, s2, sweep};

/// Answers one request. The caller sends the response, runs its session if it has one, and drops `env`.
pub fn handle<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    let response = cors::preflight(env.settings, request).unwrap_or_else(|| route(env, request, body));
    cors::share(env.settings, request, response)
}

fn route<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    let path = request.path.as_str();
    let is_dynamodb = path == "/" && request.method == Method::POST;
    let is_s2 = path == "/v1" || path.starts_with("/v1/");
    match access::admit(env.settings, request) {
        Err(refusal) if is_dynamodb => return dynamodb::refuse(&refusal),
        Err(refusal) => return Response::problem(StatusCode::FORBIDDEN, "permission_denied", &refusal),
        Ok(()) => {}
    }
    // This comes before the answer, since a platform need not let work go on after it.
    if is_s2 || is_dynamodb {
        sweep::in_passing(env);
    }
    if is_s2 {
        s2::handle(env, request, body)
    } else if is_dynamodb {
        dynamodb::handle(env, request, body)
    } else if path == "/" || path == "/console" || path.starts_with("/console/") {
        console::handle(env.settings, request)
    } else {
        admin::handle(env, request, body)
    }
}
