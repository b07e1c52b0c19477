//! The operations on items.

pub mod batch;
mod collections;
mod digest;
pub mod items;
mod key_condition;
pub mod query_and_scan;
pub mod receipts;
mod request;
pub mod transact;

pub(super) use self::request::members::storable;
