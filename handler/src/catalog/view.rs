//! A record of any log, in the form that either API answers with.

use super::Payloads;
use super::changes::{self, ChangeLog};
use super::feeds::of_streams;
use super::streams::payload::{self, Kind};
use crate::base::store::StoreError;
use crate::log::Record;

/// A record as S2 has it.
pub struct S2Record<'a> {
    pub kind: Kind,
    /// As `payload` lays them out.
    pub fields: &'a [u8],
    pub metered_bytes: u64,
}

impl Payloads {
    /// A change record becomes a body, exactly as GetRecords gives it, and is put together in `scratch`.
    pub fn s2_record<'a>(
        self,
        region: &str,
        record: &Record<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<S2Record<'a>, StoreError> {
        if self == Self::Records {
            let (kind, fields) = payload::split(record.payload)?;
            return Ok(S2Record { kind, fields, metered_bytes: record.metered_bytes.into() });
        }
        let mut body = Vec::with_capacity(record.payload.len() + 128);
        changes::write_stored(&mut body, region, record);
        scratch.clear();
        payload::put_body(scratch, &body);
        let metered_bytes = payload::RECORD_METERED_BYTES + body.len() as u64;
        Ok(S2Record { kind: Kind::Data, fields: scratch, metered_bytes })
    }

    /// Appends a record as a change record's JSON. Returns `false`, having written nothing, for a command.
    pub fn write_change(
        self,
        out: &mut Vec<u8>,
        region: &str,
        log: ChangeLog,
        record: &Record,
    ) -> Result<bool, StoreError> {
        match self {
            Self::Records => of_streams::write_record(out, region, log, record),
            Self::Changes => {
                changes::write_stored(out, region, record);
                Ok(true)
            }
        }
    }
}
