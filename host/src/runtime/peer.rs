//! The other end of a connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use http::HeaderValue;
use tokio_util::sync::CancellationToken;

use super::memory::{Reserve, Reserved};

/// A request holds a clone for as long as it is under way.
pub struct Peer {
    pub(super) address: HeaderValue,
    /// How many of its requests are parked.
    pub(super) parked: AtomicUsize,
    /// How many of its requests are taking in a large body, or waiting for the memory to.
    uploads: AtomicUsize,
    /// Since this was last cleared, it has begun a request or taken part of a large response.
    pub(crate) was_active: AtomicBool,
    /// Cancelled when it has left a response untaken while others waited for the memory.
    pub(crate) evicted: CancellationToken,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        let address = HeaderValue::try_from(address.to_string()).unwrap_or(HeaderValue::from_static(""));
        let (parked, uploads, was_active, evicted) = Default::default();
        Arc::new(Self { address, parked, uploads, was_active, evicted })
    }

    pub fn address(&self) -> &str {
        self.address.to_str().unwrap_or_default()
    }

    pub(super) fn begin_upload(&self) -> Upload<'_> {
        Upload { uploads: &self.uploads, is_alone: self.uploads.fetch_add(1, Relaxed) == 0 }
    }
}

pub struct Upload<'a> {
    uploads: &'a AtomicUsize,
    is_alone: bool,
}

impl Upload<'_> {
    /// Only a connection's first upload may wait for memory. What a waiting one leaves unread fills the window
    /// of an HTTP/2 connection, and the others on it, whose memory it waits for, could then never finish.
    pub async fn reserve(&self, share: &Reserve, bytes: usize) -> Option<Reserved> {
        if self.is_alone { Some(share.take(bytes).await) } else { share.try_take(bytes) }
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.uploads.fetch_sub(1, Relaxed);
    }
}
