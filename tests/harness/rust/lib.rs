//! Runs the real `handler.wasm` inside a test, on a SQLite file of its own and a clock that the test sets.

mod hooked;
mod server;
mod session;

pub use hooked::Hooked;
pub use server::{Answer, Builder, START_MS, Server};
pub use session::Session;
