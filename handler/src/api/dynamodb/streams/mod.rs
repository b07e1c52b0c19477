//! The DynamoDB Streams API, over every log that `catalog::directory` offers as a change stream.

mod arn;
mod describe_stream;
mod get_records;
mod get_shard_iterator;
mod input;
mod iterator;
mod list_streams;
mod timestamp;

use crate::api::aws::{Class, Error};
use crate::base::Env;
use crate::log::ReadError;

/// Takes a request's body to the answer's.
pub(super) type Operation = fn(&Env, &[u8]) -> Result<Vec<u8>, Error>;

pub(super) const OPERATIONS: [(&str, Operation); 4] = [
    ("GetRecords", get_records::call),
    ("GetShardIterator", get_shard_iterator::call),
    ("DescribeStream", describe_stream::call),
    ("ListStreams", list_streams::call),
];

fn not_found(what: &str) -> Error {
    Error::new(Class::ResourceNotFound, format!("Requested resource not found: {what}"))
}

fn no_stream() -> Error {
    not_found("Stream does not exist")
}

fn no_shard() -> Error {
    not_found("Shard does not exist")
}

fn trimmed() -> Error {
    Error::new(Class::TrimmedDataAccess, "The data you are trying to access has been trimmed")
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Deleted => no_stream(),
            ReadError::Store(error) => error.into(),
        }
    }
}
