//! `wasi:http`'s outgoing calls as a `Courier`. No call waits for another, even if its peer reads nothing.

use wasip2::http::outgoing_handler;
use wasip2::http::types as wasi;
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use super::{NANOS_PER_MS, WasiClock, timer, transport};
use crate::api::lambda::delivery::Reply;
use crate::app::blocking::round::Courier;
use crate::base::{Clock, limits};

#[derive(Default)]
pub struct WasiCourier {
    calls: Vec<(u64, Call)>,
    ended: Vec<(u64, Reply)>,
}

impl Courier for WasiCourier {
    fn send(&mut self, id: u64, url: &str, body: Vec<u8>) {
        match Call::start(url, body) {
            Ok(call) => self.calls.push((id, call)),
            Err(reason) => self.ended.push((id, Reply::Lost(reason))),
        }
    }

    fn receive(&mut self, timeout_ms: u64) -> Vec<(u64, Reply)> {
        let deadline_ms = WasiClock.monotonic_ms() + timeout_ms;
        loop {
            self.calls
                .retain_mut(|(id, call)| call.advance().map(|reply| self.ended.push((*id, reply))).is_none());
            let left_ms = deadline_ms.saturating_sub(WasiClock.monotonic_ms());
            if !self.ended.is_empty() || left_ms == 0 {
                return std::mem::take(&mut self.ended);
            }
            let events: Vec<_> =
                self.calls.iter().flat_map(|(_, call)| call.events()).chain([timer(left_ms)]).collect();
            poll(&Vec::from_iter(&events));
        }
    }
}

/// WASI wants a resource dropped before its parent, and fields drop in order.
struct Call {
    sending: Option<(OutputStream, wasi::OutgoingBody)>,
    unsent: bytes::Bytes,
    receiving: Option<(InputStream, wasi::IncomingBody, wasi::IncomingResponse)>,
    received: Vec<u8>,
    response: wasi::FutureIncomingResponse,
    deadline_ms: u64,
}

impl Call {
    fn start(url: &str, body: Vec<u8>) -> Result<Self, String> {
        let (request, options) = prepare(url, body.len()).ok_or("the platform does not take its URL")?;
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

    fn events(&self) -> impl Iterator<Item = Pollable> {
        let incoming = self
            .receiving
            .as_ref()
            .map_or_else(|| self.response.subscribe(), |(stream, ..)| stream.subscribe());
        self.sending.iter().map(|(stream, _)| stream.subscribe()).chain([incoming])
    }

    /// Does what can be done without a wait. Returns the reply once there is one.
    fn advance(&mut self) -> Option<Reply> {
        if WasiClock.monotonic_ms() >= self.deadline_ms {
            return Some(Reply::Overran);
        }
        self.send();
        if self.receiving.is_none() {
            let response = match self.response.get()?.ok()? {
                Ok(response) => response,
                Err(wasi::ErrorCode::ConnectionReadTimeout) => return Some(Reply::Overran),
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
                Ok(data) => self.received.extend(data),
                Err(StreamError::LastOperationFailed(_)) => {
                    return Some(Reply::Lost("its answer was cut off".into()));
                }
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

fn prepare(url: &str, body_bytes: usize) -> Option<(wasi::OutgoingRequest, wasi::RequestOptions)> {
    let url: http::Uri = url.parse().ok()?;
    let headers = [("content-type", "application/json".into()), ("content-length", body_bytes.to_string())];
    let headers =
        wasi::Fields::from_list(&headers.map(|(name, value)| (name.into(), value.into_bytes()))).ok()?;
    let request = wasi::OutgoingRequest::new(headers);
    let scheme = if url.scheme_str() == Some("https") { wasi::Scheme::Https } else { wasi::Scheme::Http };
    request.set_method(&wasi::Method::Post).ok()?;
    request.set_scheme(Some(&scheme)).ok()?;
    request.set_authority(Some(url.authority()?.as_str())).ok()?;
    request.set_path_with_query(Some(url.path_and_query()?.as_str())).ok()?;
    let options = wasi::RequestOptions::new();
    // A platform may have a time-out of its own, and refuse ours.
    _ = options.set_first_byte_timeout(Some(limits::INVOCATION_MS * NANOS_PER_MS));
    Some((request, options))
}
