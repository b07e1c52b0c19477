//! The other end of a connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use http::HeaderValue;
use tokio_util::sync::CancellationToken;

/// A request holds a clone for as long as it is under way.
pub struct Peer {
    pub(super) address: HeaderValue,
    /// How many of its requests are parked.
    pub(super) parked: AtomicUsize,
    /// Cancelled when it has left a response untaken while others waited for the memory.
    pub evicted: CancellationToken,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        let address = HeaderValue::try_from(address.to_string()).unwrap_or(HeaderValue::from_static(""));
        Arc::new(Self { address, parked: AtomicUsize::new(0), evicted: CancellationToken::new() })
    }
}
