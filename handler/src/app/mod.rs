//! The whole server: the only layer that knows every protocol.

mod admin;
pub mod blocking;
mod census;
mod chance;
#[cfg(target_arch = "wasm32")]
mod component;
mod console;
mod damage;
mod owners;
mod router;
pub mod steps;
pub mod sweep;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod upgrade;
mod verify;
