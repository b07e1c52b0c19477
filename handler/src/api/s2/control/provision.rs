//! What came of a request to create or ensure a basin or a stream.

use http::StatusCode;
use serde::Serialize;

use crate::api::http::exchange::Response;
use crate::api::s2::wire::error::Result;
use crate::api::s2::wire::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provision {
    Created,
    Updated,
    Noop,
}

impl Provision {
    pub fn ensure_status(self) -> StatusCode {
        if self == Self::Created { StatusCode::CREATED } else { StatusCode::OK }
    }

    pub fn response(self, status: StatusCode, info: &impl Serialize) -> Result<Response<'static>> {
        let result = match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Noop => "noop",
        };
        Ok(json::response(status, info)?.with_static("s2-provision-result", result))
    }
}
