//! The S2 API.

pub(crate) mod catalog;
mod cipher;
mod config;
mod entries;
mod error;
mod json;
mod keys;
mod names;
mod payload;
mod proto;

use http::StatusCode;

use crate::Env;
use crate::due::Progress;
use crate::exchange::{Body, Request, Response};
use crate::store::{StoreError, Tx};

pub(crate) fn handle<'a>(_env: &'a Env<'a>, _request: &'a Request, _body: &mut dyn Body) -> Response<'a> {
    Response::problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", "not built yet")
}

pub(crate) fn apply(_env: &Env, _body: &mut dyn Body) -> Response<'static> {
    Response::problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", "not built yet")
}

pub(crate) fn purge_stream(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}

pub(crate) fn purge_basin(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}

pub(crate) fn delete_if_empty(_env: &Env, _tx: &mut Tx, _subject: &[u8]) -> Result<Progress, StoreError> {
    Ok(Progress::Done)
}
