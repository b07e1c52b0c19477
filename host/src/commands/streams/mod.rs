//! Moves S2 streams to and from JSON Lines.

mod export;
mod import;
mod line;
mod target;

pub use export::export;
pub use import::import;

/// For an export, which streams to take. For an import, what to call them.
pub enum Names {
    One(String),
    Prefix(String),
}

impl Names {
    pub fn new(stream: Option<String>, prefix: Option<String>) -> Self {
        stream.map_or_else(|| Self::Prefix(prefix.unwrap_or_default()), Self::One)
    }
}
