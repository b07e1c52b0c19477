//! The operations on tables themselves.

pub mod absent;
pub mod account;
mod capacity;
mod changes;
pub mod continuous_backups;
pub mod create_table;
mod definition;
pub mod delete_table;
pub mod describe_table;
mod description;
mod encryption;
pub mod ensure;
pub mod insights;
pub mod list_tables;
mod listed_key;
pub mod tags;
mod target;
pub mod ttl;
pub mod update_table;
