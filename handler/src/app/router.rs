//! Sends a request to the part that serves it.

use http::Method;
use tailrace_front::{Protocol, Refusal};

use super::{admin, console, sweep};
use crate::api::http::exchange::{Body, ClientGone, Content, Request, Response, Sink};
use crate::api::http::{admission, cors};
use crate::api::{dynamodb, s2};
use crate::base::Env;

/// Answers one request. The caller sends the response, runs its session if it has one, and drops `env`.
pub fn handle<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    let response = cors::preflight(env.settings, request).unwrap_or_else(|| route(env, request, body));
    cors::share(env.settings, request, response)
}

fn route<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    let (path, protocol) = (request.path.as_str(), request.protocol());
    if let Err(reason) = admission::admit(env.settings, request) {
        return refuse(Refusal::NotAdmitted(reason), protocol);
    }
    // This comes before the answer, since a platform need not let work go on after it.
    if protocol != Protocol::Own {
        sweep::in_passing(env);
    }
    match protocol {
        Protocol::S2 if request.method == Method::POST => {
            sweeping_as_it_goes(env, s2::handle(env, request, body))
        }
        Protocol::S2 => s2::handle(env, request, body),
        Protocol::Aws => dynamodb::handle(env, request, body),
        Protocol::Own if path == "/" || path == "/console" || path.starts_with("/console/") => {
            console::handle(env.settings, request)
        }
        Protocol::Own => admin::handle(env, request, body),
    }
}

pub fn refuse(refusal: Refusal, protocol: Protocol) -> Response<'static> {
    let response = refusal.response(protocol).into();
    if protocol == Protocol::Aws { dynamodb::stamp(response) } else { response }
}

/// One append session may be all that a server sees for days, and must free space as it fills it.
fn sweeping_as_it_goes<'a>(env: &'a Env<'a>, response: Response<'a>) -> Response<'a> {
    struct Sweeping<'a>(&'a Env<'a>, &'a mut dyn Sink);

    impl Sink for Sweeping<'_> {
        fn send(&mut self, data: &[u8]) -> Result<(), ClientGone> {
            self.1.send(data).map(|()| sweep::in_passing(self.0))
        }
    }

    let content = match response.content {
        Content::Streamed(session) => {
            Content::Streamed(Box::new(move |body, sink| session(body, &mut Sweeping(env, sink))))
        }
        whole @ Content::Whole(_) => whole,
    };
    Response { content, ..response }
}
