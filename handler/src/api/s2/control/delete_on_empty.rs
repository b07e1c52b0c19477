//! Delete-on-empty: the task that deletes a stream once it has been empty for long enough.

use std::ops::ControlFlow;

use super::{deletion, empty_check, subject};
use crate::base::Env;
use crate::base::due::Progress;
use crate::base::store::{StoreError, Tx};
use crate::log::{Head, LogId, ReadError, Reader, Want, Writer};

/// How soon to look again at a stream that changed during its check.
const RETRY_MS: u64 = 1000;

/// Deletes the stream, or sets its next check.
///
/// The transaction reads the config and the head, so an append or a new config that races with it wins.
pub fn run(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    let Some((address, stream)) = subject::stream(tx, subject)? else { return Ok(Progress::Done) };
    empty_check::cancel(tx, &address, &stream)?;
    let Some(writer) = Writer::open(tx, stream.log)?.filter(|_| stream.config.min_age_secs > 0) else {
        return Ok(Progress::Done);
    };
    let now_ms = tx.now_ms();
    let mut due_ms = empty_check::old_enough_at_ms(&stream, writer.head().last_append_ms);
    if due_ms <= now_ms {
        due_ms = match occupied_until_ms(env, stream.log, writer.head(), now_ms) {
            Ok(until_ms) => until_ms,
            Err(ReadError::Deleted) => now_ms + RETRY_MS,
            Err(ReadError::Store(error)) => return Err(error),
        };
    }
    if due_ms <= now_ms {
        deletion::remove_stream(tx, &address, &stream)?;
    } else {
        empty_check::set_by(tx, &address, &stream, due_ms)?;
    }
    Ok(Progress::Done)
}

/// A time before which the log with this head cannot be empty, short of a trim. Zero if it is empty now.
fn occupied_until_ms(env: &Env, log: LogId, head: &Head, now_ms: u64) -> Result<u64, ReadError> {
    let reader = Reader::open(env, log)?;
    if reader.head().tail != head.tail {
        return Ok(now_ms + RETRY_MS);
    }
    // The newest record usually lives longest, but not after the retention has been shortened.
    let mut until_ms = 0;
    for seq_num in [head.tail.seq_num.saturating_sub(1), 0] {
        reader.read(seq_num, now_ms, Want { records: 1, metered_bytes: 1 }, |record| {
            until_ms = until_ms.max(record.expires_at_ms);
            Ok::<_, ReadError>(ControlFlow::Break(()))
        })?;
    }
    Ok(until_ms)
}
