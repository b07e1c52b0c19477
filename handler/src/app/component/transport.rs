//! `wasi:http` as a `Request`, a `Body` and a `Sink`.

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use wasip2::http::types as wasi;
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use super::WasiClock;
use crate::api::http::exchange::{Arrival, Body, ClientGone, Content, Request, Response, Sink};
use crate::base::{Clock, limits};

/// The most that one read takes from the host.
const READ_BYTES: u64 = 1024 * 1024;

/// The request is `None` if the host passed on a method or a header that is not valid HTTP.
pub fn receive(incoming: wasi::IncomingRequest) -> (Option<Request>, WasiBody) {
    let request = method(incoming.method()).zip(headers(&incoming.headers())).map(|(method, headers)| {
        let path = incoming.path_with_query().unwrap_or_default();
        Request::new(method, incoming.authority().unwrap_or_default(), &path, headers)
    });
    let is_pending = request.as_ref().is_some_and(|request| request.method != Method::GET);
    (request, WasiBody { open: None, incoming, is_pending })
}

fn method(method: wasi::Method) -> Option<Method> {
    Some(match method {
        wasi::Method::Get => Method::GET,
        wasi::Method::Head => Method::HEAD,
        wasi::Method::Post => Method::POST,
        wasi::Method::Put => Method::PUT,
        wasi::Method::Delete => Method::DELETE,
        wasi::Method::Connect => Method::CONNECT,
        wasi::Method::Options => Method::OPTIONS,
        wasi::Method::Trace => Method::TRACE,
        wasi::Method::Patch => Method::PATCH,
        wasi::Method::Other(name) => name.parse().ok()?,
    })
}

pub fn headers(fields: &wasi::Fields) -> Option<HeaderMap> {
    let entries = fields.entries();
    let mut headers = HeaderMap::try_with_capacity(entries.len()).ok()?;
    for (name, value) in entries {
        headers.try_append(HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?).ok()?;
    }
    Some(headers)
}

/// WASI wants a resource dropped before its parent, and fields drop in order.
pub struct WasiBody {
    open: Option<(InputStream, wasi::IncomingBody)>,
    incoming: wasi::IncomingRequest,
    /// The client may still be sending.
    is_pending: bool,
}

impl WasiBody {
    /// Takes what is left of a request that has its answer, within bounds.
    ///
    /// A host hangs up on a body that is dropped unread, and gives no warning. The client's next request
    /// on that connection would fail, and one that is still sending could miss this answer.
    fn discard_rest(&mut self) {
        if !self.is_pending {
            return;
        }
        let deadline_ms = WasiClock.monotonic_ms() + limits::LINGER_MS;
        let (mut piece, mut bytes) = (Vec::new(), 0);
        while bytes <= limits::DYNAMODB_BODY_BYTES
            && let Some(left_ms) = deadline_ms.checked_sub(WasiClock.monotonic_ms())
            && self.read(&mut piece, left_ms) == Arrival::Data
        {
            bytes += std::mem::take(&mut piece).len();
        }
    }
}

impl Body for WasiBody {
    fn read(&mut self, buffer: &mut Vec<u8>, timeout_ms: u64) -> Arrival {
        if self.open.is_none() {
            self.open = self.incoming.consume().ok().and_then(|body| Some((body.stream().ok()?, body)));
        }
        let Some((stream, _)) = &self.open else { return Arrival::Broken };
        loop {
            match stream.read(READ_BYTES) {
                Ok(data) if data.is_empty() => {
                    if timeout_ms == 0 || !is_ready_within(&stream.subscribe(), timeout_ms) {
                        return Arrival::Nothing;
                    }
                }
                Ok(data) => {
                    if buffer.capacity() == 0 {
                        *buffer = data;
                    } else {
                        buffer.extend_from_slice(&data);
                    }
                    return Arrival::Data;
                }
                Err(StreamError::Closed) => {
                    self.is_pending = false;
                    return Arrival::End;
                }
                Err(StreamError::LastOperationFailed(_)) => return Arrival::Broken,
            }
        }
    }
}

pub fn respond(outparam: wasi::ResponseOutparam, response: Response, request_body: &mut WasiBody) {
    let mut fields: Vec<_> = response
        .headers
        .iter()
        .map(|(name, value)| (name.as_str().to_owned(), value.as_bytes().to_vec()))
        .collect();
    if let Content::Whole(content) = &response.content
        && response.status != http::StatusCode::NO_CONTENT
    {
        fields.push(("content-length".into(), content.len().to_string().into_bytes()));
    }
    let Some((outgoing, body)) = start_response(response.status.as_u16(), &fields) else {
        return wasi::ResponseOutparam::set(outparam, Err(wasi::ErrorCode::InternalError(None)));
    };
    let stream = body.write();
    // What is written by now leaves in one packet with the head. Spin does not set `TCP_NODELAY`, so a second
    // packet would wait for the client to acknowledge the first, which can take 40 ms.
    let sent_bytes = match (&stream, &response.content) {
        (Ok(stream), Content::Whole(content)) => write_at_once(stream, content).unwrap_or(0),
        _ => 0,
    };
    wasi::ResponseOutparam::set(outparam, Ok(outgoing));
    if let Ok(stream) = stream {
        let mut sink = WasiSink { stream, gone: false };
        match response.content {
            Content::Whole(content) => _ = sink.send(&content[sent_bytes..]),
            Content::Streamed(session) => session(request_body, &mut sink),
        }
        // Dropping the body unfinished tells a stalled client that it was cut off.
        if sink.gone {
            return;
        }
    }
    _ = wasi::OutgoingBody::finish(body, None);
    request_body.discard_rest();
}

/// Writes as much as the host takes without a wait, and returns how much that was.
pub fn write_at_once(stream: &OutputStream, data: &[u8]) -> Option<usize> {
    let bytes = usize::try_from(stream.check_write().ok()?).unwrap_or(usize::MAX).min(data.len());
    if bytes > 0 {
        stream.write(&data[..bytes]).ok()?;
    }
    Some(bytes)
}

fn start_response(
    status: u16,
    fields: &[(String, Vec<u8>)],
) -> Option<(wasi::OutgoingResponse, wasi::OutgoingBody)> {
    let outgoing = wasi::OutgoingResponse::new(wasi::Fields::from_list(fields).ok()?);
    outgoing.set_status_code(status).ok()?;
    let body = outgoing.body().ok()?;
    Some((outgoing, body))
}

struct WasiSink {
    stream: OutputStream,
    gone: bool,
}

impl WasiSink {
    fn write_all(&self, mut data: &[u8], pause: &mut dyn FnMut() -> u64) -> Option<()> {
        while !data.is_empty() {
            let bytes = write_at_once(&self.stream, data)?;
            data = &data[bytes..];
            if bytes == 0 {
                let deadline_ms = WasiClock.monotonic_ms() + limits::SEND_STALL_MS;
                let left_ms = || deadline_ms.checked_sub(WasiClock.monotonic_ms());
                while !is_ready_within(&self.stream.subscribe(), pause().min(left_ms()?)) {}
            }
        }
        // A host may close the stream once it has the whole body. If the client has left, the next write tells.
        _ = self.stream.flush();
        Some(())
    }
}

impl Sink for WasiSink {
    fn send(&mut self, data: &[u8]) -> Result<(), ClientGone> {
        self.send_with_pauses(data, &mut || u64::MAX)
    }

    fn send_with_pauses(&mut self, data: &[u8], pause: &mut dyn FnMut() -> u64) -> Result<(), ClientGone> {
        self.gone = self.gone || self.write_all(data, pause).is_none();
        if self.gone { Err(ClientGone) } else { Ok(()) }
    }
}

fn is_ready_within(pollable: &Pollable, timeout_ms: u64) -> bool {
    poll(&[pollable, &super::timer(timeout_ms)]).contains(&0)
}
