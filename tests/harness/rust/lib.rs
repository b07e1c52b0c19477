//! Runs the real `handler.wasm` inside a test, on a SQLite file of its own and a clock that the test sets.

mod frozen;
mod hooked;
mod server;
mod session;
mod stores;

pub use frozen::contains;
pub use hooked::Hooked;
pub use server::{Answer, Builder, START_MS, Server};
pub use session::Session;
