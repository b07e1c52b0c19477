//! A read session: it catches up, and then follows the tail.
//!
//! It holds one batch at a time, so a slow client costs no more memory than a quick one.

use super::cursor::Cursor;
use crate::api::http::exchange::Sink;
use crate::api::s2::call::Call;
use crate::api::s2::wire::error::{Error, Result};
use crate::base::limits;

pub fn run(call: &Call, mut cursor: Cursor, sink: &mut dyn Sink) {
    let mut out = Vec::new();
    match deliver(call, &mut cursor, sink, &mut out) {
        Ok(()) => cursor.encoding.put_end(&mut out),
        Err(error) => cursor.encoding.put_error(&mut out, &error),
    }
    cursor.count_delivered(call.env.now_ms());
    if !out.is_empty() {
        _ = sink.send(&out);
    }
}

/// Returns once the read is over or the client has gone. What is left in `out` has yet to be sent.
fn deliver(call: &Call, cursor: &mut Cursor, sink: &mut dyn Sink, out: &mut Vec<u8>) -> Result<()> {
    let env = call.env;
    // These three go by the monotonic clock. The first heartbeat is due as soon as the tail is reached.
    let (mut heartbeat_at_ms, mut give_up_at_ms, mut count_at_ms) = (None, None, 0);
    loop {
        let now_ms = env.now_ms();
        let has_batch = cursor.put_batch(out, now_ms)?;
        if cursor.is_finished() || (cursor.is_at_tail() && cursor.wait_ms() == 0) {
            return Ok(());
        }
        let at_ms = env.clock.monotonic_ms();
        if has_batch {
            give_up_at_ms = None;
        }
        if cursor.is_at_tail() && heartbeat_at_ms.is_none_or(|due_ms| !has_batch && due_ms <= at_ms) {
            cursor.encoding.put_heartbeat(out, now_ms, cursor.tail());
        }
        if !out.is_empty() {
            let sent = sink.send(out);
            out.clear();
            if sent.is_err() {
                return Ok(());
            }
            heartbeat_at_ms =
                (cursor.is_at_tail() || heartbeat_at_ms.is_some()).then_some(at_ms + limits::HEARTBEAT_MS);
        }
        if count_at_ms <= at_ms {
            cursor.count_delivered(now_ms);
            env.flush_usage();
            count_at_ms = at_ms + limits::HEARTBEAT_MS;
        }
        if env.must_wind_up() {
            return Err(Error::draining());
        }
        if cursor.is_at_tail() {
            let give_up_at_ms = *give_up_at_ms.get_or_insert(at_ms.saturating_add(cursor.wait_ms()));
            if give_up_at_ms <= at_ms {
                return Ok(());
            }
            cursor.wait(give_up_at_ms.min(heartbeat_at_ms.unwrap_or(at_ms)).saturating_sub(at_ms))?;
        }
        call.caller.check_still_valid(env)?;
    }
}
