//! What stays in the database of a segment that is in the archive: its header, and where its bytes are.

use std::ops::{ControlFlow, Range};

use xxhash_rust::xxh3::xxh3_64;

use super::{LogId, Position, segment};
use crate::base::Env;
use crate::base::keyspace::Fields;
use crate::base::store::{Source, StoreError};

/// What a request is told that needs an archive where there is none.
pub const NO_ARCHIVE: &str =
    "some records are in an archive: give its address with `--archive` (Spin has no such setting)";

/// An object holds segments of one log, end to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectId {
    pub log: LogId,
    pub last_seq_num: u64,
    /// No two uploads share a name, even from a database and its copy.
    pub nonce: u64,
}

impl ObjectId {
    pub fn name(self) -> String {
        format!("logs/{}/{:020}-{:016x}", self.log.0, self.last_seq_num, self.nonce)
    }
}

pub struct Stub {
    pub object: ObjectId,
    bytes: Range<u64>,
    hash: u64,
    /// Until then all of its records are retained, which a look for the oldest needs no fetch to learn.
    pub first_expiry_ms: u64,
}

impl Stub {
    /// The stub of a segment that lies at `offset` in an object.
    pub fn encode(segment: &[u8], object: ObjectId, offset: u64) -> Result<Vec<u8>, StoreError> {
        let mut first_expiry_ms = u64::MAX;
        let _ = segment::visit(segment, Position::default(), |record| {
            first_expiry_ms = first_expiry_ms.min(record.expires_at_ms);
            ControlFlow::<()>::Continue(())
        })?;
        let end = offset + segment.len() as u64;
        let numbers = [object.last_seq_num, object.nonce, offset, end, xxh3_64(segment), first_expiry_ms];
        Ok([&segment::stub_header(segment)?, numbers.map(u64::to_be_bytes).as_flattened()].concat())
    }

    /// `None` for a piece that is not a stub.
    pub fn decode(log: LogId, value: &[u8]) -> Result<Option<Self>, StoreError> {
        if !segment::is_stub(value) {
            return Ok(None);
        }
        let mut fields: Fields = segment::open(value)?.1;
        let object = ObjectId { log, last_seq_num: fields.number()?, nonce: fields.number()? };
        let bytes = fields.number()?..fields.number()?;
        Ok(Some(Self { object, bytes, hash: fields.number()?, first_expiry_ms: fields.number()? }))
    }

    /// The segment, unless the archive has lost or changed it. `next` is the log's object after this one.
    pub fn fetch(
        &self,
        env: &Env,
        source: Source,
        next: Option<ObjectId>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let (archive, _) = env.archive().ok_or_else(|| StoreError::Failed(NO_ARCHIVE.into()))?;
        match archive.read(
            &self.object.name(),
            self.bytes.clone(),
            source,
            next.map(ObjectId::name).as_deref(),
        )? {
            Some(segment) if xxh3_64(&segment) == self.hash => Ok(Some(segment)),
            // The object may have been mended since a cache took it in.
            Some(_) if source == Source::Anywhere => self.fetch(env, Source::Origin, None),
            _ => Ok(None),
        }
    }
}
