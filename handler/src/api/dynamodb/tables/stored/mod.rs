//! What is stored of tables and their items, and under which keys. Nothing here reads a request.

pub mod echoed;
pub mod key_schema;
pub mod keys;
pub mod row;
pub mod sizes;
pub mod table;
pub mod throughput;
pub mod ttl;
