//! The one row that changes. It is stored data: a change to `State` needs a new format version.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::blobs::{Blob, Block};
use crate::store::Result;

pub struct Head {
    /// Rises with each change.
    pub revision: i64,
    pub state: State,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// The node that has the lease, unless it has given it up.
    pub holder: Option<u64>,
    /// The lease lapses once the revision has stood still for this long.
    pub lease_ms: u64,
    /// The revision at which the holder took the lease. It is in the name of each block that the holder writes.
    pub term: i64,
    /// The number of the term's next block. Nothing refers to that or to a later one.
    pub next: i64,
    pub root: Option<Blob>,
    /// The groups that have been committed since the tree was made, oldest first.
    pub journal: Vec<Blob>,
    /// Pages that list what is no longer needed.
    pub garbage: Vec<Blob>,
    /// The `next` block of each earlier term, from which on its holder may have left some that it never committed.
    pub leftovers: Vec<Block>,
}

#[async_trait]
pub trait Heads: Send + Sync {
    /// Shows every swap that has returned. It fails for good on a newer format.
    async fn read(&self) -> Result<Head>;

    /// Makes `state` the next revision, if the head is still at `revision`. After an error it may have done so.
    async fn swap(&self, revision: i64, state: &State) -> Result<bool>;
}
