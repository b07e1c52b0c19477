//! The S2 API, driven natively on the in-memory store. `tests/s2` drives the real component.

mod client;
mod stream_config;
mod wire;
