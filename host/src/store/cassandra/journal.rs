//! The journal: groups that are committed but not yet in the tree. The bytes of a group are stored data.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::{Buf, BufMut, Bytes};

use super::blobs::Blob;
use super::page::{put_field, take_field};
use crate::store::Result;
use crate::store::buffer::Group;

const DELETE_RANGE: u8 = 0;
const DELETE: u8 = 1;
const PUT: u8 = 2;

pub fn encode(group: &Group) -> Bytes {
    let mut bytes = Vec::with_capacity(group.bytes);
    let ranges = group.range_deletes.iter().map(|range| (DELETE_RANGE, &range.start, Some(&range.end)));
    let writes = group
        .writes
        .iter()
        .map(|(key, value)| (if value.is_some() { PUT } else { DELETE }, key, value.as_ref()));
    for (kind, first, second) in ranges.chain(writes) {
        bytes.put_u8(kind);
        put_field(&mut bytes, first);
        second.into_iter().for_each(|second| put_field(&mut bytes, second));
    }
    bytes.into()
}

/// The net effect of the journal's groups.
#[derive(Clone, Default)]
pub struct Changes {
    /// The end of each range that is deleted from the tree, by its start. No two touch.
    ranges: BTreeMap<Bytes, Bytes>,
    /// These come after. `None` deletes.
    pub writes: BTreeMap<Bytes, Option<Bytes>>,
}

impl Changes {
    pub fn add(&mut self, blob: Blob, group: Bytes) -> Result<()> {
        self.decode(group).ok_or_else(|| blob.damage("not a group of commits"))
    }

    fn decode(&mut self, mut group: Bytes) -> Option<()> {
        while let Ok(kind) = group.try_get_u8() {
            let key = take_field(&mut group)?;
            match kind {
                DELETE_RANGE => {
                    let end = take_field(&mut group).filter(|end| key < *end)?;
                    self.delete_range(key, end);
                }
                DELETE => _ = self.writes.insert(key, None),
                PUT => _ = self.writes.insert(key, Some(take_field(&mut group)?)),
                _ => return None,
            }
        }
        Some(())
    }

    fn delete_range(&mut self, mut start: Bytes, mut end: Bytes) {
        self.writes.extract_if(start.clone()..end.clone(), |_, _| true).for_each(drop);
        if let Some((earlier, _)) = self.range_from(&start).filter(|(_, its_end)| **its_end >= start) {
            start = earlier.clone();
        }
        for (_, its_end) in self.ranges.extract_if(start.clone()..=end.clone(), |_, _| true) {
            end = end.max(its_end);
        }
        self.ranges.insert(start, end);
    }

    /// The last range that starts at `key` or before it.
    fn range_from(&self, key: &[u8]) -> Option<(&Bytes, &Bytes)> {
        self.ranges.range::<[u8], _>((Unbounded, Included(key))).next_back()
    }

    pub fn ranges(&self) -> usize {
        self.ranges.len()
    }

    pub fn deletes(&self, key: &[u8]) -> bool {
        self.range_from(key).is_some_and(|(_, end)| key < &end[..])
    }

    /// Whether a range deletes every key from `start` up to `end`. `None` is no end.
    pub fn deletes_all(&self, start: &[u8], end: Option<&[u8]>) -> bool {
        self.range_from(start).zip(end).is_some_and(|((_, its_end), end)| end <= &its_end[..])
    }

    pub fn deletes_any(&self, start: &[u8], end: Option<&[u8]>) -> bool {
        let last = self.ranges.range::<[u8], _>((Unbounded, end.map_or(Unbounded, Excluded))).next_back();
        last.is_some_and(|(_, its_end)| start < &its_end[..])
    }
}
