//! The operations on items.

pub mod batch;
pub(super) mod collections;
mod digest;
pub mod items;
pub(super) mod key_condition;
pub mod query_and_scan;
pub mod receipts;
pub(super) mod request;
pub(super) mod source;
pub(super) mod together;
pub mod transact;

pub(super) use self::request::members::storable;
