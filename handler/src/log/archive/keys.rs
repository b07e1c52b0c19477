//! The archive's keys, after `Space::Archive`.
//!
//! | Key | Value |
//! |---|---|
//! | `o`, log id, last sequence number, nonce | an object |
//! | `q`, due time, kind, log id | a job: the first of its records, and the number after the last |
//! | `s`, what is deleted | the key that the survey has got to, or nothing once it is done |

use crate::base::Deletes;
use crate::base::keyspace::{Fields, Key, Space};
use crate::base::store::Range;
use crate::log::LogId;
use crate::log::stub::ObjectId;

pub fn all_objects() -> Key {
    Space::Archive.key().bytes("o")
}

pub fn objects(log: LogId) -> Key {
    all_objects().number(log.0)
}

/// The objects of a log that reach a record.
pub fn objects_from(log: LogId, seq_num: u64) -> Range {
    objects(log).range().from(&objects(log).number(seq_num))
}

pub fn object(id: ObjectId) -> Key {
    objects(id.log).number(id.last_seq_num).number(id.nonce)
}

pub fn object_id(key: &[u8]) -> Option<ObjectId> {
    let mut fields = Fields::of("key", key.get(all_objects().len()..)?);
    let mut number = || fields.number().ok();
    Some(ObjectId { log: LogId(number()?), last_seq_num: number()?, nonce: number()? })
}

pub fn jobs() -> Key {
    Space::Archive.key().bytes("q")
}

pub fn jobs_until(now_ms: u64) -> Range {
    Range::new(jobs(), jobs().number(now_ms.saturating_add(1)))
}

pub fn survey(deletes: Deletes) -> Key {
    Space::Archive.key().bytes([b's', deletes as u8])
}
