//! The whole server: the only layer that knows every protocol.

mod admin;
#[cfg(target_arch = "wasm32")]
mod component;
mod console;
pub mod router;
pub mod sweep;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
