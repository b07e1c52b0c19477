//! An append session: frames of batches come in, and an ack goes out for each, in order.
//!
//! The frames that arrived while one commit was being synced share the next.

use super::batch::Batch;
use super::{commit, decode};
use crate::api::http::exchange::{Arrival, Body, BodyError, Response, Sink};
use crate::api::s2::call::{Call, RecordHeaders};
use crate::api::s2::control::streams;
use crate::api::s2::wire::cipher::{KeyText, StreamKey};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::{self, frame};
use crate::base::limits;
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys};
use crate::log::{self, LogId};

struct Session<'a> {
    call: Call<'a>,
    address: Address,
    /// The session stays with this stream, and never goes on to a newer one of the same name.
    log: LogId,
    key: Option<KeyText<'a>>,
    /// What has arrived and is not decoded yet.
    input: Vec<u8>,
    /// How the request body ended, once it has.
    ending: Option<Arrival>,
    /// When acks began to advise the client to reconnect, by the monotonic clock.
    advised_at_ms: Option<u64>,
    out: Vec<u8>,
}

/// Finds or creates the stream, so that the response headers need not wait for a frame.
pub fn open<'a>(call: Call<'a>, address: Address, headers: RecordHeaders<'a>) -> Result<Response<'a>> {
    let RecordHeaders { config, key } = headers;
    let stream = call
        .env
        .transact(|tx| streams::get_or_create(tx, &address, &config, |basin| basin.create_on_append))?;
    StreamKey::new(stream.log, stream.cipher, key)?;
    let mut session = Session {
        call,
        address,
        log: stream.log,
        key,
        input: Vec::new(),
        ending: None,
        advised_at_ms: None,
        out: Vec::new(),
    };
    Ok(wire::session(frame::CONTENT_TYPE, move |body, sink| {
        if let Err(error) = session.run(body, sink) {
            frame::put_terminal(&mut session.out, &error);
            _ = sink.send(&session.out);
        }
    }))
}

impl Session<'_> {
    /// On an error, `out` holds the acks that must go ahead of it.
    fn run(&mut self, body: &mut dyn Body, sink: &mut dyn Sink) -> Result<()> {
        let env = self.call.env;
        let mut is_starved = true;
        loop {
            env.flush_usage();
            self.receive(body, is_starved);
            self.call.caller.check_still_valid(env)?;
            let mut batches = Vec::new();
            let decoded = self.decode(&mut batches);
            // A client that takes the advice ends the session itself, and has no batch to send twice.
            if env.time_left_ms() <= limits::HAND_OVER_MS || env.store.draining() {
                self.advised_at_ms.get_or_insert_with(|| env.clock.monotonic_ms());
            }
            if !batches.is_empty() {
                self.commit(&batches)?;
            }
            is_starved = decoded?;
            if !self.out.is_empty() && sink.send(&self.out).is_err() {
                return Ok(());
            }
            self.out.clear();
            match self.ending.filter(|_| is_starved) {
                Some(Arrival::End) if self.input.is_empty() => return Ok(()),
                Some(Arrival::End) => return Err(Code::BadFrame.with("the body ended inside a frame")),
                _ if self.is_out_of_time() => return Err(Error::draining()),
                Some(_) if env.store.draining() => return Err(Error::draining()),
                Some(_) => return Err(Code::ClientHangup.with(BodyError::Broken)),
                None => {}
            }
        }
    }

    fn is_out_of_time(&self) -> bool {
        let env = self.call.env;
        let is_late =
            |at_ms| env.time_left_ms() == 0 || env.clock.monotonic_ms() >= at_ms + limits::HAND_OVER_MS;
        self.advised_at_ms.is_some_and(is_late)
    }

    /// Takes in what has arrived, up to a bound. If `may_wait`, it waits a while for the first of it.
    fn receive(&mut self, body: &mut dyn Body, may_wait: bool) {
        let mut timeout_ms =
            if may_wait { limits::HEARTBEAT_MS.min(self.call.env.time_left_ms()) } else { 0 };
        while self.ending.is_none() && self.input.len() < limits::APPEND_GROUP_BYTES {
            match body.read(&mut self.input, std::mem::take(&mut timeout_ms)) {
                Arrival::Data => {}
                Arrival::Nothing => break,
                ending => self.ending = Some(ending),
            }
        }
    }

    /// Decodes frames until there are enough for one commit. Returns whether it ran out of them first.
    fn decode(&mut self, batches: &mut Vec<Batch>) -> Result<bool> {
        let (mut rest, mut weight) = (self.input.as_slice(), 0);
        while weight < limits::APPEND_GROUP_BYTES {
            let Some(payload) = frame::decode(&mut rest).map_err(|reason| Code::BadFrame.with(reason))?
            else {
                break;
            };
            let batch = decode::protobuf(&payload, Code::BadFrame)?;
            batch.authorize(&self.call.caller)?;
            // A payload may be mostly fields that are ignored, and its batch has room for them all.
            weight += batch.weight().max(payload.len());
            batches.push(batch);
        }
        self.input.drain(..self.input.len() - rest.len());
        Ok(weight < limits::APPEND_GROUP_BYTES)
    }

    fn commit(&mut self, batches: &[Batch]) -> Result<()> {
        let outcome = self.call.env.transact(|tx| {
            tx.prefetch(&[&keys::stream(&self.address), &log::head_key(self.log)])?;
            let stream = Stream::get(tx, &self.address)?.filter(|stream| stream.log == self.log);
            let stream = stream.ok_or_else(Error::stream_deletion_pending)?.active()?;
            commit::write(tx, &self.address, &stream, self.key, batches)
        })?;
        for ack in &outcome.acks {
            let start = self.out.len();
            frame::open(&mut self.out);
            ack.put_protobuf(&mut self.out, outcome.tail);
            frame::close(&mut self.out, start);
            if self.advised_at_ms.is_some() {
                frame::advise_reconnect(&mut self.out, start);
            }
        }
        outcome.refusal.map_or(Ok(()), Err)
    }
}
