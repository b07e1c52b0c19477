//! The S2 API on the real component: what needs a host, such as races, sessions and a database file.
//! `handler/tests/s2` has the rules.

mod append_sessions;
mod client;
mod durability;
mod following;
mod growth;
mod parking;
mod stream_config;
mod wire;
