//! The front door of the DynamoDB and DynamoDB Streams APIs, which share one endpoint.

mod named_tables;
pub mod operations;
mod streams;
pub mod tables;

use http::StatusCode;
use serde::de::IgnoredAny;
use tailrace_front::Protocol;

use self::operations::Operation;
use super::aws::faults::{self, Course};
use super::aws::{Class, Error, door, encoding, sts};
use super::http::exchange::{Body, Request, Response, read_body};
use crate::base::caller::Caller;
use crate::base::{Env, limits};

pub(crate) fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    let response = match read_body(env, body, limits::DYNAMODB_BODY_BYTES) {
        Ok(body) => sts::handle(env, request, &body).unwrap_or_else(|| respond(answer(env, request, &body))),
        Err(error) => respond(Err(error.into())),
    };
    door::stamp(encoding::encode(request, response))
}

fn answer(env: &Env, request: &Request, body: &[u8]) -> Result<Vec<u8>, Error> {
    // A body that is not JSON outranks these refusals. An admitted request finds that out as it is parsed.
    let (operation, caller) = admit(env, request, body).map_err(|refusal| {
        let may_be_json = body.is_empty()
            || encoding::is_encoded(request)
            || serde_json::from_slice::<IgnoredAny>(body).is_ok();
        if may_be_json { refusal } else { Error::new(Class::Serialization, "") }
    })?;
    door::count(env, "dynamodb", operation.name);
    let body = encoding::decode(request, body, limits::DYNAMODB_BODY_BYTES)?;
    env.serving(caller, || {
        match faults::strike(env, operation.name, operation.throttled_as(), || named_tables::of(&body))? {
            Course::AsUsual => operation.call(env, &body),
            Course::WithAnEmptyPage => streams::get_records::call_for_nothing(env, &body),
        }
    })
}

fn admit(env: &Env, request: &Request, body: &[u8]) -> Result<(&'static Operation, Caller), Error> {
    let operation = request.header("x-amz-target").and_then(Operation::of_target);
    let operation = operation.ok_or_else(|| Error::new(Class::UnknownOperation, ""))?;
    Ok((operation, door::identify(env, request, body, "dynamodb")?))
}

fn respond(outcome: Result<Vec<u8>, Error>) -> Response<'static> {
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => (error.class().status(), error.into_body()),
    };
    Response::whole(status, Protocol::Aws.content_type(), body)
}
