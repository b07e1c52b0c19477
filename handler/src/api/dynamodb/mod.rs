//! The front door of the DynamoDB and DynamoDB Streams APIs, which share one endpoint.

mod streams;
pub mod tables;
mod target;

use super::aws::{Class, Error, sigv4};
use http::{HeaderName, HeaderValue, StatusCode};
use serde::de::IgnoredAny;

use self::target::Target;
use super::http::exchange::{Body, Request, Response, read_body};
use crate::base::usage::{self, Tally};
use crate::base::{Env, limits};

pub(crate) fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    respond(answer(env, request, body))
}

/// The answer to a client that this server does not serve.
pub(crate) fn refuse(message: &str) -> Response<'static> {
    respond(Err(Error::new(Class::AccessDenied, message)))
}

fn answer(env: &Env, request: &Request, body: &mut dyn Body) -> Result<Vec<u8>, Error> {
    let body = read_body(env, body, limits::DYNAMODB_BODY_BYTES)?;
    // A body that is not JSON outranks these refusals. An admitted request finds that out as it is parsed.
    let target = admit(env, request, &body).map_err(|refusal| {
        let is_json = body.is_empty() || serde_json::from_slice::<IgnoredAny>(&body).is_ok();
        if is_json { refusal } else { Error::new(Class::Serialization, "") }
    })?;

    let mut tally = Tally::default();
    tally.add_total(usage::SERVER, &format!("requests/dynamodb/{}", target.name()), 1);
    env.add_usage(tally);
    match target {
        Target::Tables(name) => tables::call(env, name, &body),
        Target::Streams(_, operation) => operation(env, &body),
    }
}

fn admit(env: &Env, request: &Request, body: &[u8]) -> Result<Target, Error> {
    let target = request.header("x-amz-target").and_then(Target::parse);
    let target = target.ok_or_else(|| Error::new(Class::UnknownOperation, ""))?;
    if let Some(secret) = &env.settings.root_token {
        // Clients sign with the real time, however far ahead the test clock is.
        sigv4::verify(request, body, secret, &env.settings.region, env.clock.wall_ms())?;
    }
    Ok(target)
}

fn respond(outcome: Result<Vec<u8>, Error>) -> Response<'static> {
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => (error.class().status(), error.into_body()),
    };
    let checksum = HeaderValue::from(crc32fast::hash(&body));
    let mut response = Response::whole(status, "application/x-amz-json-1.0", body)
        .with_header(HeaderName::from_static("x-amz-crc32"), checksum);
    response.headers.extend(request_id().map(|id| (HeaderName::from_static("x-amzn-requestid"), id)));
    response
}

fn request_id() -> Option<HeaderValue> {
    const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHIJKLMNOPQRSTUV";
    let mut random = [0; 52];
    getrandom::fill(&mut random).ok()?;
    HeaderValue::from_bytes(&random.map(|byte| ALPHABET[usize::from(byte % 32)])).ok()
}
