//! The compression of one run of bytes in a segment.
//!
//! LZ4 unpacks several times as fast as anything else in pure Rust, so it is the rule. Deflate packs tighter,
//! and is for small records, where a read spends its time on each record rather than on each byte.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use super::varint;
use crate::base::keyspace::Fields;
use crate::base::limits;
use crate::base::store::StoreError;

const RAW: u8 = 0;
const LZ4: u8 = 1;
const DEFLATE: u8 = 2;

const DEFLATE_LEVEL: u32 = 3;

/// Appends a byte for the codec, the lengths before and after, and the bytes.
///
/// Deflate is tried, if `may_deflate`, where LZ4 leaves more than three tenths. A codec must save an eighth.
pub fn pack(out: &mut Vec<u8>, raw: &[u8], may_deflate: bool) {
    let saves = |packed: &[u8], than: &[u8]| packed.len() < than.len() - than.len() / 8;
    let lz4 = lz4_flex::block::compress(raw);
    let (mut codec, mut best) = if saves(&lz4, raw) { (LZ4, lz4.as_slice()) } else { (RAW, raw) };
    let deflated =
        (may_deflate && codec == LZ4 && best.len() > raw.len() * 3 / 10).then(|| deflate(raw)).flatten();
    if let Some(deflated) = deflated.as_deref().filter(|deflated| saves(deflated, best)) {
        (codec, best) = (DEFLATE, deflated);
    }
    out.push(codec);
    varint::put(out, raw.len() as u64);
    varint::put(out, best.len() as u64);
    out.extend_from_slice(best);
}

/// `None` if it would not be smaller.
fn deflate(raw: &[u8]) -> Option<Vec<u8>> {
    let (mut packer, mut out) =
        (Compress::new(Compression::new(DEFLATE_LEVEL), false), Vec::with_capacity(raw.len()));
    matches!(packer.compress_vec(raw, &mut out, FlushCompress::Finish), Ok(Status::StreamEnd)).then_some(out)
}

pub struct Packed<'a> {
    codec: u8,
    raw_len: usize,
    bytes: &'a [u8],
}

impl<'a> Packed<'a> {
    /// Takes what `pack` wrote, without unpacking it.
    pub fn take(fields: &mut Fields<'a>) -> Result<Self, StoreError> {
        let [codec] = fields.array()?;
        let mut len = || match varint::take(fields)? {
            len if len <= 2 * limits::VALUE_BYTES as u64 => Ok(len as usize),
            _ => Err(StoreError::corrupt("segment")),
        };
        let (raw_len, len) = (len()?, len()?);
        Ok(Self { codec, raw_len, bytes: fields.bytes(len)? })
    }

    pub fn unpack<'b>(&'b self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8], StoreError> {
        if self.codec == RAW {
            return Ok(self.bytes);
        }
        if buffer.len() < self.raw_len {
            buffer.resize(self.raw_len, 0);
        }
        let raw = &mut buffer[..self.raw_len];
        let len = match self.codec {
            LZ4 => lz4_flex::block::decompress_into(self.bytes, raw).ok(),
            DEFLATE => {
                let mut unpacker = Decompress::new(false);
                let status = unpacker.decompress(self.bytes, raw, FlushDecompress::Finish);
                matches!(status, Ok(Status::StreamEnd)).then(|| unpacker.total_out() as usize)
            }
            _ => None,
        };
        if len == Some(self.raw_len) { Ok(raw) } else { Err(StoreError::corrupt("segment")) }
    }
}
