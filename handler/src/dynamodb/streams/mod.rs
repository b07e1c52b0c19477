//! Change streams: what tables write to them, and the Streams API that reads them.

mod arn;
mod change;
mod keys;
mod lifecycle;
mod shard;

pub use change::{Change, Image, ViewType, record};
pub(crate) use lifecycle::drop_closed;
pub use lifecycle::{StreamRef, close, create};

/// How long a change record is kept, and a closed stream.
const RETENTION_SECS: u64 = 24 * 60 * 60;
