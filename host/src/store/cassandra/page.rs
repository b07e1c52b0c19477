//! A page of the tree, and its bytes. This is stored data: a change needs a new format version.

use bytes::{Buf, BufMut, Bytes};

use super::blobs::Blob;

const INLINE: u8 = 0;
const APART: u8 = 1;
const PAGE: u8 = 2;

/// A page's items are in key order. Either all lead to pages, each under its first key, or none does.
#[derive(Clone)]
pub struct Item {
    pub key: Bytes,
    pub slot: Slot,
}

#[derive(Clone)]
pub enum Slot {
    Inline(Bytes),
    /// A value that has a blob to itself.
    Apart(Blob),
    Page(Blob),
}

impl Item {
    pub fn encoded_len(&self) -> usize {
        5 + self.key.len() + if let Slot::Inline(value) = &self.slot { 4 + value.len() } else { 20 }
    }
}

pub fn encode(items: &[Item]) -> Bytes {
    let mut bytes = Vec::with_capacity(items.iter().map(Item::encoded_len).sum());
    for Item { key, slot } in items {
        put_field(&mut bytes, key);
        match *slot {
            Slot::Inline(ref value) => {
                bytes.put_u8(INLINE);
                put_field(&mut bytes, value);
            }
            Slot::Apart(Blob((term, number), len)) | Slot::Page(Blob((term, number), len)) => {
                bytes.put_u8(if matches!(slot, Slot::Page(_)) { PAGE } else { APART });
                bytes.put_i64(term);
                bytes.put_i64(number);
                bytes.put_u32(len);
            }
        }
    }
    bytes.into()
}

pub fn decode(mut bytes: Bytes) -> Option<Vec<Item>> {
    let blob = |bytes: &mut Bytes| {
        Some(Blob((bytes.try_get_i64().ok()?, bytes.try_get_i64().ok()?), bytes.try_get_u32().ok()?))
    };
    let mut items = Vec::new();
    while !bytes.is_empty() {
        let key = take_field(&mut bytes)?;
        let slot = match bytes.try_get_u8().ok()? {
            INLINE => Slot::Inline(take_field(&mut bytes)?),
            APART => Slot::Apart(blob(&mut bytes)?),
            PAGE => Slot::Page(blob(&mut bytes)?),
            _ => return None,
        };
        items.push(Item { key, slot });
    }
    Some(items)
}

pub fn put_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.put_u32(field.len() as u32);
    bytes.put_slice(field);
}

pub fn take_field(bytes: &mut Bytes) -> Option<Bytes> {
    let len = bytes.try_get_u32().ok()? as usize;
    (len <= bytes.len()).then(|| bytes.split_to(len))
}
