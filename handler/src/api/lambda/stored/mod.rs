//! What is stored of a mapping: its definition, which callers change, and its progress, which delivery does.

pub mod destination;
pub mod function;
pub mod keys;
pub mod mapping;
pub mod progress;
