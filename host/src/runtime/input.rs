//! A request body: what has arrived of it, and the memory that it is allowed.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use http::Version;
use hyper::body::Body;
use tailrace_front::Refusal;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::guest::Shared;
use super::guest::steps::{BodyNeed, Ending};
use super::memory::{Holding, Reserved, short_of_memory};
use super::peer::Peer;
use crate::limits;
use crate::metrics::{Limit, METRICS};

pub trait RequestBody: Body<Data = Bytes> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes> + Send + Unpin + 'static> RequestBody for B {}

pub struct Input<B: RequestBody> {
    /// `None` once the client has sent all that it will.
    body: Option<B>,
    pub data: Vec<u8>,
    pub ending: Ending,
    reserved: Reserved,
    unverified: Option<Holding>,
    /// Since when a session has had memory set aside without any of its input being taken.
    stuck_since: Option<Instant>,
    /// The longest gap in what is thrown away after an answer.
    linger: Duration,
}

impl<B: RequestBody> Input<B> {
    pub fn new(body: B, version: Version) -> Self {
        let body = Some(body).filter(|body| !body.is_end_stream());
        let ending = if body.is_some() { Ending::More } else { Ending::End };
        Self {
            body,
            data: Vec::new(),
            ending,
            reserved: Reserved::default(),
            unverified: None,
            stuck_since: None,
            // On a shared connection a gap is no sign of a client that has stopped: others may be sending.
            linger: if version == Version::HTTP_2 { limits::H2_LINGER } else { limits::LINGER },
        }
    }

    /// Takes in a body that is small and prompt, so that its request crosses into the guest only once.
    pub async fn take_if_small(&mut self) {
        if self.ending == Ending::More && self.least_bytes() <= limits::SMALL_BODY_BYTES {
            _ = timeout(limits::SMALL_BODY_WAIT, self.fill(limits::SMALL_BODY_BYTES + 1)).await;
        }
    }

    /// Takes in the whole body, or ends with the reason why not. A refusal means that memory is short.
    pub async fn take_whole(&mut self, need: &BodyNeed, shared: &Shared, peer: &Peer) -> Result<(), Refusal> {
        let max_bytes = need.max_bytes as usize;
        if self.least_bytes() <= max_bytes {
            let fetch = async {
                if need.is_authenticated {
                    self.fill_reserved(max_bytes, shared, peer).await
                } else {
                    self.fill_unverified(max_bytes, shared).await
                }
            };
            let ending = tokio::select! {
                biased;
                outcome = fetch => outcome.map(|()| None)?,
                () = sleep(Duration::from_millis(need.timeout_ms)) => Some(Ending::Late),
                () = drained(shared) => Some(Ending::Broken),
            };
            self.ending = ending.unwrap_or(self.ending);
        }
        if self.least_bytes() > max_bytes {
            self.ending = Ending::TooLarge;
        }
        match self.ending {
            Ending::TooLarge => METRICS.count_refusals(Limit::BodySize, 1),
            Ending::Late => METRICS.count_refusals(Limit::BodyTime, 1),
            _ => {}
        }
        if self.ending != Ending::End {
            self.data = Vec::new();
        }
        Ok(())
    }

    /// Waits until a session's input has `min_bytes`, and then takes in what else has arrived.
    ///
    /// If this is dropped, nothing that has arrived is lost.
    pub async fn take_for_session(&mut self, min_bytes: usize, shared: &Shared, peer: &Peer) {
        let bodies = &shared.memory.bodies;
        // A client that vanishes inside a frame would otherwise keep that frame's memory for good.
        self.stuck_since = (self.reserved.bytes() > 0).then(|| self.stuck_since.unwrap_or_else(Instant::now));
        if self.ending == Ending::More
            && self.stuck_since.is_some_and(|at| at.elapsed() > limits::FRAME_ARRIVAL)
        {
            METRICS.count_refusals(Limit::BodyTime, 1);
            self.ending = Ending::Late;
        }
        let fetch = async {
            let is_large =
                self.ending == Ending::More && min_bytes > self.data.len().max(limits::SMALL_BODY_BYTES);
            let upload = is_large.then(|| peer.begin_upload());
            if let Some(upload) = upload.as_ref().filter(|_| min_bytes > self.reserved.bytes()) {
                // Sessions that each kept a part while they waited for the rest could wait for good.
                self.reserved = Reserved::default();
                match upload.reserve(bodies, min_bytes).await {
                    Some(reserved) => self.reserved = reserved,
                    None => {
                        METRICS.count_refusals(Limit::Memory, 1);
                        return self.ending = Ending::Late;
                    }
                }
                self.data.reserve(min_bytes - self.data.len());
            }
            self.fill(min_bytes).await;
        };
        tokio::select! {
            biased;
            () = fetch => {}
            () = drained(shared) => self.ending = Ending::Broken,
        }
        while self.ending == Ending::More
            && self.data.len() < limits::SESSION_INPUT_BYTES
            && let Some(more) = bodies.try_take(self.data.len().saturating_sub(self.reserved.bytes()))
        {
            self.reserved.add(more);
            if poll_fn(|context| Poll::Ready(self.poll_piece(context).is_pending())).await {
                break;
            }
        }
    }

    /// Drops the front of the input, and gives its memory back.
    pub fn forget(&mut self, taken_bytes: usize) {
        if taken_bytes > 0 {
            self.data = self.data.get(taken_bytes..).unwrap_or_default().to_vec();
            self.reserved.shrink_to(self.data.len());
            self.stuck_since = None;
        }
    }

    /// A body of known length has all its memory before any more is read. Another gets it as it grows.
    async fn fill_reserved(&mut self, max_bytes: usize, shared: &Shared, peer: &Peer) -> Result<(), Refusal> {
        let (bodies, upload) = (&shared.memory.bodies, peer.begin_upload());
        let reserved = timeout(limits::ADMISSION, upload.reserve(bodies, self.least_bytes())).await;
        self.reserved = reserved.ok().flatten().ok_or_else(short_of_memory)?;
        self.data.reserve_exact(self.least_bytes() - self.data.len());
        while self.ending == Ending::More && self.data.len() <= max_bytes {
            self.fill(self.data.len() + 1).await;
            let short_bytes = self.data.len().min(bodies.max_bytes()).saturating_sub(self.reserved.bytes());
            self.reserved.add(bodies.try_take(short_bytes).ok_or_else(short_of_memory)?);
        }
        Ok(())
    }

    /// Anyone may send such a body, so it counts only as it arrives, and the oldest make way for newer ones.
    async fn fill_unverified(&mut self, max_bytes: usize, shared: &Shared) -> Result<(), Refusal> {
        let evicted = CancellationToken::new();
        let holding = shared.memory.unverified_bodies.hold(self.data.len(), evicted.clone());
        let fetch = async {
            while self.ending == Ending::More && self.data.len() <= max_bytes {
                holding.room().await;
                let held_bytes = self.data.len();
                self.fill(held_bytes + 1).await;
                holding.grow(self.data.len() - held_bytes);
            }
        };
        evicted.run_until_cancelled(fetch).await.ok_or_else(short_of_memory)?;
        self.unverified = Some(holding);
        Ok(())
    }

    /// The body is at least this long.
    fn least_bytes(&self) -> usize {
        let rest_bytes = self.body.as_ref().map_or(0, |body| body.size_hint().lower());
        self.data.len().saturating_add(usize::try_from(rest_bytes).unwrap_or(usize::MAX))
    }

    async fn fill(&mut self, min_bytes: usize) {
        while self.ending == Ending::More && self.data.len() < min_bytes {
            poll_fn(|context| self.poll_piece(context)).await;
        }
    }

    fn poll_piece(&mut self, context: &mut Context) -> Poll<()> {
        let Some(body) = &mut self.body else { return Poll::Ready(()) };
        let ending = match ready!(Pin::new(&mut *body).poll_frame(context)) {
            Some(Ok(frame)) => {
                self.data.extend_from_slice(frame.data_ref().map_or(&[], |piece| piece));
                body.is_end_stream().then_some(Ending::End)
            }
            Some(Err(_)) => Some(Ending::Broken),
            None => Some(Ending::End),
        };
        if let Some(ending) = ending {
            (self.ending, self.body) = (ending, None);
        }
        Poll::Ready(())
    }
}

/// Hyper hangs up on a body that is dropped unread. A client that is still sending could then miss its answer,
/// and its next request on that connection would fail. So the rest is taken, within bounds, and thrown away.
impl<B: RequestBody> Drop for Input<B> {
    fn drop(&mut self) {
        let (Some(body), Ok(tokio)) = (self.body.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        let linger = self.linger;
        let discard = async move {
            let (mut body, mut bytes) = (pin!(body), 0);
            while bytes <= limits::LINGER_BYTES {
                let piece = poll_fn(|context| body.as_mut().poll_frame(context))
                    .map(|frame| frame?.ok()?.into_data().ok());
                let Ok(Some(piece)) = timeout(linger, piece).await else { return };
                bytes += piece.len();
            }
        };
        tokio.spawn(timeout(linger.max(limits::CONNECTION_GRACE), discard));
    }
}

/// A shutdown waits only a little for more of a body.
async fn drained(shared: &Shared) {
    shared.draining.cancelled().await;
    sleep(limits::DRAIN_BODY).await;
}
