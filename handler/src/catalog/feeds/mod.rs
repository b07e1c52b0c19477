//! Feeds: logs offered, read-only, through the API that did not write them.

pub mod of_streams;
pub mod of_tables;
