//! A unary read: one batch, which is what is there now or else the first to arrive within the wait.

use super::cursor::Cursor;
use super::session::Timers;
use crate::api::http::step::Wait;
use crate::api::s2::wire::error::Result;
use crate::base::Env;

/// Writes the whole answer, or else nothing and returns what to wait for.
pub fn advance(
    env: &Env,
    cursor: &mut Cursor,
    timers: &mut Timers,
    now_ms: u64,
    out: &mut Vec<u8>,
) -> Result<Option<Wait>> {
    if cursor.put_batch(out, now_ms)? {
        return Ok(None);
    }
    let patience_ms = timers.patience_ms(cursor, env.clock.monotonic_ms());
    if cursor.is_finished() || patience_ms == 0 || env.must_wind_up() {
        cursor.place.encoding.put_end(out);
        return Ok(None);
    }
    cursor.wait(patience_ms).map(Some)
}
