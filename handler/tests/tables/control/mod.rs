//! What provisioning tools set on a table and ask about it.

mod absent;
mod capacity;
mod echoed;
mod tags;
