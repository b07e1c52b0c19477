//! The bodies that pass between a client and a guest.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::{BoxFuture, Fuse, FusedFuture, FutureExt};
use http_body_util::Full;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::{Error, WasiBody};

use crate::limits;

type Polled = Poll<Option<Result<Frame<Bytes>, Error>>>;

/// A request body that breaks off, rather than wait for more, soon after the host has begun to drain.
pub struct RequestBody<B> {
    inner: B,
    patience: Fuse<BoxFuture<'static, ()>>,
}

impl<B> RequestBody<B> {
    pub fn new(inner: B, draining: CancellationToken) -> Self {
        let patience = async move {
            draining.cancelled().await;
            tokio::time::sleep(limits::DRAIN_BODY).await;
        };
        Self { inner, patience: patience.boxed().fuse() }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for RequestBody<B> {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled {
        match Pin::new(&mut self.inner).poll_frame(context) {
            Poll::Pending
                if self.patience.is_terminated() || self.patience.poll_unpin(context).is_ready() =>
            {
                Poll::Ready(Some(Err(Error::HttpProtocolError)))
            }
            ready => ready.map_err(|_| Error::HttpProtocolError),
        }
    }
}

/// The guest did not survive its request.
pub struct Trapped;

pub struct ResponseBody(Source);

enum Source {
    Host(Full<Bytes>),
    /// Dropping `presence` tells the guest that its client has left.
    Guest {
        body: WasiBody,
        presence: oneshot::Receiver<Trapped>,
    },
}

impl ResponseBody {
    pub(super) fn from_guest(body: WasiBody, presence: oneshot::Receiver<Trapped>) -> Self {
        Self(Source::Guest { body, presence })
    }
}

impl From<String> for ResponseBody {
    fn from(text: String) -> Self {
        Self(Source::Host(text.into()))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled {
        match &mut self.0 {
            Source::Host(body) => Pin::new(body).poll_frame(context).map_err(|never| match never {}),
            Source::Guest { body, presence } => {
                Poll::Ready(match ready!(Pin::new(body).poll_frame(context)) {
                    // A clean end means success to a session's client, so a trap must not look like one.
                    None if presence.try_recv().is_ok() => Some(Err(Error::HttpProtocolError)),
                    frame => frame,
                })
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Host(body) => body.size_hint(),
            Source::Guest { .. } => SizeHint::default(),
        }
    }
}
