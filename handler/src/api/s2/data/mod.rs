//! The operations on records.

pub mod append;
pub mod read;
