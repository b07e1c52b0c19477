//! A record's payload, as the log stores it: a kind byte, and then its fields.
//!
//! The fields are the headers (3) and the body (4) of a `SequencedRecord`, exactly as on the wire, so a
//! protobuf read only copies them. In a sealed record, `cipher` has encrypted them.

use super::proto::{self, Malformed};
use crate::base::store::StoreError;

/// The most records in a batch, appended or read.
pub const BATCH_RECORDS: u64 = 1000;
/// The largest metered size of a batch, and so of a record.
pub const BATCH_METERED_BYTES: u64 = 1024 * 1024;
/// The metered size of an empty record. Its body adds its length, and each header its own and two more.
pub const RECORD_METERED_BYTES: u64 = 8;

const HEADERS: u8 = 3;
const BODY: u8 = 4;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Data = 0,
    Command = 1,
    Sealed = 2,
}

pub fn split(payload: &[u8]) -> Result<(Kind, &[u8]), StoreError> {
    match payload.split_first() {
        Some((0, fields)) => Ok((Kind::Data, fields)),
        Some((1, fields)) => Ok((Kind::Command, fields)),
        Some((2, sealed)) => Ok((Kind::Sealed, sealed)),
        _ => Err(StoreError::corrupt("record")),
    }
}

pub fn put_header(fields: &mut Vec<u8>, name: &[u8], value: &[u8]) {
    proto::put_prefix(fields, HEADERS, proto::bytes_len(name) + proto::bytes_len(value));
    proto::put_bytes(fields, 1, name);
    proto::put_bytes(fields, 2, value);
}

/// The body goes after the headers.
pub fn put_body(fields: &mut Vec<u8>, body: &[u8]) {
    proto::put_bytes(fields, BODY, body);
}

/// Shows each header's name and value to `visit`, and returns the body.
pub fn walk<'a>(
    mut fields: &'a [u8],
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Result<&'a [u8], StoreError> {
    let mut walk = || {
        while let Some((field, value)) = proto::next_field(&mut fields)? {
            if field == u32::from(BODY) {
                return value.bytes();
            }
            let (name, value) = proto::header(value.bytes()?)?;
            visit(name, value);
        }
        Ok(&[][..])
    };
    walk().map_err(|_: Malformed| StoreError::corrupt("record"))
}

pub struct Data<'a> {
    pub headers: Vec<(&'a [u8], &'a [u8])>,
    pub body: &'a [u8],
}

/// The headers and the body in a payload of an unencrypted stream, or `None` if it is a command.
pub fn data(payload: &[u8]) -> Result<Option<Data<'_>>, StoreError> {
    match split(payload)? {
        (Kind::Data, fields) => {
            let mut headers = Vec::new();
            let body = walk(fields, |name, value| headers.push((name, value)))?;
            Ok(Some(Data { headers, body }))
        }
        (Kind::Command, _) => Ok(None),
        (Kind::Sealed, _) => Err(StoreError::corrupt("record")),
    }
}
