//! The JSON of requests and answers, whatever the operation.

mod arn;
pub mod input;
pub mod output;
pub mod value_count;

pub use arn::{local_path, table_arn};
