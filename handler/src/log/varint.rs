//! Numbers of seven bits to the byte, lowest first, as in protobuf.

use crate::base::keyspace::Fields;
use crate::base::store::StoreError;

pub fn put(out: &mut Vec<u8>, number: u64) {
    prost::encoding::encode_varint(number, out);
}

/// A read takes four of these for each record, and nearly all are one byte long.
#[inline(always)]
pub fn take(fields: &mut Fields) -> Result<u64, StoreError> {
    match fields.rest().first() {
        Some(&byte @ ..0x80) => fields.bytes(1).map(|_| byte.into()),
        _ => take_long(fields),
    }
}

fn take_long(fields: &mut Fields) -> Result<u64, StoreError> {
    let mut rest = fields.rest();
    let number = prost::encoding::decode_varint(&mut rest).map_err(|_| StoreError::corrupt("segment"))?;
    fields.bytes(fields.rest().len() - rest.len()).map(|_| number)
}

/// Writes `number` as its distance from `base`, which is short in either direction if they are close.
pub fn put_near(out: &mut Vec<u8>, number: u64, base: u64) {
    let distance = number.wrapping_sub(base) as i64;
    put(out, ((distance << 1) ^ (distance >> 63)) as u64);
}

#[inline(always)]
pub fn take_near(fields: &mut Fields, base: u64) -> Result<u64, StoreError> {
    take(fields).map(|folded| base.wrapping_add((folded >> 1) ^ (folded & 1).wrapping_neg()))
}
