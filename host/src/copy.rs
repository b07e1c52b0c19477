//! `tailrace copy`: copies every entry of one store to an empty one, compares the two, and reports damage.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use crate::limits;
use crate::progress::progress;
use crate::store::location::Kind;
use crate::store::{self, Entry, Range, ReadOnly, Scan, Store, Writes};

/// One commit carries this many entries, or this much.
const PAGE_ENTRIES: u32 = 5_000;
const PAGE_BYTES: u32 = 4 << 20;
/// Longer than any key.
const END_BYTES: usize = 4096;

pub async fn run(from: &str, to: &str) -> Result<()> {
    ensure!(
        to != store::location::MEMORY,
        "a copy in memory would end with this command; give a file or a URL"
    );
    let open = async {
        let source = ReadOnly::open(from).await?;
        let lock = Kind::of(from).is_none().then(|| store::sqlite::lock(from.as_ref())).transpose()?;
        anyhow::Ok((source.count_entries().await?, source, lock))
    };
    let (entries, source, _lock) = open.await.context("cannot read the source")?;
    // Opening it for writing would upgrade it. If it cannot be read, it is new, or the next step says why not.
    if let Ok(existing) = ReadOnly::open(to).await {
        ensure_empty(&existing).await?;
    }
    let target = open_target(to).await.context("cannot use the target")?;
    let outcome = copy_and_verify(&source, &*target, entries).await;
    target.close().await;
    let (entries, bytes) = outcome?;
    println!("Copied and verified {entries} entries, {}", indicatif::HumanBytes(bytes));

    // The copy is faithful and the source is kept, so damage is no reason to fail.
    let check = crate::verify::check(source, None, |problem| eprintln!("{problem}"));
    let findings = check.await.context("the copy was made, but could not be checked for damage")?;
    findings.note_archive();
    if findings.problems > 0 {
        eprintln!("warning: the source is damaged, and so is its copy: {findings}");
    }
    Ok(())
}

async fn open_target(to: &str) -> Result<Arc<dyn Store>> {
    if Kind::of(to) != Some(Kind::Cassandra) {
        return store::open(to).await;
    }
    let opened = tokio::time::timeout(limits::CASSANDRA_COPY_WAIT, store::open(to)).await;
    opened.ok().context("its lease could not be taken in time; is a server still running on it?")?
}

async fn ensure_empty(target: &dyn Store) -> Result<()> {
    ensure!(page(target, &[]).await?.is_empty(), "the target is not empty; it has been left untouched");
    Ok(())
}

async fn copy_and_verify(source: &dyn Store, target: &dyn Store, entries: u64) -> Result<(u64, u64)> {
    ensure_empty(target).await?;
    let both = async {
        copy(source, target, &progress("Copying", Some(entries))?).await?;
        verify(source, target, &progress("Verifying", Some(entries))?).await
    };
    both.await.context("the target is incomplete, so delete it before trying again")
}

async fn copy(source: &dyn Store, target: &dyn Store, progress: &ProgressBar) -> Result<()> {
    let mut puts = page(source, &[]).await?;
    while let Some(next) = after(&puts) {
        let entries = puts.len() as u64;
        let write = target.begin(0).commit(Writes { puts, ..Writes::default() });
        ((), puts) = tokio::try_join!(write, page(source, &next))?;
        progress.inc(entries);
    }
    Ok(())
}

/// Reads both stores again, which also shows whether a server has written to either. Returns what they hold.
async fn verify(source: &dyn Store, target: &dyn Store, progress: &ProgressBar) -> Result<(u64, u64)> {
    let (mut start, mut entries, mut bytes) = (Some(Vec::new()), 0, 0);
    while let Some(key) = start {
        let (copied, original) = tokio::try_join!(page(target, &key), page(source, &key))?;
        ensure!(copied == original, "it differs from the source; is a server still running on one of them?");
        entries += copied.len() as u64;
        bytes += copied.iter().map(|entry| (entry.key.len() + entry.value.len()) as u64).sum::<u64>();
        progress.set_position(entries);
        start = after(&copied);
    }
    Ok((entries, bytes))
}

async fn page(store: &dyn Store, start: &[u8]) -> store::Result<Vec<Entry>> {
    let range = Range { start: start.to_vec(), end: vec![0xFF; END_BYTES] };
    store.scan(Scan { range, reverse: false, max_entries: PAGE_ENTRIES, max_bytes: PAGE_BYTES }).await
}

/// The first key that can follow a page.
fn after(page: &[Entry]) -> Option<Vec<u8>> {
    page.last().map(|entry| [&entry.key[..], &[0]].concat())
}
