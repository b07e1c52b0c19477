//! The DynamoDB Streams API on the real component.

mod at_timestamp;
mod describe_stream;
mod get_records;
mod iterators;
mod list_streams;
mod parameters;
mod retention;
mod s2_through_streams;
mod source;
mod table_through_s2;
mod wire;
