//! Sends a request to the part that serves it.

use http::Method;
use tailrace_front::{Protocol, Refusal};

use super::{admin, chance, console, sweep};
use crate::api::aws::door;
use crate::api::http::exchange::{Body, Request, Response};
use crate::api::http::{admission, cors};
use crate::api::s2::Begun;
use crate::api::{dynamodb, lambda, s2};
use crate::base::{Env, limits};

pub fn route(env: &Env, request: &Request, body: &mut dyn Body) -> Begun {
    let (path, protocol) = (request.path.as_str(), request.protocol());
    if let Some(response) = cors::preflight(env.settings, request) {
        return response.into();
    }
    if let Err(reason) = admission::admit(env.settings, request) {
        return refuse(Refusal::NotAdmitted(reason), protocol).into();
    }
    // This comes before the answer, since a platform need not let work go on after it.
    if env.settings.sweep_on_request {
        sweep_ahead(env, request, protocol);
    }
    match protocol {
        Protocol::S2 => s2::begin(env, request, body),
        Protocol::Own if s2::claims(path) => s2::begin(env, request, body),
        Protocol::Aws => dynamodb::handle(env, request, body).into(),
        Protocol::Lambda => lambda::handle(env, request, body).into(),
        Protocol::Own if path == "/" || path == "/console" || path.starts_with("/console/") => {
            console::handle(env.settings, request).into()
        }
        Protocol::Own => admin::handle(env, request, body).into(),
    }
}

/// Calls on records are the many, and need nothing of the sweep but that it keeps up with what they add.
fn sweep_ahead(env: &Env, request: &Request, protocol: Protocol) {
    let rest = request.path.strip_prefix("/v1/streams/").and_then(|path| Some(path.split_once('/')?.1));
    let sweeps = match (protocol, rest, &request.method) {
        (Protocol::Own, ..) | (Protocol::S2, Some("records" | "records/tail"), &Method::GET) => false,
        (Protocol::S2, Some("records"), _) => chance::one_in(limits::SWEEP_APPENDS),
        _ => true,
    };
    if sweeps {
        sweep::in_passing(env);
    }
}

pub fn refuse(refusal: Refusal, protocol: Protocol) -> Response<'static> {
    let response = refusal.response(protocol).into();
    if protocol.is_signed() { door::stamp(response) } else { response }
}
