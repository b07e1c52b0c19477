//! Reads requests about items into types that hold only what is valid.
//!
//! `members` is the JSON as it comes, and cannot be looked into from outside this folder. Which of a
//! request's faults is reported is part of the API, so the order of checks matters throughout.

pub mod item;
mod legacy;
pub mod members;
pub mod page;
pub mod parts;
