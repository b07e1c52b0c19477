//! A read session: it catches up, and then follows the tail.
//!
//! Each step gives at most one batch, so a slow client costs no more memory than a quick one.

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use crate::api::http::step::{Until, Wait};
use crate::api::s2::wire::error::{Error, Result};
use crate::base::{Env, limits};

/// When a waiting read has something to do although no record has come, by the monotonic clock.
#[derive(Default, Serialize, Deserialize)]
pub struct Timers {
    /// The first heartbeat is due as soon as the tail is reached.
    heartbeat_at_ms: Option<u64>,
    give_up_at_ms: Option<u64>,
}

impl Timers {
    /// How much longer the read stays idle at the tail. The time runs from the first call after a batch.
    pub fn patience_ms(&mut self, cursor: &Cursor, at_ms: u64) -> u64 {
        self.give_up_at_ms.get_or_insert(at_ms.saturating_add(cursor.wait_ms())).saturating_sub(at_ms)
    }
}

/// Writes what there is to send now, and returns what to wait for, unless the read is over.
pub fn advance(
    env: &Env,
    cursor: &mut Cursor,
    timers: &mut Timers,
    now_ms: u64,
    out: &mut Vec<u8>,
) -> Result<Option<Wait>> {
    let has_batch = cursor.put_batch(out, now_ms)?;
    if cursor.is_finished() || (cursor.is_at_tail() && cursor.wait_ms() == 0) {
        return Ok(None);
    }
    let at_ms = env.clock.monotonic_ms();
    if has_batch {
        timers.give_up_at_ms = None;
    }
    if cursor.is_at_tail() && timers.heartbeat_at_ms.is_none_or(|due_ms| !has_batch && due_ms <= at_ms) {
        cursor.place.encoding.put_heartbeat(out, now_ms, cursor.tail(), cursor.unmarked_start());
    }
    if !out.is_empty() && (cursor.is_at_tail() || timers.heartbeat_at_ms.is_some()) {
        timers.heartbeat_at_ms = Some(at_ms + limits::HEARTBEAT_MS);
    }
    if env.must_wind_up() {
        return Err(Error::draining());
    }
    if !cursor.is_at_tail() {
        return Ok(Some(Wait { until: Until::Sent, timeout_ms: 0 }));
    }
    let silence_ms = timers.heartbeat_at_ms.unwrap_or(at_ms).saturating_sub(at_ms);
    match timers.patience_ms(cursor, at_ms) {
        0 => Ok(None),
        patience_ms => cursor.wait(patience_ms.min(silence_ms)).map(Some),
    }
}
