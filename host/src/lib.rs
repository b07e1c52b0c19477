//! Tailrace's own host: it runs the handler under wasmtime, serves it over HTTP and gives it a store.
//!
//! Only `commands`, which are clients of the public APIs, know of streams, basins or tables. This library
//! exists for the `tailrace` binary and its tests; it is not a stable interface.

pub mod archive;
pub mod commands;
pub mod copy;
pub mod http_client;
pub mod limits;
pub mod metrics;
mod progress;
pub mod runtime;
pub mod server;
pub mod store;
pub mod verify;

/// `handler.wasm`, compiled for this machine.
pub static HANDLER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/handler.cwasm"));
