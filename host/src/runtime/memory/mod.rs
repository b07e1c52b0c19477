//! Divides `--max-memory` among the things that grow with load, so that none can crowd out another.

mod evicting;
mod reserve;

pub use evicting::{Evicting, Holding};
pub use reserve::{Reserve, Reserved};
use tailrace_front::Refusal;

use crate::metrics::{Limit, METRICS};

pub struct Memory {
    /// What instances have grown by.
    pub instances: Reserve,
    /// Request bodies and session input, of callers who are authenticated.
    pub bodies: Reserve,
    /// Bodies that must arrive whole before their signature can be checked.
    pub unverified_bodies: Evicting,
    /// Responses that clients have yet to take.
    pub outputs: Evicting,
    /// What HTTP/2 clients may send ahead.
    pub windows: Reserve,
    /// Each of the store's two groups of commits: the one being written, and the next.
    pub write_buffer_bytes: usize,
}

impl Memory {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            instances: Reserve::new(max_bytes / 4),
            bodies: Reserve::new(max_bytes / 4),
            unverified_bodies: Evicting::new(max_bytes / 16),
            outputs: Evicting::new(max_bytes / 8),
            windows: Reserve::new(max_bytes / 16),
            write_buffer_bytes: max_bytes / 8,
        }
    }
}

/// The refusal of a request for which a share has no room. This counts it.
pub fn short_of_memory() -> Refusal {
    METRICS.count_refusals(Limit::Memory, 1);
    Refusal::TooManyRequests
}
