//! A request and a response that flow at once.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame};
use tailrace::runtime::ResponseBody;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

/// A test that waits this long has hung.
const PATIENCE: Duration = Duration::from_secs(60);

type Piece = io::Result<Frame<Bytes>>;

/// Dropping it is the client leaving.
pub struct Session {
    pub status: u16,
    pub headers: HeaderMap,
    request: Option<UnboundedSender<Piece>>,
    response: ResponseBody,
}

impl Session {
    pub(crate) async fn open(call: impl AsyncFnOnce(Pieces) -> Response<ResponseBody>) -> Self {
        let (request, pieces) = unbounded_channel();
        let response = timeout(PATIENCE, call(Pieces(pieces))).await.expect("no response headers came");
        let (parts, response) = response.into_parts();
        Self { status: parts.status.as_u16(), headers: parts.headers, request: Some(request), response }
    }

    /// Sends a piece of the request body.
    pub fn send(&self, data: impl Into<Bytes>) {
        _ = self.request.as_ref().expect("the request has ended").send(Ok(Frame::data(data.into())));
    }

    /// Ends the request body cleanly.
    pub fn finish(&mut self) {
        self.request = None;
    }

    /// Breaks the request body off, as a lost connection does.
    pub fn break_off(&mut self) {
        if let Some(request) = self.request.take() {
            _ = request.send(Err(io::ErrorKind::ConnectionReset.into()));
        }
    }

    /// The next piece of the response body, or `None` at its clean end.
    pub async fn receive(&mut self) -> Option<Bytes> {
        let frame = timeout(PATIENCE, self.response.frame()).await.expect("the response stalled")?;
        frame.expect("the response was cut off").into_data().ok()
    }
}

pub(crate) struct Pieces(UnboundedReceiver<Piece>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Piece>> {
        self.0.poll_recv(context)
    }
}
