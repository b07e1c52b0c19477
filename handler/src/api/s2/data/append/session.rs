//! An append session: frames of batches come in, and an ack goes out for each, in order.
//!
//! The frames that arrived while one commit was being synced share the next.

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::commit::Appender;
use super::decode;
use crate::api::http::exchange::{Arrival, BodyError};
use crate::api::http::step::{Step, Until, Wait, Wake};
use crate::api::s2::access::{Caller, Credential};
use crate::api::s2::call::{Call, RecordHeaders};
use crate::api::s2::control::streams;
use crate::api::s2::wire::cipher::{KeyText, StreamKey};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::{self, frame};
use crate::base::{Env, limits};
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys};
use crate::log::{self, LogId};

#[derive(Serialize, Deserialize)]
pub struct AppendSession {
    credential: Credential,
    address: Address,
    /// The session stays with this stream, and never goes on to a newer one of the same name.
    log: LogId,
    key: Option<KeyText>,
    /// When acks began to advise the client to reconnect, by the monotonic clock.
    advised_at_ms: Option<u64>,
}

impl AppendSession {
    /// Finds or creates the stream, so that the response headers need not wait for a frame.
    pub fn open(
        call: &Call,
        address: Address,
        RecordHeaders { config, key }: RecordHeaders,
    ) -> Result<Step<Self>> {
        let stream = call
            .env
            .transact(|tx| streams::get_or_create(tx, &address, &config, |basin| basin.create_on_append))?;
        StreamKey::new(stream.log, stream.cipher, key.as_ref())?;
        let session =
            Self { credential: call.caller.credential(), address, log: stream.log, key, advised_at_ms: None };
        Ok(Step::then(Vec::new(), wait(call.env, 0, &[]), session)
            .headed(wire::session_head(frame::CONTENT_TYPE)))
    }

    pub fn resume(mut self, env: &Env, wake: &Wake) -> Step<Self> {
        let mut out = Vec::new();
        match self.advance(env, wake, &mut out) {
            Ok(Some(wait)) => Step::then(out, wait, self),
            Ok(None) => Step::last(out),
            Err(error) => {
                frame::put_terminal(&mut out, &error);
                Step::last(out)
            }
        }
    }

    /// On an error, `out` holds the acks that must go ahead of it.
    fn advance(&mut self, env: &Env, wake: &Wake, out: &mut Vec<u8>) -> Result<Option<Wait>> {
        let caller = self.credential.caller(env)?;
        let (mut rest, mut batches) = (wake.input, Vec::new());
        let decoded = decode_frames(&caller, &mut rest, &mut batches);
        // A client that takes the advice ends the session itself, and has no batch to send twice.
        if env.time_left_ms() <= limits::HAND_OVER_MS || env.store.draining() {
            self.advised_at_ms.get_or_insert_with(|| env.clock.monotonic_ms());
        }
        if !batches.is_empty() {
            self.commit(env, &batches, out)?;
        }
        let is_starved = decoded?;
        match wake.ending.filter(|_| is_starved) {
            Some(Arrival::End) if rest.is_empty() => Ok(None),
            Some(Arrival::End) => Err(Code::BadFrame.with("the body ended inside a frame")),
            _ if self.is_out_of_time(env) => Err(Error::draining()),
            // The host has no memory for the next frame, or has waited too long for it.
            Some(Arrival::Nothing) => Err(Error::draining()),
            Some(_) if env.store.draining() => Err(Error::draining()),
            Some(_) => Err(Code::ClientHangup.with(BodyError::Broken)),
            None => Ok(Some(wait(env, wake.input.len() - rest.len(), rest))),
        }
    }

    fn is_out_of_time(&self, env: &Env) -> bool {
        let is_late =
            |at_ms| env.time_left_ms() == 0 || env.clock.monotonic_ms() >= at_ms + limits::HAND_OVER_MS;
        self.advised_at_ms.is_some_and(is_late)
    }

    fn commit(&self, env: &Env, batches: &[Batch], out: &mut Vec<u8>) -> Result<()> {
        let outcome = env.transact(|tx| {
            tx.prefetch(&[&keys::stream(&self.address), &log::head_key(self.log)])?;
            let stream = Stream::get(tx, &self.address)?.filter(|stream| stream.log == self.log);
            let stream = stream.ok_or_else(Error::stream_deletion_pending)?.active()?;
            let mut appender = Appender::open(tx, &self.address, stream)?;
            let outcome = appender.write(tx, self.key.as_ref(), batches)?;
            appender.save(tx).map(|()| outcome)
        })?;
        for ack in &outcome.acks {
            let start = out.len();
            frame::open(out);
            ack.put_protobuf(out, outcome.tail);
            frame::close(out, start);
            if self.advised_at_ms.is_some() {
                frame::advise_reconnect(out, start);
            }
        }
        outcome.refusal.map_or(Ok(()), Err)
    }
}

/// The wait for the frame that starts with `rest`.
fn wait(env: &Env, taken_bytes: usize, rest: &[u8]) -> Wait {
    Wait {
        until: Until::Input { taken_bytes, min_bytes: frame::needed_len(rest) },
        timeout_ms: limits::HEARTBEAT_MS.min(env.time_left_ms()),
    }
}

/// Takes frames off `input` until there are enough for one commit. Returns whether it ran out of them first.
fn decode_frames(caller: &Caller, input: &mut &[u8], batches: &mut Vec<Batch>) -> Result<bool> {
    let mut weight = 0;
    while weight < limits::APPEND_GROUP_BYTES {
        let Some(payload) = frame::decode(input).map_err(|reason| Code::BadFrame.with(reason))? else {
            return Ok(true);
        };
        let batch = decode::protobuf(&payload, Code::BadFrame)?;
        batch.authorize(caller)?;
        // A payload may be mostly fields that are ignored, and its batch has room for them all.
        weight += batch.weight().max(payload.len());
        batches.push(batch);
    }
    Ok(false)
}
