//! The real component, run by our host inside the test, on a SQLite file of its own.

mod dynamodb_streams;
mod formats;
mod guests;
mod s2;
