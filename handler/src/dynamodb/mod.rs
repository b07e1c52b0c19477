//! The front door of the DynamoDB and DynamoDB Streams APIs, which share one endpoint.

pub mod error;
pub mod streams;
pub mod tables;

pub use error::{Class, Error};
use http::{HeaderName, HeaderValue, StatusCode};
pub(crate) use streams::drop_closed as drop_change_stream;
pub(crate) use tables::run_task as run_table_task;

use crate::exchange::{Body, BodyError, Request, Response, read_body};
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
    if env.settings.root_token.is_some() {
        return Err(Error::new(Class::AccessDenied, "Access is denied"));
    }
    match request.header("x-amz-target").and_then(|target| target.split_once('.')) {
        Some(("DynamoDB_20120810", operation)) => tables::call(env, operation, &body),
        _ => Err(Error::new(Class::UnknownOperation, "")),
    }
}

fn respond(outcome: Result<Vec<u8>, Error>) -> Response<'static> {
    let (status, body) = match outcome {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => (error.class().status(), error.into_body()),
    };
    let checksum = HeaderValue::from(crc32fast::hash(&body));
    Response::whole(status, "application/x-amz-json-1.0", body)
        .with_header(HeaderName::from_static("x-amz-crc32"), checksum)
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
