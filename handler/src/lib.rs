//! The Tailrace handler: a log engine, and the S2 and DynamoDB APIs over it.
//!
//! It is synchronous and keeps nothing between requests. [`handle`] answers one request, given an
//! [`Env`]. Only `component` knows that it runs as WebAssembly, so all else is tested natively.

mod access;
mod admin;
mod clock;
#[cfg(target_arch = "wasm32")]
mod component;
mod console;
mod cors;
mod due;
pub mod dynamodb;
mod env;
pub mod exchange;
mod ids;
mod keyspace;
pub mod limits;
pub mod log;
mod router;
pub mod s2;
mod settings;
pub mod store;
mod sweep;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod usage;

pub use clock::Clock;
pub use env::Env;
pub use router::handle;
pub use settings::{Settings, SettingsError};
