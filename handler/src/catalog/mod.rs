//! From a name to its logs, and what those logs hold. The protocols meet here.
//!
//! `streams` are S2's and `changes` are tables'. Each is also offered through the other's API, as a feed.

pub mod changes;
pub mod directory;
pub mod feeds;
pub mod orphans;
mod payloads;
pub mod streams;
mod view;

pub use payloads::Payloads;
