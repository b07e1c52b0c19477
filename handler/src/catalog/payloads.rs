//! What a log's payloads are. A look-up by name says which, so that no reader has to guess.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payloads {
    /// S2 records, as `streams::payload` lays them out.
    Records,
    /// Change records, as `changes::record` writes them.
    Changes,
}
