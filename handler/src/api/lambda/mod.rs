//! Lambda's event source mappings: the API that manages them, and the delivery of changes to functions.

mod control;
pub mod delivery;
pub mod metrics;
mod pattern;
mod stored;

use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tailrace_front::Protocol;

use self::control::{Call, mappings, tags};
use super::aws::{Class, Error, door, faults, scope};
use super::http::exchange::{Body, Request, Response, read_body};
use crate::base::caller::Access;
use crate::base::{Env, limits};

const MAPPINGS: &str = "/2015-03-31/event-source-mappings";
const TAGS: &str = "/2017-03-31/tags";

struct Operation {
    name: &'static str,
    method: Method,
    path: &'static str,
    /// The path goes on with a mapping's UUID or ARN.
    has_subject: bool,
    status: StatusCode,
    handler: fn(&Call) -> Result<Value, Error>,
}

#[rustfmt::skip]
static OPERATIONS: [Operation; 8] = {
    const fn operation(
        name: &'static str,
        method: Method,
        (path, has_subject): (&'static str, bool),
        status: StatusCode,
        handler: fn(&Call) -> Result<Value, Error>,
    ) -> Operation {
        Operation { name, method, path, has_subject, status, handler }
    }
    [
        operation("CreateEventSourceMapping", Method::POST, (MAPPINGS, false), StatusCode::ACCEPTED, mappings::create),
        operation("ListEventSourceMappings", Method::GET, (MAPPINGS, false), StatusCode::OK, mappings::list),
        operation("GetEventSourceMapping", Method::GET, (MAPPINGS, true), StatusCode::OK, mappings::get),
        operation("UpdateEventSourceMapping", Method::PUT, (MAPPINGS, true), StatusCode::ACCEPTED, mappings::update),
        operation("DeleteEventSourceMapping", Method::DELETE, (MAPPINGS, true), StatusCode::ACCEPTED, mappings::delete),
        operation("ListTags", Method::GET, (TAGS, true), StatusCode::OK, tags::list),
        operation("TagResource", Method::POST, (TAGS, true), StatusCode::NO_CONTENT, tags::add),
        operation("UntagResource", Method::DELETE, (TAGS, true), StatusCode::NO_CONTENT, tags::remove),
    ]
};

pub fn is_served(operation: &str) -> bool {
    OPERATIONS.iter().any(|served| served.name == operation)
}

pub fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    let response = answer(env, request, body);
    door::stamp(response.unwrap_or_else(|error| error.class().lambda_response(error.message()).into()))
}

fn answer(env: &Env, request: &Request, body: &mut dyn Body) -> Result<Response<'static>, Error> {
    let body = match request.method {
        Method::GET => Vec::new(),
        _ => read_body(env, body, limits::MAPPING_BODY_BYTES)?,
    };
    let caller = door::identify(env, request, &body, "lambda")?;
    let (operation, subject) = route(request).ok_or_else(|| {
        let message = format!(
            "Tailrace does not support {} {:.200}. Of Lambda it serves only event source mappings.",
            request.method, request.path
        );
        Error::new(Class::UnknownOperation, message)
    })?;
    door::count(env, "lambda", operation.name);
    let subject = percent_decode_str(subject).decode_utf8_lossy();
    let call = Call { env, subject: &subject, query: &request.query, body: &body };
    let answer = env.serving(caller, || {
        faults::strike(env, operation.name, Class::Throttling, || call.named_tables())?;
        if operation.method != Method::GET {
            scope::require_access(env, Access::Admin)?;
        }
        (operation.handler)(&call)
    })?;
    Ok(match operation.status {
        StatusCode::NO_CONTENT => Response::empty(operation.status),
        status => Response::whole(status, Protocol::Lambda.content_type(), answer.to_string()),
    })
}

/// Older SDKs end the path of the collection with a slash.
fn route(request: &Request) -> Option<(&'static Operation, &str)> {
    OPERATIONS.iter().filter(|operation| operation.method == request.method).find_map(|operation| {
        let rest = request.path.strip_prefix(operation.path)?;
        let subject = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        (subject.is_empty() != operation.has_subject).then_some((operation, subject))
    })
}
