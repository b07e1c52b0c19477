//! The S2 API, driven natively on the in-memory store. `tests/component` drives the real component.

mod append;
mod apply;
mod browsers;
mod client;
mod delete_on_empty;
mod encodings;
mod encryption;
mod lifecycle;
mod locations;
mod metrics;
mod overview;
mod read;
mod retention;
mod stream_config;
mod together;
mod tokens;
mod wire;
