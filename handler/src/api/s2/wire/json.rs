//! JSON helpers. Records are written by hand, since they are most of what the server sends.

use std::fmt;
use std::marker::PhantomData;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use jiff::Timestamp;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::error::{Code, Result};
use crate::api::http::exchange::Response;
use crate::log::Position;

/// How the bytes of a record stand in a JSON string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Raw,
    Base64,
}

impl Format {
    pub fn from_header(value: &str) -> Result<Self, String> {
        match value.trim().to_ascii_lowercase().as_str() {
            "raw" | "json" => Ok(Self::Raw),
            "base64" | "json-binsafe" => Ok(Self::Base64),
            _ => Err("expected `raw` or `base64`".into()),
        }
    }

    /// The bytes that `text` stands for. They may be put in `scratch`.
    pub fn decode<'a>(self, text: &'a str, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if self == Self::Raw {
            return Ok(text.as_bytes());
        }
        scratch.clear();
        STANDARD.decode_vec(text, scratch).map_err(|_| Code::Invalid.with("invalid Base64 encoding"))?;
        Ok(scratch)
    }

    /// Writes `bytes` as a string, quotes included.
    pub fn put(self, out: &mut Vec<u8>, bytes: &[u8]) {
        out.push(b'"');
        match self {
            Self::Raw => match str::from_utf8(bytes) {
                Ok(text) => put_escaped(out, text),
                Err(_) => put_escaped(out, &String::from_utf8_lossy(bytes)),
            },
            Self::Base64 => {
                let start = out.len();
                out.resize(start + bytes.len().div_ceil(3) * 4, 0);
                let written = STANDARD.encode_slice(bytes, &mut out[start..]).unwrap_or(0);
                out.truncate(start + written);
            }
        }
        out.push(b'"');
    }
}

fn put_escaped(out: &mut Vec<u8>, text: &str) {
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + 1);
    loop {
        let (plain, special) = rest.split_at(plain_len(rest));
        out.extend_from_slice(plain);
        let Some((&byte, after)) = special.split_first() else { return };
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => {
                let low = b"0123456789abcdef"[usize::from(byte & 15)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
        rest = after;
    }
}

/// How many bytes at the front need no escape, looking at eight at a time.
fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte below `limit`. Later bytes may be marked falsely, earlier ones not.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let marks = below(word, 0x20) | equal(word, b'"') | equal(word, b'\\');
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\').count()
}

/// Writes `before` and then the number.
pub fn put_number(out: &mut Vec<u8>, before: &str, number: u64) {
    out.extend_from_slice(before.as_bytes());
    // Writing to a vector cannot fail.
    _ = serde_json::to_writer(out, &number);
}

/// Writes `before` and then the position.
pub fn put_position(out: &mut Vec<u8>, before: &str, position: Position) {
    out.extend_from_slice(before.as_bytes());
    put_number(out, r#"{"seq_num":"#, position.seq_num);
    put_number(out, r#","timestamp":"#, position.timestamp);
    out.push(b'}');
}

/// Parses a JSON object. Serde alone would take an array for a struct as well.
pub fn object<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<T> {
    if text.trim_ascii_start().starts_with(b"[") {
        return Err(serde::de::Error::custom("invalid type: array, expected an object"));
    }
    serde_json::from_slice(text)
}

/// As `object`, for a member, which may also be null.
pub fn member<'a, D: Deserializer<'a>, T: Deserialize<'a>>(input: D) -> Result<Option<T>, D::Error> {
    input.deserialize_option(ObjectOrNull(PhantomData))
}

struct ObjectOrNull<T>(PhantomData<T>);

impl<'a, T: Deserialize<'a>> Visitor<'a> for ObjectOrNull<T> {
    type Value = Option<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_none<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'a>>(self, input: D) -> Result<Option<T>, D::Error> {
        input.deserialize_map(self)
    }

    fn visit_map<M: MapAccess<'a>>(self, members: M) -> Result<Option<T>, M::Error> {
        T::deserialize(MapAccessDeserializer::new(members)).map(Some)
    }
}

pub fn response(status: StatusCode, body: &impl Serialize) -> Result<Response<'static>> {
    let body = serde_json::to_vec(body).map_err(|error| Code::Other.with(error))?;
    Ok(Response::whole(status, "application/json", body))
}

pub fn ok(body: &impl Serialize) -> Result<Response<'static>> {
    response(StatusCode::OK, body)
}

/// A time that serializes as RFC 3339.
pub fn time(epoch_ms: u64) -> Timestamp {
    i64::try_from(epoch_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok()).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_bytes_make_a_string_that_parses_back(
            bytes in vec(prop_oneof![3 => 0x1fu8..0x24, 3 => 0x5bu8..0x5e, 20 => b'a'..=b'z', 2 => any::<u8>()], 0..70),
        ) {
            let parsed = |format: Format| {
                let mut out = Vec::new();
                format.put(&mut out, &bytes);
                serde_json::from_slice::<String>(&out).unwrap()
            };
            prop_assert_eq!(parsed(Format::Raw), String::from_utf8_lossy(&bytes));
            prop_assert_eq!(STANDARD.decode(parsed(Format::Base64)).unwrap(), bytes);
        }
    }
}
