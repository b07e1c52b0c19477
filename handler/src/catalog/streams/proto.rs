//! The protobuf wire format, a field at a time.
//!
//! Derived messages would allocate for every record and header before any limit could be checked.

use prost::encoding::{self, DecodeContext, WireType};

use crate::log::Position;

pub const CONTENT_TYPE: &str = "application/protobuf";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error(transparent)]
    Wire(#[from] prost::DecodeError),
    #[error("failed to decode Protobuf message: {0}")]
    Field(&'static str),
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    /// A wire type that no field of ours has.
    Other,
}

impl<'a> Value<'a> {
    pub fn number(self) -> Result<u64, Malformed> {
        match self {
            Self::Number(number) => Ok(number),
            _ => Err(Malformed::Field("expected a varint")),
        }
    }

    pub fn bytes(self) -> Result<&'a [u8], Malformed> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(Malformed::Field("expected a length-delimited field")),
        }
    }
}

/// Takes the next field, with its number, off the front of `message`.
pub fn next_field<'a>(message: &mut &'a [u8]) -> Result<Option<(u32, Value<'a>)>, Malformed> {
    if message.is_empty() {
        return Ok(None);
    }
    let (field, wire_type) = encoding::decode_key(message)?;
    let value = match wire_type {
        WireType::Varint => Value::Number(encoding::decode_varint(message)?),
        WireType::LengthDelimited => {
            let len = usize::try_from(encoding::decode_varint(message)?).unwrap_or(usize::MAX);
            Value::Bytes(message.split_off(..len).ok_or(Malformed::Field("a field is cut short"))?)
        }
        _ => {
            encoding::skip_field(wire_type, field, message, DecodeContext::default())?;
            Value::Other
        }
    };
    Ok(Some((field, value)))
}

/// The name and the value in a `Header`.
pub fn header(mut message: &[u8]) -> Result<(&[u8], &[u8]), Malformed> {
    let (mut name, mut value) = (&[][..], &[][..]);
    while let Some(field) = next_field(&mut message)? {
        match field {
            (1, field) => name = field.bytes()?,
            (2, field) => value = field.bytes()?,
            _ => {}
        }
    }
    Ok((name, value))
}

/// Starts a field of `len` bytes. Here and below, `field` is under 16, so that its key is one byte.
pub fn put_prefix(out: &mut Vec<u8>, field: u8, len: usize) {
    out.push(field << 3 | WireType::LengthDelimited as u8);
    encoding::encode_varint(len as u64, out);
}

/// Writes nothing for empty bytes, which are the default.
pub fn put_bytes(out: &mut Vec<u8>, field: u8, bytes: &[u8]) {
    if !bytes.is_empty() {
        put_prefix(out, field, bytes.len());
        out.extend_from_slice(bytes);
    }
}

/// The size of what `put_bytes` writes.
pub fn bytes_len(bytes: &[u8]) -> usize {
    if bytes.is_empty() { 0 } else { 1 + encoding::encoded_len_varint(bytes.len() as u64) + bytes.len() }
}

/// Writes a message whose fields 1 and 2 are a position, and whose other fields are `rest`.
///
/// That is a `StreamPosition` if `rest` is empty, and otherwise a `SequencedRecord`.
pub fn put_positioned(out: &mut Vec<u8>, field: u8, position: Position, rest: &[u8]) {
    // Every record that is read passes here, so the start is put together on the stack and copied once.
    let (mut start, mut len) = ([0; 32], 0);
    let mut put = |key: u8, mut number: u64| {
        start[len] = key;
        while number >= 0x80 {
            len += 1;
            start[len] = number as u8 | 0x80;
            number >>= 7;
        }
        start[len + 1] = number as u8;
        len += 2;
    };
    let field_len = |number: u64| if number == 0 { 0 } else { 1 + encoding::encoded_len_varint(number) };
    let message_len = field_len(position.seq_num) + field_len(position.timestamp) + rest.len();
    put(field << 3 | WireType::LengthDelimited as u8, message_len as u64);
    for (field, number) in [(1, position.seq_num), (2, position.timestamp)] {
        if number != 0 {
            put(field << 3 | WireType::Varint as u8, number);
        }
    }
    // A copy of a fixed size needs no call.
    let end = out.len() + len;
    out.extend_from_slice(&start);
    out.truncate(end);
    out.extend_from_slice(rest);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_position_is_written_as_prost_writes_it(numbers: [u64; 2], shifts in [0..=64u32, 0..=64], len in 0..300usize) {
            let [seq_num, timestamp] = [0, 1].map(|at| numbers[at].checked_shr(shifts[at]).unwrap_or(0));
            let (rest, mut message, mut expected, mut out) = (vec![7; len], Vec::new(), vec![9], vec![9]);
            for (field, number) in [(1, seq_num), (2, timestamp)].into_iter().filter(|(_, number)| *number != 0) {
                encoding::uint64::encode(field, &number, &mut message);
            }
            encoding::bytes::encode(3, &[message, rest.clone()].concat(), &mut expected);
            put_positioned(&mut out, 3, Position { seq_num, timestamp }, &rest);
            prop_assert_eq!(out, expected);
        }
    }
}
