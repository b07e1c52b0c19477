//! One outgoing call of `wasi:http`, within the time and the size that an invocation has. It need never block.

use wasip2::http::outgoing_handler;
use wasip2::http::types as wasi;
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use super::{NANOS_PER_MS, WasiClock, transport};
use crate::api::lambda::delivery::Reply;
use crate::base::{Clock, limits};

/// WASI wants a resource dropped before its parent, and fields drop in order.
pub struct Call {
    sending: Option<(OutputStream, wasi::OutgoingBody)>,
    unsent: bytes::Bytes,
    receiving: Option<(InputStream, wasi::IncomingBody, wasi::IncomingResponse)>,
    received: Vec<u8>,
    response: wasi::FutureIncomingResponse,
    deadline_ms: u64,
}

impl Call {
    pub fn start(
        method: &wasi::Method,
        url: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Result<Self, String> {
        let (request, options) =
            prepare(method, url, headers, body.len()).ok_or("the platform does not take its URL")?;
        let outgoing = request.body().ok().and_then(|body| Some((body.write().ok()?, body)));
        let response = outgoing_handler::handle(request, Some(options)).map_err(|error| error.to_string())?;
        let deadline_ms = WasiClock.monotonic_ms() + limits::INVOCATION_MS;
        Ok(Self {
            sending: outgoing,
            unsent: body.into(),
            receiving: None,
            received: Vec::new(),
            response,
            deadline_ms,
        })
    }

    pub fn events(&self) -> impl Iterator<Item = Pollable> {
        let incoming = self
            .receiving
            .as_ref()
            .map_or_else(|| self.response.subscribe(), |(stream, ..)| stream.subscribe());
        self.sending.iter().map(|(stream, _)| stream.subscribe()).chain([incoming])
    }

    /// Waits for the reply.
    pub fn finish(mut self) -> Reply {
        loop {
            if let Some(reply) = self.advance() {
                return reply;
            }
            poll(&Vec::from_iter(&Vec::from_iter(self.events())));
        }
    }

    /// Does what can be done without a wait. Returns the reply once there is one.
    pub fn advance(&mut self) -> Option<Reply> {
        if WasiClock.monotonic_ms() >= self.deadline_ms {
            return Some(Reply::Overran);
        }
        self.send();
        if self.receiving.is_none() {
            let response = match self.response.get()?.ok()? {
                Ok(response) => response,
                Err(wasi::ErrorCode::ConnectionReadTimeout) => return Some(Reply::Overran),
                Err(
                    wasi::ErrorCode::ConnectionTerminated
                    | wasi::ErrorCode::HttpProtocolError
                    | wasi::ErrorCode::HttpResponseIncomplete,
                ) => return Some(Reply::Cut),
                Err(error) => return Some(Reply::Lost(error.to_string())),
            };
            let Some(body) = response.consume().ok().and_then(|body| Some((body.stream().ok()?, body)))
            else {
                return Some(Reply::Lost("the platform gave no body".into()));
            };
            self.receiving = Some((body.0, body.1, response));
        }
        let (stream, _, response) = self.receiving.as_ref()?;
        while self.received.len() <= limits::INVOCATION_BYTES {
            match stream.read(limits::INVOCATION_BYTES as u64) {
                Ok(data) if data.is_empty() => return None,
                Ok(data) if self.received.is_empty() => self.received = data,
                Ok(data) => self.received.extend(data),
                Err(StreamError::LastOperationFailed(_)) => return Some(Reply::Cut),
                Err(StreamError::Closed) => {
                    let headers = transport::headers(&response.headers()).unwrap_or_default();
                    let body = std::mem::take(&mut self.received);
                    return Some(Reply::Answered { status: response.status(), headers, body });
                }
            }
        }
        Some(Reply::Overran)
    }

    /// A failure to send shows in the response.
    fn send(&mut self) {
        let Some((stream, _)) = &self.sending else { return };
        while !self.unsent.is_empty() {
            match transport::write_at_once(stream, &self.unsent) {
                Some(0) => return,
                Some(bytes) => _ = self.unsent.split_to(bytes),
                None => break,
            }
        }
        if let Some((stream, body)) = self.sending.take() {
            drop(stream);
            _ = wasi::OutgoingBody::finish(body, None);
        }
    }
}

fn prepare(
    method: &wasi::Method,
    url: &str,
    headers: &[(&str, &str)],
    body_bytes: usize,
) -> Option<(wasi::OutgoingRequest, wasi::RequestOptions)> {
    let url: http::Uri = url.parse().ok()?;
    let length = body_bytes.to_string();
    let headers = headers.iter().copied().chain([("content-length", length.as_str())]);
    let headers =
        wasi::Fields::from_list(&Vec::from_iter(headers.map(|(name, value)| (name.into(), value.into()))))
            .ok()?;
    let request = wasi::OutgoingRequest::new(headers);
    let scheme = if url.scheme_str() == Some("https") { wasi::Scheme::Https } else { wasi::Scheme::Http };
    request.set_method(method).ok()?;
    request.set_scheme(Some(&scheme)).ok()?;
    request.set_authority(Some(url.authority()?.as_str())).ok()?;
    request.set_path_with_query(Some(url.path_and_query()?.as_str())).ok()?;
    let options = wasi::RequestOptions::new();
    // A platform may have a time-out of its own, and refuse ours.
    _ = options.set_first_byte_timeout(Some(limits::INVOCATION_MS * NANOS_PER_MS));
    Some((request, options))
}
