//! Changing items, for a client or for the sweep.
//!
//! Every change goes through `change`, which commits the item, its index entries, its expiry and its change
//! record together.

pub mod action;
pub mod change;
pub mod expiry;
pub mod jobs;
