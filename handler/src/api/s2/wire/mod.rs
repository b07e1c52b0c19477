//! What goes over the wire: errors, JSON, frames, queries, configs and keys, each parsed into a valid type.

pub mod cipher;
pub mod compression;
pub mod config;
pub mod error;
pub mod frame;
pub mod json;
pub mod query;

use crate::api::http::exchange::{Body, Response, Sink};

/// A streamed response that proxies must pass on as it comes.
pub fn session<'a>(
    content_type: &'static str,
    run: impl FnOnce(&mut dyn Body, &mut dyn Sink) + 'a,
) -> Response<'a> {
    Response::streamed(content_type, run)
        .with_static("cache-control", "no-cache, no-transform")
        .with_static("x-accel-buffering", "no")
}
