//! The DynamoDB Streams API, over every log that `catalog::directory` offers as a change stream.

pub mod describe_stream;
pub mod get_records;
pub mod get_shard_iterator;
mod input;
mod iterator;
pub mod list_streams;

use crate::api::aws::{Class, Error};
use crate::log::ReadError;

fn not_found(what: &str) -> Error {
    Error::new(Class::ResourceNotFound, format!("Requested resource not found: {what}"))
}

fn no_stream() -> Error {
    not_found("Stream does not exist")
}

fn no_shard() -> Error {
    not_found("Shard does not exist")
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Deleted => no_stream(),
            ReadError::Store(error) => error.into(),
        }
    }
}
