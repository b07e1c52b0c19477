//! The DynamoDB and DynamoDB Streams APIs.

use http::StatusCode;

use crate::Env;
use crate::due::Progress;
use crate::exchange::{Body, Request, Response};
use crate::store::{StoreError, Tx};

pub(crate) fn handle(_env: &Env, _request: &Request, _body: &mut dyn Body) -> Response<'static> {
    Response::problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", "not built yet")
}

pub(crate) fn refuse(_message: &str) -> Response<'static> {
    Response::problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", "not built yet")
}

pub(crate) fn run_table_task(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}

pub(crate) fn drop_change_stream(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}
