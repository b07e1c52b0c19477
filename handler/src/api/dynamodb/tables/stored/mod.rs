pub mod key_schema;
pub mod keys;
pub mod row;
pub mod table;
