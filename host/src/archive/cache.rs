//! Parts of objects, up to a size in all. The one that was used longest ago goes first.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use crate::limits;

/// A part counts as this much at least, which keeps the list short enough to search.
const LEAST_PART_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub struct Cache {
    /// The most recently used is at the back.
    parts: VecDeque<Part>,
}

struct Part {
    name: String,
    start: u64,
    bytes: Bytes,
}

impl Cache {
    pub fn get(&mut self, name: &str, wanted: Range<u64>) -> Option<Bytes> {
        let holds = |part: &Part| {
            part.start <= wanted.start
                && wanted.end <= part.start + part.bytes.len() as u64
                && part.name == name
        };
        let part = self.parts.remove(self.parts.iter().rposition(holds)?)?;
        let found =
            part.bytes.slice((wanted.start - part.start) as usize..(wanted.end - part.start) as usize);
        self.parts.push_back(part);
        Some(found)
    }

    pub fn put(&mut self, name: &str, start: u64, bytes: Bytes) {
        self.parts.push_back(Part { name: name.into(), start, bytes });
        let size = |part: &Part| part.bytes.len().max(LEAST_PART_BYTES);
        let mut total: usize = self.parts.iter().map(size).sum();
        while let Some(oldest) = self.parts.pop_front_if(|_| total > limits::ARCHIVE_CACHE_BYTES) {
            total -= size(&oldest);
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.parts.retain(|part| part.name != name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_lies_within_a_part_and_drops_the_least_used_when_full() {
        let (mut cache, half) = (Cache::default(), limits::ARCHIVE_CACHE_BYTES / 2);
        let part = Bytes::from_iter((0..half).map(|at| at as u8));
        cache.put("a", 10, part.clone());
        cache.put("b", 10, part.clone());
        assert_eq!(cache.get("a", 12..14), Some(vec![2, 3].into()));
        assert_eq!((cache.get("a", 9..11), cache.get("a", 11..half as u64 + 11)), (None, None));
        cache.put("c", 10, part);
        assert_eq!(["a", "b", "c"].map(|name| cache.get(name, 10..11).is_some()), [true, false, true]);
    }
}
