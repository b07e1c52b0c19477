//! Deletes blocks that nothing refers to. Each step can be repeated, by any node, after a crash at any point.
//!
//! Nothing reads a deleted block's partition again, so tombstones slow no read down.

use futures_util::future::BoxFuture;

use super::blobs::{Blob, Blobs, Block, CALLS, all};
use super::page::{self, Slot};
use crate::store::Result;

/// Deletes a page and all that it leads to. The page goes last, so one that is missing has been dealt with.
pub fn delete_tree(blobs: &Blobs, root: Blob) -> BoxFuture<'_, Result<()>> {
    Box::pin(async move {
        let mut blocks = Vec::new();
        for item in blobs.find(root).await?.and_then(page::decode).unwrap_or_default() {
            match item.slot {
                Slot::Inline(_) => {}
                Slot::Apart(blob) => blocks.extend(blob.blocks()),
                Slot::Page(page) => delete_tree(blobs, page).await?,
            }
        }
        delete(blobs, blocks).await?;
        delete(blobs, root.blocks().collect()).await
    })
}

/// Deletes what the holder of a past term wrote from this block on.
pub async fn delete_leftovers(blobs: &Blobs, (term, first): Block) -> Result<()> {
    let mut gap = first;
    while blobs.blocks.get((term, gap)).await?.is_some() {
        gap += 1;
    }
    // The last go first, so that the rest can be found again in the same way.
    let blocks: Vec<_> = (first..gap + CALLS as i64).map(|number| (term, number)).collect();
    for some in blocks.rchunks(CALLS) {
        delete(blobs, some.to_vec()).await?;
    }
    Ok(())
}

async fn delete(blobs: &Blobs, blocks: Vec<Block>) -> Result<()> {
    all(blocks.into_iter().map(|block| blobs.blocks.delete(block)).collect()).await.map(drop)
}
