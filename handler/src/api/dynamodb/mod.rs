//! The front door of the DynamoDB and DynamoDB Streams APIs, which share one endpoint.

pub mod operations;
mod streams;
pub mod tables;

use super::aws::{Class, Error, sigv4};
use http::{HeaderName, HeaderValue, StatusCode};
use serde::de::IgnoredAny;
use tailrace_front::Protocol;

use self::operations::Operation;
use super::http::exchange::{Body, Content, Request, Response, read_body};
use crate::base::usage::{self, Tally};
use crate::base::{Env, limits};

pub(crate) fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    respond(answer(env, request, body))
}

fn answer(env: &Env, request: &Request, body: &mut dyn Body) -> Result<Vec<u8>, Error> {
    let body = read_body(env, body, limits::DYNAMODB_BODY_BYTES)?;
    // A body that is not JSON outranks these refusals. An admitted request finds that out as it is parsed.
    let operation = admit(env, request, &body).map_err(|refusal| {
        let is_json = body.is_empty() || serde_json::from_slice::<IgnoredAny>(&body).is_ok();
        if is_json { refusal } else { Error::new(Class::Serialization, "") }
    })?;

    let mut tally = Tally::default();
    tally.add_total(usage::SERVER, &format!("requests/dynamodb/{}", operation.name), 1);
    env.add_usage(tally);
    operation.call(env, &body)
}

fn admit(env: &Env, request: &Request, body: &[u8]) -> Result<&'static Operation, Error> {
    let operation = request.header("x-amz-target").and_then(Operation::of_target);
    let operation = operation.ok_or_else(|| Error::new(Class::UnknownOperation, ""))?;
    if let Some(secret) = &env.settings.root_token {
        // Clients sign with the real time, however far ahead the test clock is.
        sigv4::verify(request, body, secret, &env.settings.region, env.clock.wall_ms())?;
    }
    Ok(operation)
}

fn respond(outcome: Result<Vec<u8>, Error>) -> Response<'static> {
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => (error.class().status(), error.into_body()),
    };
    stamp(Response::whole(status, Protocol::Aws.content_type(), body))
}

/// Adds the headers that every answer has: its checksum and a request id.
pub(crate) fn stamp(mut response: Response<'static>) -> Response<'static> {
    if let Content::Whole(body) = &response.content {
        response.headers.insert("x-amz-crc32", HeaderValue::from(crc32fast::hash(body)));
    }
    response.headers.extend(request_id().map(|id| (HeaderName::from_static("x-amzn-requestid"), id)));
    response
}

fn request_id() -> Option<HeaderValue> {
    const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHIJKLMNOPQRSTUV";
    let mut random = [0; 52];
    getrandom::fill(&mut random).ok()?;
    HeaderValue::from_bytes(&random.map(|byte| ALPHABET[usize::from(byte % 32)])).ok()
}
