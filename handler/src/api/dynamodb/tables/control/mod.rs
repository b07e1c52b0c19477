pub mod create_table;
pub mod definition;
pub mod delete_table;
pub mod description;
pub mod tags;
pub mod ttl;
pub mod update_table;
