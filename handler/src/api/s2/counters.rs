//! What the S2 API counts, and under which names. `metrics` reads the counts back.
//!
//! The names are stored. All but the totals count by the minute.

use super::access::Op;
use crate::base::store::Tx;
use crate::base::{Env, usage};
use crate::catalog::streams::Stream;

/// On the server, or on a basin: calls, by operation.
pub const OPS: &str = "ops/";
/// On a basin: batches, by storage class.
pub const APPEND_OPS: &str = "append-ops/";
/// On a basin: metered bytes, by storage class.
pub const APPEND_BYTES: &str = "append-bytes/";
/// On a basin: reads, `unary` or `streaming`.
pub const READ_OPS: &str = "read-ops/";
/// On a basin: metered bytes.
pub const READ_BYTES: &str = "read-bytes";
/// On the server: streams, by the name of their basin.
pub const STREAMS_CREATED: &str = "streams-created/";
pub const STREAMS_DELETED: &str = "streams-deleted/";
/// On a basin, as a total: its streams.
pub const STREAMS: &str = "streams";
/// On the server, as totals: records.
const RECORDS_IN: &str = "records/s2/in";
const RECORDS_OUT: &str = "records/s2/out";

pub fn request(env: &Env, op: Op) {
    env.usage.borrow_mut().add_total(usage::SERVER, &["requests/s2/", op.name()].concat(), 1);
    if op.is_on_account() {
        basin_op(env, usage::SERVER, op);
    }
}

pub fn basin_op(env: &Env, basin_id: u64, op: Op) {
    add(env, env.now_ms(), basin_id, &[OPS, op.name()].concat(), 1);
}

pub fn appended(tx: &mut Tx, stream: &Stream, batches: usize, records: usize, metered_bytes: u64) {
    tx.usage.add_total(usage::SERVER, RECORDS_IN, records as i64);
    let (now_ms, class) = (tx.now_ms(), stream.config.storage_class.as_str());
    tx.usage.add(now_ms, stream.basin_id, &[APPEND_OPS, class].concat(), batches as i64);
    tx.usage.add(now_ms, stream.basin_id, &[APPEND_BYTES, class].concat(), metered_bytes as i64);
}

pub fn read_started(env: &Env, now_ms: u64, basin_id: u64, is_session: bool) {
    add(env, now_ms, basin_id, &[READ_OPS, if is_session { "streaming" } else { "unary" }].concat(), 1);
}

pub fn delivered(env: &Env, now_ms: u64, basin_id: u64, records: u64, metered_bytes: u64) {
    if metered_bytes > 0 {
        env.usage.borrow_mut().add_total(usage::SERVER, RECORDS_OUT, records as i64);
        add(env, now_ms, basin_id, READ_BYTES, metered_bytes as i64);
    }
}

pub fn stream_created(tx: &mut Tx, basin: &str, basin_id: u64) {
    stream_changed(tx, &[STREAMS_CREATED, basin].concat(), basin_id, 1);
}

pub fn stream_deleted(tx: &mut Tx, basin: &str, basin_id: u64) {
    stream_changed(tx, &[STREAMS_DELETED, basin].concat(), basin_id, -1);
}

fn stream_changed(tx: &mut Tx, name: &str, basin_id: u64, delta: i64) {
    let now_ms = tx.now_ms();
    tx.usage.add(now_ms, usage::SERVER, name, 1);
    tx.usage.add_total(basin_id, STREAMS, delta);
}

fn add(env: &Env, now_ms: u64, subject: u64, name: &str, delta: i64) {
    env.usage.borrow_mut().add(now_ms, subject, name, delta);
}
