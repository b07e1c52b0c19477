//! The operations on mappings.

mod call;
mod description;
mod input;
pub mod mappings;
mod source;
pub mod tags;

pub use call::Call;
