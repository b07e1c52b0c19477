//! What a test of a stream consumer meets: lineage, faults, reset and event source mappings, natively and in memory.

mod client;
mod delivery;
mod failures;
mod faults;
mod function;
mod lineage;
mod mappings;
mod reset;
mod wire;
