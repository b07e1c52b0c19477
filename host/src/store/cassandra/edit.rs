//! Applies the journal to the tree. It writes new pages in place of those that change, and leaves the old tree whole.

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::blobs::{Blob, Blobs, Pen, all};
use super::journal::Changes;
use super::page::{self, Item, Slot};
use super::tree::View;
use crate::limits::{CASSANDRA_INLINE_BYTES, CASSANDRA_PAGE_BYTES};
use crate::store::Result;

type Write<'a> = (&'a Bytes, &'a Option<Bytes>);

/// Returns the new root, and what only the old tree needs. A `Slot::Page` there stands for all below it too.
pub async fn apply(blobs: &Blobs, pen: &mut Pen<'_>, view: &View) -> Result<(Option<Blob>, Vec<Slot>)> {
    let mut edit = Edit { blobs, pen, changes: &view.changes, garbage: Vec::new() };
    let writes: Vec<_> = view.changes.writes.iter().collect();
    let top = match view.root {
        Some(root) => edit.take(root).await?,
        None => Vec::new(),
    };
    let mut items = edit.change(top, &writes, None).await?;
    loop {
        match items[..] {
            [] => return Ok((None, edit.garbage)),
            [Item { slot: Slot::Page(root), .. }] => return Ok((Some(root), edit.garbage)),
            _ => items = edit.pack(items).await?,
        }
    }
}

struct Edit<'a, 'p> {
    blobs: &'a Blobs,
    pen: &'a mut Pen<'p>,
    changes: &'a Changes,
    garbage: Vec<Slot>,
}

/// What becomes of one page below a branch.
enum Fate<'w> {
    Kept,
    Dropped,
    /// By these writes, by ranges, or by both. Its keys are all before the given one.
    Changed(&'w [Write<'w>], Option<Bytes>),
}

impl Edit<'_, '_> {
    /// The items of a page that is to be replaced.
    async fn take(&mut self, page: Blob) -> Result<Vec<Item>> {
        self.garbage.push(Slot::Apart(page));
        Ok(self.blobs.page(page).await?.to_vec())
    }

    /// What the items of one page become, all of whose keys are before `end`. They may fill any number of pages.
    fn change<'w>(
        &'w mut self,
        items: Vec<Item>,
        writes: &'w [Write<'w>],
        end: Option<Bytes>,
    ) -> BoxFuture<'w, Result<Vec<Item>>> {
        match items.first() {
            Some(Item { slot: Slot::Page(_), .. }) => Box::pin(self.change_branch(items, writes, end)),
            _ => Box::pin(self.change_leaf(items, writes)),
        }
    }

    async fn change_leaf(&mut self, items: Vec<Item>, writes: &[Write<'_>]) -> Result<Vec<Item>> {
        let mut changed = Vec::with_capacity(items.len() + writes.len());
        for item in items {
            if !self.changes.writes.contains_key(&item.key) && !self.changes.deletes(&item.key) {
                changed.push(item);
            } else if matches!(item.slot, Slot::Apart(_)) {
                self.garbage.push(item.slot);
            }
        }
        for &(key, value) in writes {
            let slot = match value.clone() {
                Some(value) if value.len() <= CASSANDRA_INLINE_BYTES => Slot::Inline(value),
                Some(value) => Slot::Apart(self.pen.write(value).await?),
                None => continue,
            };
            changed.push(Item { key: key.clone(), slot });
        }
        changed.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(changed)
    }

    async fn change_branch(
        &mut self,
        items: Vec<Item>,
        writes: &[Write<'_>],
        end: Option<Bytes>,
    ) -> Result<Vec<Item>> {
        let fates = self.fates(&items, writes, end);
        let (blobs, mut fetches) = (self.blobs, Vec::new());
        for (item, fate) in items.iter().zip(&fates) {
            if let (Slot::Page(page), Fate::Changed(..)) = (&item.slot, fate) {
                fetches.push(blobs.page(*page));
            }
        }
        // This only warms the cache, many pages at a time.
        all(fetches).await?;

        // The items of neighbours that change are packed together, which both splits and merges pages.
        let (mut changed, mut loose) = (Vec::new(), Vec::new());
        for (item, fate) in items.into_iter().zip(fates) {
            let Slot::Page(page) = item.slot else { continue };
            match fate {
                Fate::Dropped => self.garbage.push(item.slot),
                Fate::Changed(writes, end) => {
                    let items = self.take(page).await?;
                    loose.extend(self.change(items, writes, end).await?);
                }
                Fate::Kept if (1..CASSANDRA_PAGE_BYTES / 4).contains(&size(&loose)) => {
                    loose.extend(self.take(page).await?);
                }
                Fate::Kept => {
                    changed.extend(self.pack(std::mem::take(&mut loose)).await?);
                    changed.push(item);
                }
            }
        }
        changed.extend(self.pack(loose).await?);
        Ok(changed)
    }

    fn fates<'w>(&self, items: &[Item], mut writes: &'w [Write<'w>], end: Option<Bytes>) -> Vec<Fate<'w>> {
        let mut fates = Vec::with_capacity(items.len());
        for (at, item) in items.iter().enumerate() {
            let end = items.get(at + 1).map(|next| &next.key).or(end.as_ref());
            let own;
            (own, writes) =
                writes.split_at(writes.partition_point(|(key, _)| end.is_none_or(|end| *key < end)));
            let bound = end.map(|end| &end[..]);
            fates.push(if own.is_empty() && self.changes.deletes_all(&item.key, bound) {
                Fate::Dropped
            } else if own.is_empty() && !self.changes.deletes_any(&item.key, bound) {
                Fate::Kept
            } else {
                Fate::Changed(own, end.cloned())
            });
        }
        fates
    }

    /// Writes items as pages of about equal size, and returns the items that lead to those.
    async fn pack(&mut self, items: Vec<Item>) -> Result<Vec<Item>> {
        let total = size(&items);
        let share = total.div_ceil(total.div_ceil(CASSANDRA_PAGE_BYTES).max(1));
        let (mut pages, mut first, mut bytes) = (Vec::new(), 0, 0);
        for (at, item) in items.iter().enumerate() {
            bytes += item.encoded_len();
            if bytes >= share || at + 1 == items.len() {
                let encoded = page::encode(&items[first..=at]);
                let page = self.pen.write(encoded.clone()).await?;
                self.blobs.remember(page, encoded)?;
                pages.push(Item { key: items[first].key.clone(), slot: Slot::Page(page) });
                (first, bytes) = (at + 1, 0);
            }
        }
        Ok(pages)
    }
}

fn size(items: &[Item]) -> usize {
    items.iter().map(Item::encoded_len).sum()
}
