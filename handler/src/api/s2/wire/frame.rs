//! The frames of an S2S session: a length of three bytes, a flag byte and a payload.

use std::borrow::Cow;

use super::compression::Codec;
use super::error::Error;

pub const CONTENT_TYPE: &str = "s2s/proto";

/// The most that a frame's length may say. It counts the flag byte too.
const MAX_LEN: usize = 2 * 1024 * 1024;
const LEN_BYTES: usize = 3;
const TERMINAL: u8 = 0x80;
const CODEC: u8 = 0x60;
const RECONNECT: u8 = 0x10;

/// Takes a client's frame off the front of `input` and returns its payload, decompressed.
///
/// While the frame is incomplete, this returns `None` and takes nothing. A bad length is refused at once.
pub fn decode<'a>(input: &mut &'a [u8]) -> Result<Option<Cow<'a, [u8]>>, String> {
    let Some((&[high, middle, low], rest)) = input.split_first_chunk::<LEN_BYTES>() else { return Ok(None) };
    let len = u32::from_be_bytes([0, high, middle, low]) as usize;
    if !(1..=MAX_LEN).contains(&len) {
        return Err(format!("a frame's length must be 1 to {MAX_LEN}, not {len}"));
    }
    let Some(([flags, payload @ ..], rest)) = rest.split_at_checked(len) else { return Ok(None) };
    *input = rest;
    let codec = match flags & CODEC {
        _ if flags & TERMINAL != 0 => return Err("a client must not send a terminal frame".into()),
        0x00 => return Ok(Some(payload.into())),
        0x20 => Codec::Zstd,
        0x40 => Codec::Gzip,
        _ => return Err("a frame names an unknown compression".into()),
    };
    codec.expand(payload, MAX_LEN - 1).map(|payload| Some(payload.into()))
}

/// How long `input` must be for `decode` to take a frame off it, as far as that shows yet.
pub(crate) fn needed_len(input: &[u8]) -> usize {
    let len = |&[high, middle, low]: &[u8; LEN_BYTES]| u32::from_be_bytes([0, high, middle, low]) as usize;
    LEN_BYTES + input.first_chunk().map(len).filter(|len| *len <= MAX_LEN).unwrap_or(0)
}

/// Starts a regular frame, whose payload the caller then writes.
pub(crate) fn open(out: &mut Vec<u8>) {
    out.extend_from_slice(&[0; LEN_BYTES + 1]);
}

/// Ends the frame that was opened at `start`.
pub(crate) fn close(out: &mut [u8], start: usize) {
    let len = (out.len() - start - LEN_BYTES) as u32;
    out[start..start + LEN_BYTES].copy_from_slice(&len.to_be_bytes()[1..]);
}

/// Marks the frame at `start` as advising the client to end its session and open another.
pub(crate) fn advise_reconnect(out: &mut [u8], start: usize) {
    out[start + LEN_BYTES] |= RECONNECT;
}

/// Writes the frame that ends a session with an error.
pub(crate) fn put_terminal(out: &mut Vec<u8>, error: &Error) {
    let start = out.len();
    out.extend_from_slice(&[0, 0, 0, TERMINAL]);
    out.extend_from_slice(&error.status().to_be_bytes());
    out.extend_from_slice(error.body().as_bytes());
    close(out, start);
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_frame_decodes_once_it_is_whole_and_not_before(payload in vec(any::<u8>(), 0..300), next: u8) {
            let mut bytes = Vec::new();
            open(&mut bytes);
            bytes.extend(&payload);
            close(&mut bytes, 0);
            for len in 0..bytes.len() {
                let mut input = &bytes[..len];
                prop_assert_eq!((decode(&mut input), input.len()), (Ok(None), len));
                prop_assert!((len + 1..=bytes.len()).contains(&needed_len(input)));
            }
            bytes.push(next);
            let mut input = &bytes[..];
            prop_assert_eq!((decode(&mut input), input), (Ok(Some(payload.into())), &[next][..]));
        }
    }
}
