//! What a worker keeps of an invocation, so that its outcome finds the batch that it belongs to.

use serde::{Deserialize, Serialize};

use crate::api::lambda::stored::progress::Lane;
use crate::catalog::changes::ChangeLog;

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    /// As it stood. An outcome counts only if it still does, so none counts twice.
    pub lane: Lane,
    pub log: ChangeLog,
    /// The numbers of the batch's records, and where the lane goes on after them.
    pub seq_nums: Vec<u64>,
    pub end: u64,
}

impl Ticket {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a ticket has no sequence of unknown length")
    }

    pub fn decode(ticket: &[u8]) -> Option<Self> {
        postcard::from_bytes(ticket).ok()
    }

    pub fn occupies(&self, lane: &Lane) -> bool {
        (self.lane.shard, self.lane.slot) == (lane.shard, lane.slot)
    }
}
