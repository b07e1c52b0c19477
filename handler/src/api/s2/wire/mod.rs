//! What goes over the wire: errors, JSON, frames, queries, configs and keys, each parsed into a valid type.

pub mod cipher;
pub mod compression;
pub mod config;
pub mod error;
pub mod frame;
pub mod json;
pub mod query;

use http::StatusCode;

use crate::api::http::exchange::Response;

/// The start of a streamed response that proxies must pass on as it comes.
pub fn session_head(content_type: &'static str) -> Response<'static> {
    Response::whole(StatusCode::OK, content_type, [])
        .with_static("cache-control", "no-cache, no-transform")
        .with_static("x-accel-buffering", "no")
}
