//! The front door of the DynamoDB and DynamoDB Streams APIs, which share one endpoint.

pub mod error;
mod sigv4;
pub mod streams;
pub mod tables;
mod target;

pub use error::{Class, Error};
use http::{HeaderName, HeaderValue, StatusCode};
use serde::de::IgnoredAny;
pub(crate) use streams::drop_closed as drop_change_stream;
pub(crate) use tables::run_task as run_table_task;
use target::Target;

use crate::exchange::{Body, BodyError, Request, Response, read_body};
use crate::usage::{self, Tally};
use crate::{Env, limits};

/// The account in every ARN.
pub const ACCOUNT_ID: &str = "000000000000";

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

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        let class = match error {
            BodyError::TooLarge { .. } => Class::Validation,
            BodyError::TimedOut | BodyError::Broken => Class::RequestTimeout,
            BodyError::Draining => Class::ServiceUnavailable,
        };
        Self::new(class, error.to_string())
    }
}

/// HMAC-SHA256 of the parts, one after the other.
fn mac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    use hmac::{Hmac, KeyInit, Mac};
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}
