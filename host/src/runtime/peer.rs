//! The other end of a connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use http::HeaderValue;
use tokio_util::sync::CancellationToken;

/// A request holds a clone for as long as it is under way.
pub struct Peer {
    pub(super) address: HeaderValue,
    /// How many of its requests are parked.
    pub(super) parked: AtomicUsize,
    /// Since this was last cleared, it has begun a request or taken part of a large response.
    pub(crate) was_active: AtomicBool,
    /// Cancelled when it has left a response untaken while others waited for the memory.
    pub(crate) evicted: CancellationToken,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        let address = HeaderValue::try_from(address.to_string()).unwrap_or(HeaderValue::from_static(""));
        let (parked, was_active, evicted) = Default::default();
        Arc::new(Self { address, parked, was_active, evicted })
    }
}
