//! Byte strings that never change. Each is cut into blocks, and each block is a partition of its own.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::page::{self, Item};
use crate::limits;
use crate::store::{Error, Result};

/// Part of the format, as is `CALLS`.
const BLOCK_BYTES: usize = 512 << 10;
/// How many calls one task has under way. So no block is written while one this far before it is missing.
pub const CALLS: usize = 32;

/// A term of the lease, and a number within it.
pub type Block = (i64, i64);

#[async_trait]
pub trait Blocks: Send + Sync {
    async fn get(&self, block: Block) -> Result<Option<Bytes>>;

    async fn put(&self, block: Block, data: Bytes) -> Result<()>;

    async fn delete(&self, block: Block) -> Result<()>;
}

/// The first block of a blob, and its length in bytes, which is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blob(pub Block, pub u32);

impl Blob {
    pub fn len(self) -> usize {
        self.1 as usize
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let (term, first) = self.0;
        (0..self.len().div_ceil(BLOCK_BYTES)).map(move |n| (term, first.wrapping_add(n as i64)))
    }

    pub fn damage(self, what: &str) -> Error {
        let (term, number) = self.0;
        Error::Failed(format!("the data in Cassandra at block {number} of term {term} is {what}"))
    }
}

/// Runs calls side by side, starting them in order.
pub async fn all<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(CALLS).try_collect().await
}

pub struct Blobs {
    pub blocks: Arc<dyn Blocks>,
    pages: Mutex<PageCache>,
}

impl Blobs {
    pub fn new(blocks: Arc<dyn Blocks>) -> Self {
        Self { blocks, pages: Mutex::default() }
    }

    /// `None` if any of it is missing.
    pub async fn find(&self, blob: Blob) -> Result<Option<Bytes>> {
        let parts = all(blob.blocks().map(|block| self.blocks.get(block)).collect()).await?;
        let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let bytes = Bytes::from(parts.concat());
        if bytes.len() == blob.len() { Ok(Some(bytes)) } else { Err(blob.damage("of the wrong length")) }
    }

    pub async fn read(&self, blob: Blob) -> Result<Bytes> {
        self.find(blob).await?.ok_or_else(|| blob.damage("missing"))
    }

    pub async fn page(&self, blob: Blob) -> Result<Arc<[Item]>> {
        if let Some(items) = self.pages.lock().get(blob) {
            return Ok(items);
        }
        self.remember(blob, self.read(blob).await?)
    }

    pub fn remember(&self, blob: Blob, page: Bytes) -> Result<Arc<[Item]>> {
        let items: Arc<[Item]> = page::decode(page).ok_or_else(|| blob.damage("not a page"))?.into();
        self.pages.lock().insert(blob, items.clone());
        Ok(items)
    }
}

/// Pages in use move to the young half, and when that is full the old one is dropped.
#[derive(Default)]
struct PageCache {
    young: HashMap<Blob, Arc<[Item]>>,
    old: HashMap<Blob, Arc<[Item]>>,
    young_bytes: usize,
}

impl PageCache {
    fn get(&mut self, blob: Blob) -> Option<Arc<[Item]>> {
        if let Some(items) = self.old.remove(&blob) {
            self.insert(blob, items);
        }
        self.young.get(&blob).cloned()
    }

    fn insert(&mut self, blob: Blob, items: Arc<[Item]>) {
        if self.young_bytes > limits::CASSANDRA_CACHE_BYTES / 2 {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += blob.len() + size_of_val(&*items);
        self.young.insert(blob, items);
    }
}

/// Writes new blobs under the next numbers of a term.
pub struct Pen<'a> {
    blocks: &'a dyn Blocks,
    /// Asked before each block, so that a node that has lost the lease leaves few behind.
    may_write: &'a (dyn Fn() -> Result<()> + Sync),
    pub next: Block,
    waiting: Vec<(Block, Bytes)>,
    waiting_bytes: usize,
}

impl<'a> Pen<'a> {
    pub fn new(blobs: &'a Blobs, next: Block, may_write: &'a (dyn Fn() -> Result<()> + Sync)) -> Self {
        Self { blocks: &*blobs.blocks, may_write, next, waiting: Vec::new(), waiting_bytes: 0 }
    }

    /// It is durable only after `flush`.
    pub async fn write(&mut self, bytes: Bytes) -> Result<Blob> {
        let len = u32::try_from(bytes.len()).map_err(|_| Error::Failed("a commit is too large".into()))?;
        let blob = Blob(self.next, len);
        for part in bytes.chunks(BLOCK_BYTES) {
            self.waiting.push((self.next, bytes.slice_ref(part)));
            self.next.1 += 1;
        }
        self.waiting_bytes += bytes.len();
        if self.waiting_bytes > limits::CASSANDRA_JOURNAL_BYTES {
            self.flush().await?;
        }
        Ok(blob)
    }

    pub async fn flush(&mut self) -> Result<()> {
        let (blocks, may_write) = (self.blocks, self.may_write);
        let put = |(block, data): (Block, Bytes)| async move {
            may_write()?;
            blocks.put(block, data).await
        };
        self.waiting_bytes = 0;
        all(std::mem::take(&mut self.waiting).into_iter().map(put).collect()).await.map(drop)
    }
}
