//! The console.

use http::StatusCode;

use crate::exchange::{Request, Response};

pub fn handle(_request: &Request) -> Response<'static> {
    Response::problem(StatusCode::NOT_IMPLEMENTED, "not_implemented", "not built yet")
}
