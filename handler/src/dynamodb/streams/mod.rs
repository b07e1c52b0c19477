//! Change streams: what tables write to them, and the Streams API that reads them.
//!
//! A shard is a log. An S2 stream is offered as a stream of one shard (`bridge`), and a table's shards
//! are offered as S2 streams (`feed`).

mod arn;
mod bridge;
mod change;
mod describe_stream;
mod directory;
pub(crate) mod feed;
mod get_records;
mod get_shard_iterator;
mod input;
mod iterator;
mod keys;
mod lifecycle;
mod list_streams;
mod shard;
mod timestamp;

pub use bridge::claims as is_reserved_name;
pub use change::{Change, Image, ViewType, record};
pub(crate) use lifecycle::drop_closed;
pub use lifecycle::{StreamRef, close, create};

use super::{Class, Error};
use crate::Env;
use crate::log::ReadError;

/// How long a change record is kept, and a closed stream.
const RETENTION_SECS: u64 = 24 * 60 * 60;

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
