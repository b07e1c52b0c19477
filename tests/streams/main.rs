//! The DynamoDB Streams API on the real component.

mod at_timestamp;
mod bridge;
mod describe_stream;
mod feed;
mod get_records;
mod iterators;
mod list_streams;
mod parameters;
mod retention;
mod source;
mod wire;
