//! The operations on tables themselves.

pub mod create_table;
mod definition;
pub mod delete_table;
pub mod describe_table;
mod description;
pub mod list_tables;
pub mod tags;
pub mod ttl;
pub mod update_table;
