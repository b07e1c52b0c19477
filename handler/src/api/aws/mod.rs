//! What the AWS protocols share: callers and their keys, errors, faults, and the checks on a request's members.

pub mod access_key;
mod constraints;
pub mod door;
pub mod encoding;
mod enums;
pub mod error;
pub mod faults;
pub mod scope;
pub mod sigv4;
pub mod stream_arn;
pub mod sts;
pub mod timestamp;

pub use constraints::Constraints;
pub(crate) use enums::choice;
pub use enums::{Choice, Named};
pub use error::{Class, Error};

/// Whether the name of a table can start so.
pub fn is_name_prefix(text: &str) -> bool {
    text.len() <= 255 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}
