//! What a log's payloads are. A look-up by name says which, so that no reader has to guess.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payloads {
    /// S2 records, as `streams::payload` lays them out.
    Records,
    /// Change records, as `changes::record` writes them.
    Changes,
}
