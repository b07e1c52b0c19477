//! A response body: whole, or the output of one step after another.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::oneshot::{self, error::TryRecvError};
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
    large: Option<(Arc<Holding>, Weak<Peer>)>,
}

struct Held {
    data: Vec<u8>,
    holding: Arc<Holding>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.holding.shrink(self.data.len());
    }
}

/// Makes the outputs of one response. They count together, so that progress on one speaks for the next.
#[derive(Default)]
pub struct Outputs(Weak<Holding>);

impl Outputs {
    pub fn of(&mut self, data: Vec<u8>, memory: &Memory, peer: &Arc<Peer>) -> Output {
        if data.len() <= limits::SMALL_OUTPUT_BYTES {
            return Output { bytes: data.into(), large: None };
        }
        let holding =
            self.0.upgrade().unwrap_or_else(|| Arc::new(memory.outputs.hold(0, peer.evicted.clone())));
        self.0 = Arc::downgrade(&holding);
        holding.grow(data.len());
        let bytes = Bytes::from_owner(Held { data, holding: holding.clone() });
        Output { bytes, large: Some((holding, Arc::downgrade(peer))) }
    }
}

impl Output {
    fn next_piece(&mut self) -> Option<Bytes> {
        if let Some((holding, peer)) = &self.large {
            holding.progress();
            peer.upgrade().inspect(|peer| peer.was_active.store(true, Relaxed));
        }
        if self.bytes.len() > PIECE_BYTES {
            return Some(self.bytes.split_to(PIECE_BYTES));
        }
        Some(std::mem::take(self).bytes).filter(|bytes| !bytes.is_empty())
    }
}

/// A later step's output. Each brings the channel for the next, which takes far less memory than a queue.
struct Delivery {
    output: Output,
    later: Option<oneshot::Receiver<Delivery>>,
    /// Dropped when the body takes this.
    _untaken: oneshot::Sender<()>,
}

/// Hands the outputs of later steps to a body. One can wait behind the one that is being sent.
pub struct Sender {
    next: oneshot::Sender<Delivery>,
    untaken: Option<oneshot::Receiver<()>>,
}

impl Sender {
    pub fn has_room(&mut self) -> bool {
        self.untaken.take_if(|untaken| untaken.try_recv() != Err(TryRecvError::Empty));
        self.untaken.is_none()
    }

    pub async fn room(&mut self) {
        if let Some(untaken) = self.untaken.take() {
            _ = untaken.await;
        }
    }

    pub async fn client_left(&mut self) {
        self.next.closed().await;
    }

    pub fn send(self, output: Output) -> Self {
        let ((next, later), (_untaken, untaken)) = (oneshot::channel(), oneshot::channel());
        _ = self.next.send(Delivery { output, later: Some(later), _untaken });
        Self { next, untaken: Some(untaken) }
    }

    pub fn finish(self, output: Output) {
        _ = self.next.send(Delivery { output, later: None, _untaken: oneshot::channel().0 });
    }
}

pub struct ResponseBody {
    current: Output,
    later: Option<oneshot::Receiver<Delivery>>,
}

impl ResponseBody {
    pub(super) fn whole(output: Output) -> Self {
        Self { current: output, later: None }
    }

    pub(super) fn streamed(first: Output) -> (Self, Sender) {
        let (next, later) = oneshot::channel();
        (Self { current: first, later: Some(later) }, Sender { next, untaken: None })
    }
}

impl From<String> for ResponseBody {
    fn from(text: String) -> Self {
        Self::whole(Output { bytes: text.into(), large: None })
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
            let delivery = ready!(Pin::new(later).poll(context));
            self.later = None;
            // A clean end means success to a session's client, so a trap must not look like one.
            let Ok(delivery) = delivery else { return Poll::Ready(Some(Err(Error::HttpProtocolError))) };
            (self.current, self.later) = (delivery.output, delivery.later);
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
