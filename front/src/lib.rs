//! What the handler and our host both know of a request: which protocol it speaks, and how that refuses.

pub mod base_path;
mod class;
pub mod header_lines;
pub mod hints;
mod near_miss;
pub mod operation;
mod protocol;
mod refusal;

pub use class::Class;
pub use near_miss::near_miss;
pub use protocol::Protocol;
pub use refusal::Refusal;

/// The host name at which a handler finds its archive. The host answers for it, and it never reaches a network.
pub const ARCHIVE_AUTHORITY: &str = "archive.invalid";
/// The header in which a read of the archive names the object that follows.
pub const NEXT_OBJECT: &str = "next-object";
