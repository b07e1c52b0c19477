//! Decompression of bodies and frames, with a bound on what they expand to. Nothing is sent compressed.

use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::base::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Zstd,
    Gzip,
}

impl Codec {
    /// Parses `Content-Encoding`.
    pub fn from_header(value: &str) -> Result<Option<Self>, String> {
        match value.trim().to_ascii_lowercase().as_str() {
            "identity" => Ok(None),
            "zstd" => Ok(Some(Self::Zstd)),
            "gzip" => Ok(Some(Self::Gzip)),
            _ => Err("expected `gzip`, `zstd` or `identity`".into()),
        }
    }

    pub fn expand(self, data: &[u8], max_bytes: usize) -> Result<Vec<u8>, String> {
        let mut out = Vec::new();
        match self {
            Self::Gzip => drain(MultiGzDecoder::new(data), &mut out, max_bytes),
            Self::Zstd => expand_zstd(data, &mut out, max_bytes),
        }
        .map_err(|error| format!("cannot decompress: {error}"))?;
        Ok(out)
    }
}

fn expand_zstd(mut data: &[u8], out: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    while !data.is_empty() {
        let mut frame = StreamingDecoder::new_with_max_window_size(&mut data, limits::ZSTD_WINDOW_BYTES)
            .map_err(io::Error::other)?;
        drain(&mut frame, out, max_bytes)?;
        let stated = frame.decoder.get_checksum_from_data();
        if stated.is_some() && stated != frame.decoder.get_calculated_checksum() {
            return Err(io::Error::other("the checksum does not match"));
        }
    }
    Ok(())
}

fn drain(decoder: impl Read, out: &mut Vec<u8>, max_bytes: usize) -> io::Result<()> {
    decoder.take((max_bytes + 1 - out.len()) as u64).read_to_end(out)?;
    if out.len() > max_bytes {
        return Err(io::Error::other(format!("it expands to more than {max_bytes} bytes")));
    }
    Ok(())
}
