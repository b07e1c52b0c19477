//! What every protocol needs of HTTP: a request and its response, and who is served at all.

pub mod admission;
pub mod bearer;
pub mod cors;
pub mod exchange;
mod loopback;
pub mod naming;
pub mod step;
