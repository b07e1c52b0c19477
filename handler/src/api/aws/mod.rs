//! What the AWS protocols share: signatures, the shape of an error, and the checks on a request's members.

mod constraints;
mod enums;
pub mod error;
pub mod sigv4;

pub use constraints::Constraints;
pub(crate) use enums::choice;
pub use enums::{Choice, Named};
pub use error::{Class, Error};
