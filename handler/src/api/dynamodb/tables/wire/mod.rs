pub mod input;
pub mod output;
pub mod value_count;
