//! Reads the entries as of one moment: a B-tree whose pages never change, seen through the journal.

use std::ops::Bound::{Excluded, Included};

use bytes::Bytes;

use super::blobs::{Blob, Blobs, all};
use super::head::State;
use super::journal::Changes;
use super::page::{Item, Slot};
use crate::store::{Entry, Result, Scan, Value};

#[derive(Clone, Default)]
pub struct View {
    pub root: Option<Blob>,
    pub changes: Changes,
}

impl View {
    pub async fn load(blobs: &Blobs, state: &State) -> Result<Self> {
        let mut view = Self { root: state.root, changes: Changes::default() };
        view.add(blobs, &state.journal).await?;
        Ok(view)
    }

    /// Follows further groups of the journal.
    pub async fn add(&mut self, blobs: &Blobs, journal: &[Blob]) -> Result<()> {
        let groups = all(journal.iter().map(|blob| blobs.read(*blob)).collect()).await?;
        journal.iter().zip(groups).try_for_each(|(blob, group)| self.changes.add(*blob, group))
    }

    pub async fn get(&self, blobs: &Blobs, keys: &[Vec<u8>]) -> Result<Vec<Value>> {
        all(keys.iter().map(|key| self.get_one(blobs, key)).collect()).await
    }

    async fn get_one(&self, blobs: &Blobs, key: &[u8]) -> Result<Value> {
        if let Some(value) = self.changes.writes.get(key) {
            return Ok(value.as_deref().map(<[u8]>::to_vec));
        }
        let mut next = self.root.filter(|_| !self.changes.deletes(key));
        while let Some(page) = next {
            let items = blobs.page(page).await?;
            next = match items[..items.partition_point(|item| item.key <= key)].last() {
                Some(Item { slot: Slot::Page(child), .. }) => Some(*child),
                Some(item) if item.key == key => return Ok(Some(entry(blobs, item.clone()).await?.value)),
                _ => None,
            };
        }
        Ok(None)
    }

    pub async fn scan(&self, blobs: &Blobs, scan: &Scan) -> Result<Vec<Entry>> {
        all(self.list(blobs, scan).await?.into_iter().map(|item| entry(blobs, item)).collect()).await
    }

    /// What a scan returns, without fetching the values that are apart.
    pub async fn list(&self, blobs: &Blobs, scan: &Scan) -> Result<Vec<Item>> {
        let (start, end) = (&scan.range.start[..], &scan.range.end[..]);
        let (mut items, mut bytes) = (Vec::new(), 0);
        if start >= end {
            return Ok(items);
        }
        let mut written = self.changes.writes.range::<[u8], _>((Included(start), Excluded(end)));
        let mut next_written = move || if scan.reverse { written.next_back() } else { written.next() };
        let root = self.root.map(|root| (Item { key: Bytes::new(), slot: Slot::Page(root) }, None));
        let mut walk = Walk { blobs, changes: &self.changes, scan, ahead: root.into_iter().collect() };
        let (mut newer, mut older) = (next_written(), walk.next().await?);
        while items.len() < scan.max_entries as usize && bytes < scan.max_bytes as usize {
            let is_first = |key: &Bytes| older.as_ref().is_none_or(|old| (*key < old.key) != scan.reverse);
            let item = if let Some((key, value)) = newer.filter(|(key, _)| is_first(key)) {
                newer = next_written();
                let Some(value) = value else { continue };
                Item { key: key.clone(), slot: Slot::Inline(value.clone()) }
            } else {
                let Some(item) = older else { break };
                older = walk.next().await?;
                item
            };
            bytes += match &item.slot {
                Slot::Inline(value) => value.len(),
                Slot::Apart(blob) | Slot::Page(blob) => blob.len(),
            };
            items.push(item);
        }
        Ok(items)
    }
}

async fn entry(blobs: &Blobs, item: Item) -> Result<Entry> {
    let value = match item.slot {
        Slot::Inline(value) => value.to_vec(),
        Slot::Apart(blob) | Slot::Page(blob) => blobs.read(blob).await?.into(),
    };
    Ok(Entry { key: item.key.to_vec(), value })
}

/// Goes through the tree's entries in a scan's range, but for those that the journal has changed.
struct Walk<'a> {
    blobs: &'a Blobs,
    changes: &'a Changes,
    scan: &'a Scan,
    /// What is yet to be visited, the next last. Each comes with the key that follows all of it, if any does.
    ahead: Vec<(Item, Option<Bytes>)>,
}

impl Walk<'_> {
    async fn next(&mut self) -> Result<Option<Item>> {
        let range = &self.scan.range;
        while let Some((item, end)) = self.ahead.pop() {
            let Slot::Page(page) = item.slot else {
                if self.changes.writes.contains_key(&item.key) || self.changes.deletes(&item.key) {
                    continue;
                }
                return Ok(Some(item));
            };
            if self.changes.deletes_all(&item.key, end.as_deref()) {
                continue;
            }
            let items = self.blobs.page(page).await?;
            let first = match items.first() {
                Some(Item { slot: Slot::Page(_), .. }) => {
                    items.partition_point(|item| item.key <= range.start).saturating_sub(1)
                }
                _ => items.partition_point(|item| item.key < range.start),
            };
            let within = first..items.partition_point(|item| item.key < range.end);
            let step = |at: usize| {
                (items[at].clone(), items.get(at + 1).map(|next| &next.key).or(end.as_ref()).cloned())
            };
            if self.scan.reverse {
                self.ahead.extend(within.map(step));
            } else {
                self.ahead.extend(within.rev().map(step));
            }
        }
        Ok(None)
    }
}
