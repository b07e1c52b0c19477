//! A log's head: all that must outlive its records, and the newest of them.
//!
//! It is stored as nine numbers of 8 bytes, a byte of flags, the fencing token after a length byte,
//! `freed_below`, and the open chunk.

use super::{Position, chunk};
use crate::base::keyspace::Fields;
use crate::base::store::{StoreError, checksum};

const CLOSED: u8 = 1;
/// Heads that were last written in format 1 lack it.
const HAS_FREED_BELOW: u8 = 2;
const MERGE_PENDING: u8 = 4;
const DIVIDED: u8 = 8;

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
    /// The catalog has stored how the log is divided among readers. Until then they need not look.
    pub(crate) is_divided: bool,
    /// At most 255 bytes.
    pub fencing_token: String,
    /// The due time of the task that will free the newest records, or 0 if there is none.
    pub(super) reclaim_due_ms: u64,
    /// The usage subject, besides the log itself, that its storage counts towards.
    pub(super) owner: u64,
    pub(super) written_bytes: u64,
    pub(super) reclaimed_bytes: u64,
    /// No record from this number on has been freed, so a gap there is damage.
    pub(super) freed_below: u64,
    /// A task will merge the chunks that are sealed from now on.
    pub(super) is_merge_pending: bool,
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
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = HAS_FREED_BELOW
            | flag(CLOSED, self.closed)
            | flag(MERGE_PENDING, self.is_merge_pending)
            | flag(DIVIDED, self.is_divided);
        let (numbers, freed_below) = (numbers.map(u64::to_be_bytes), self.freed_below.to_be_bytes());
        let parts =
            [numbers.as_flattened(), &[flags, token.len() as u8], token, &freed_below, &self.open_chunk];
        let mut value =
            Vec::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + checksum::BYTES);
        parts.iter().for_each(|part| value.extend_from_slice(part));
        value
    }

    pub(super) fn decode(value: &[u8]) -> Result<Self, StoreError> {
        let mut fields = Fields::of("log head", value);
        let mut head = Self {
            tail: Position { seq_num: fields.number()?, timestamp: fields.number()? },
            trim_point: fields.number()?,
            last_append_ms: fields.number()?,
            latest_expiry_ms: fields.number()?,
            reclaim_due_ms: fields.number()?,
            owner: fields.number()?,
            written_bytes: fields.number()?,
            reclaimed_bytes: fields.number()?,
            ..Self::default()
        };
        let [flags, token_len] = fields.array()?;
        (head.closed, head.is_merge_pending) = (flags & CLOSED != 0, flags & MERGE_PENDING != 0);
        head.is_divided = flags & DIVIDED != 0;
        head.fencing_token = String::from_utf8_lossy(fields.bytes(token_len.into())?).into_owned();
        let freed_below = (flags & HAS_FREED_BELOW != 0).then(|| fields.number()).transpose()?;
        head.open_chunk = fields.rest().to_vec();
        head.freed_below =
            freed_below.unwrap_or(if head.reclaimed_bytes == 0 { 0 } else { head.open_seq_num() });
        Ok(head)
    }
}
