//! A log's head: all that must outlive its records, and the newest of them.
//!
//! It is stored as nine numbers of 8 bytes, a byte for `closed`, the fencing token after a length
//! byte, and the open chunk.

use super::{Position, chunk};
use crate::base::keyspace::Fields;
use crate::base::store::StoreError;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The next sequence number, and the newest record's timestamp.
    pub tail: Position,
    /// Records below this number are hidden.
    pub trim_point: u64,
    /// When the log was last appended to, or else created, by the server's clock.
    pub last_append_ms: u64,
    /// No record expires later than this.
    pub latest_expiry_ms: u64,
    /// The log takes no more records.
    pub closed: bool,
    /// At most 255 bytes.
    pub fencing_token: String,
    /// The due time of the task that will free the newest records, or 0 if there is none.
    pub(super) reclaim_due_ms: u64,
    /// The usage subject, besides the log itself, that its storage counts towards.
    pub(super) owner: u64,
    pub(super) written_bytes: u64,
    pub(super) reclaimed_bytes: u64,
    pub(super) open_chunk: Vec<u8>,
}

impl Head {
    /// The metered size of the records whose space has not been freed.
    pub fn stored_bytes(&self) -> u64 {
        self.written_bytes.saturating_sub(self.reclaimed_bytes)
    }

    /// Records below this number are in sealed chunks.
    pub(super) fn open_seq_num(&self) -> u64 {
        chunk::first_seq_num(&self.open_chunk).unwrap_or(self.tail.seq_num)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let numbers = [
            self.tail.seq_num,
            self.tail.timestamp,
            self.trim_point,
            self.last_append_ms,
            self.latest_expiry_ms,
            self.reclaim_due_ms,
            self.owner,
            self.written_bytes,
            self.reclaimed_bytes,
        ];
        let token = self.fencing_token.as_bytes();
        let flags = [u8::from(self.closed), token.len() as u8];
        [numbers.map(u64::to_be_bytes).as_flattened(), &flags, token, &self.open_chunk].concat()
    }

    pub(super) fn decode(value: &[u8]) -> Result<Self, StoreError> {
        let mut fields = Fields::of("log head", value);
        Ok(Self {
            tail: Position { seq_num: fields.number()?, timestamp: fields.number()? },
            trim_point: fields.number()?,
            last_append_ms: fields.number()?,
            latest_expiry_ms: fields.number()?,
            reclaim_due_ms: fields.number()?,
            owner: fields.number()?,
            written_bytes: fields.number()?,
            reclaimed_bytes: fields.number()?,
            closed: fields.array()? != [0],
            fencing_token: {
                let [len] = fields.array()?;
                String::from_utf8_lossy(fields.bytes(len.into())?).into_owned()
            },
            open_chunk: fields.rest().to_vec(),
        })
    }
}
