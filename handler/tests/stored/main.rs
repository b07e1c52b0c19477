//! Stored data: its checksums, its segments, its upgrades, and the sweep that looks after it.

mod archive;
mod bucket;
mod client;
mod damage;
mod flips;
mod frozen_archive;
mod segments;
mod sweep;
mod upgrade;
mod verify;
