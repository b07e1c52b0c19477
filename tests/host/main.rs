//! The host around the handler: how it contains a guest, and what it promises of stored data.

mod formats;
mod guests;
