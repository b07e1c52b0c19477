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
    let numbers = [(1u8, position.seq_num), (2, position.timestamp)];
    let numbers = numbers.iter().filter(|(_, number)| *number != 0);
    let len: usize = numbers.clone().map(|(_, number)| 1 + encoding::encoded_len_varint(*number)).sum();
    put_prefix(out, field, len + rest.len());
    for (field, number) in numbers {
        out.push(field << 3 | WireType::Varint as u8);
        encoding::encode_varint(*number, out);
    }
    out.extend_from_slice(rest);
}
