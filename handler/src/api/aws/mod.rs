//! What the AWS protocols share: signatures and the shape of an error.

pub mod error;
pub mod sigv4;

pub use error::{Class, Error};
