//! DynamoDB tables, driven natively on the in-memory store. `tests/server/api` drives the real component.

mod batches;
mod client;
mod composite_keys;
mod conditions;
mod control;
mod corners;
mod definitions;
mod indexes;
mod items;
mod late_counts;
mod legacy;
mod pages;
mod partiql;
mod records;
mod replay;
mod seed;
mod transactions;
mod ttl;
mod turns;
mod updates;
