pub mod batch;
pub mod digest;
pub mod items;
pub mod key_condition;
pub mod query_and_scan;
pub mod request;
pub mod transact;
