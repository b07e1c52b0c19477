//! A response body: whole, or the output of one step after another.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::mpsc;
use wasmtime_wasi_http::Error;

use super::memory::{Holding, Memory};
use super::peer::Peer;
use crate::limits;

/// A large output goes to the connection in pieces of this size, each of which shows that its client is reading.
const PIECE_BYTES: usize = 128 * 1024;

/// What one step has to send. A large one counts against the bound on memory until its last byte has gone.
#[derive(Default)]
pub struct Output {
    bytes: Bytes,
    holding: Option<Arc<Holding>>,
}

struct Held {
    data: Vec<u8>,
    _holding: Arc<Holding>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Output {
    pub fn new(data: Vec<u8>, memory: &Memory, peer: &Peer) -> Self {
        if data.len() <= limits::SMALL_OUTPUT_BYTES {
            return Self { bytes: data.into(), holding: None };
        }
        let holding = Arc::new(memory.outputs.hold(data.len(), peer.evicted.clone()));
        Self { bytes: Bytes::from_owner(Held { data, _holding: holding.clone() }), holding: Some(holding) }
    }

    fn next_piece(&mut self) -> Option<Bytes> {
        self.holding.iter().for_each(|holding| holding.progress());
        if self.bytes.len() > PIECE_BYTES {
            return Some(self.bytes.split_to(PIECE_BYTES));
        }
        Some(std::mem::take(self).bytes).filter(|bytes| !bytes.is_empty())
    }
}

/// The outputs of later steps, each with whether it is the last.
pub type Sender = mpsc::Sender<(Output, bool)>;

pub struct ResponseBody {
    current: Output,
    /// Dropping this tells the request that its client has left.
    later: Option<mpsc::Receiver<(Output, bool)>>,
}

impl ResponseBody {
    pub(super) fn whole(output: Output) -> Self {
        Self { current: output, later: None }
    }

    /// One more output can wait behind the one that is being sent.
    pub(super) fn streamed(first: Output) -> (Self, Sender) {
        let (sender, later) = mpsc::channel(1);
        (Self { current: first, later: Some(later) }, sender)
    }
}

impl From<String> for ResponseBody {
    fn from(text: String) -> Self {
        Self::whole(Output { bytes: text.into(), holding: None })
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        loop {
            if let Some(piece) = self.current.next_piece() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
            let Some(later) = &mut self.later else { return Poll::Ready(None) };
            // A clean end means success to a session's client, so a trap must not look like one.
            let Some((output, is_last)) = ready!(later.poll_recv(context)) else {
                return Poll::Ready(Some(Err(Error::HttpProtocolError)));
            };
            self.current = output;
            self.later.take_if(|_| is_last);
        }
    }

    fn is_end_stream(&self) -> bool {
        self.later.is_none() && self.current.bytes.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        if self.later.is_some() {
            SizeHint::default()
        } else {
            SizeHint::with_exact(self.current.bytes.len() as u64)
        }
    }
}
