//! The journal, the tree and the lease over tables in memory, compared with a plain map.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use super::blobs::{Blobs, Block, Blocks};
use super::head::{Head, Heads, State};
use super::lease::Lease;
use super::page::Slot;
use super::writer::Writer;
use crate::limits;
use crate::store::buffer::Group;
use crate::store::{Entry, Error, Range, Result, Scan, Writes};

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

#[derive(Default)]
struct Memory {
    head: Mutex<(i64, State)>,
    blocks: Mutex<BTreeMap<Block, Bytes>>,
    written: Mutex<BTreeSet<Block>>,
    /// After how many more writes one fails, and whether that one is applied all the same.
    fault: Mutex<Option<(usize, bool)>>,
}

impl Memory {
    fn write<T>(&self, apply: impl FnOnce() -> T) -> Result<T> {
        let mut fault = self.fault.lock();
        match fault.take() {
            Some((0, is_applied)) => {
                _ = is_applied.then(apply);
                Err(Error::Busy("a fault".into()))
            }
            later => {
                *fault = later.map(|(writes, is_applied)| (writes - 1, is_applied));
                Ok(apply())
            }
        }
    }
}

#[async_trait]
impl Heads for Memory {
    async fn read(&self) -> Result<Head> {
        let (revision, state) = self.head.lock().clone();
        Ok(Head { revision, state })
    }

    async fn swap(&self, revision: i64, state: &State) -> Result<bool> {
        let mut head = self.head.lock();
        self.write(|| (head.0 == revision).then(|| *head = (revision + 1, state.clone())).is_some())
    }
}

#[async_trait]
impl Blocks for Memory {
    async fn get(&self, block: Block) -> Result<Option<Bytes>> {
        Ok(self.blocks.lock().get(&block).cloned())
    }

    async fn put(&self, block: Block, data: Bytes) -> Result<()> {
        assert!(self.written.lock().insert(block), "{block:?} is written twice");
        self.write(|| _ = self.blocks.lock().insert(block, data))
    }

    async fn delete(&self, block: Block) -> Result<()> {
        self.write(|| _ = self.blocks.lock().remove(&block))
    }
}

struct Holder {
    blobs: Arc<Blobs>,
    lease: Arc<Lease>,
    writer: Writer,
}

impl Holder {
    async fn start(memory: &Arc<Memory>) -> Self {
        // As if the last holder had stood still for long enough.
        memory.head.lock().1.lease_ms = 0;
        let blobs = Arc::new(Blobs::new(memory.clone()));
        let lease = Arc::new(Lease::new(memory.clone(), blobs.clone(), limits::CASSANDRA_LONGEST_LEASE));
        lease.acquire().await.unwrap();
        Self { writer: Writer::new(blobs.clone(), lease.clone()), blobs, lease }
    }

    async fn commit(&self, writes: Writes) -> Result<()> {
        let mut group = Group::default();
        group.add(writes);
        self.writer.commit(self.lease.held()?.state.term, &group).await
    }

    async fn tidy(&self) -> Result<()> {
        self.writer.tidy_once(&self.lease.held()?.state).await
    }

    async fn scan(&self, scan: &Scan) -> Vec<Entry> {
        self.lease.held().unwrap().view.scan(&self.blobs, scan).await.unwrap()
    }

    async fn everything(&self) -> Model {
        let range = Range { start: Vec::new(), end: vec![0xFF] };
        let all = Scan { range, reverse: false, max_entries: u32::MAX, max_bytes: u32::MAX };
        self.scan(&all).await.into_iter().map(|entry| (entry.key, entry.value)).collect()
    }

    /// The blocks that the tree needs, and its height.
    async fn tree(&self) -> (BTreeSet<Block>, usize) {
        let (mut blocks, mut height) = (BTreeSet::new(), 0);
        let mut level = Vec::from_iter(self.lease.held().unwrap().view.root);
        while !level.is_empty() {
            height += 1;
            for page in std::mem::take(&mut level) {
                assert!(page.len() < 2 * limits::CASSANDRA_PAGE_BYTES);
                blocks.extend(page.blocks());
                for item in self.blobs.page(page).await.unwrap().iter() {
                    match item.slot {
                        Slot::Inline(_) => {}
                        Slot::Apart(value) => blocks.extend(value.blocks()),
                        Slot::Page(below) => level.push(below),
                    }
                }
            }
        }
        (blocks, height)
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = BuildHasherDefault::<DefaultHasher>::default().hash_one(self.0);
        self.0 as usize % end
    }

    /// Keys are long, so that few make a high tree.
    fn key(number: usize) -> Vec<u8> {
        [&(number as u16).to_be_bytes()[..], &vec![7; number % 5 * 590]].concat()
    }

    fn range(&mut self) -> Range {
        let (start, widest) = (self.below(2000), [3, 30, 30, 600][self.below(4)]);
        Range { start: Self::key(start), end: Self::key(start + self.below(widest)) }
    }

    fn writes(&mut self) -> Writes {
        let range_deletes = (0..self.below(8).saturating_sub(5)).map(|_| self.range()).collect();
        let (mut writes, first, step) =
            (Writes { range_deletes, ..Writes::default() }, self.below(2000), self.below(9));
        for key in (0..=self.below(30)).map(|n| Self::key(first + n * (1 + step))) {
            let len = if self.below(2000) == 0 { 1_200_000 } else { [0, 9, 2000, 3000][self.below(4)] };
            match self.below(5) {
                0 => writes.deletes.push(key),
                _ => writes.puts.push(Entry { key, value: vec![self.below(256) as u8; len] }),
            }
        }
        writes
    }
}

fn apply(model: &mut Model, writes: Writes) {
    writes.range_deletes.iter().for_each(|range| model.retain(|key, _| !range.contains(key)));
    writes.deletes.iter().for_each(|key| _ = model.remove(key));
    model.extend(writes.puts.into_iter().map(|put| (put.key, put.value)));
}

fn expected(model: &Model, scan: &Scan) -> Vec<Entry> {
    let mut found: Vec<_> = model.range(scan.range.start.clone()..scan.range.end.clone()).collect();
    if scan.reverse {
        found.reverse();
    }
    let mut bytes = 0;
    found.retain(|(_, value)| {
        bytes += value.len();
        bytes - value.len() < scan.max_bytes as usize
    });
    let entry = |(key, value): (&Vec<u8>, &Vec<u8>)| Entry { key: key.clone(), value: value.clone() };
    found.into_iter().take(scan.max_entries as usize).map(entry).collect()
}

#[tokio::test]
async fn faults_and_takeovers_lose_no_commit_and_leave_no_block_behind() {
    for seed in 0..4 {
        let (memory, mut random, mut model) = (Arc::new(Memory::default()), Random(seed), Model::new());
        let (mut holder, mut highest, mut failures) = (Holder::start(&memory).await, 0, 0);
        for step in 0..500 {
            if random.below(12) == 0 {
                *memory.fault.lock() = Some((random.below(60), random.below(2) == 0));
            }
            let writes = random.writes();
            let outcome = holder.commit(writes.clone()).await;
            if outcome.is_ok() {
                apply(&mut model, writes.clone());
            }
            if outcome.is_err() || (random.below(20) == 0 && holder.tidy().await.is_err()) {
                (*memory.fault.lock(), failures) = (None, failures + 1);
                if random.below(2) == 0 {
                    holder = Holder::start(&memory).await
                } else {
                    holder.lease.acquire().await.unwrap()
                }
                let found = holder.everything().await;
                if matches!(outcome, Err(Error::Failed(_))) && found != model {
                    apply(&mut model, writes);
                }
                assert!(found == model, "seed {seed}, step {step}");
                highest = highest.max(holder.tree().await.1);
            }
            let (max_entries, max_bytes) = (1 + random.below(60) as u32, 1 + random.below(90_000) as u32);
            let scan = Scan { range: random.range(), reverse: random.below(2) == 0, max_entries, max_bytes };
            assert!(holder.scan(&scan).await == expected(&model, &scan), "seed {seed}, step {step}");
            let keys = [scan.range.start, scan.range.end];
            let values = holder.lease.held().unwrap().view.get(&holder.blobs, &keys).await.unwrap();
            assert!(values == keys.map(|key| model.get(&key).cloned()), "seed {seed}, step {step}");
        }
        assert!(highest >= 3 && failures >= 10, "seed {seed}: {highest} levels, {failures} failures");

        *memory.fault.lock() = None;
        holder.tidy().await.and(holder.tidy().await).unwrap();
        assert!(Holder::start(&memory).await.everything().await == model, "seed {seed}");
        assert_eq!(holder.tree().await.0, memory.blocks.lock().keys().copied().collect(), "seed {seed}");

        let (holder, range_deletes) =
            (Holder::start(&memory).await, vec![Range { start: vec![], end: vec![0xFF] }]);
        holder.commit(Writes { range_deletes, ..Writes::default() }).await.unwrap();
        holder.tidy().await.and(holder.tidy().await).unwrap();
        assert_eq!(memory.blocks.lock().len(), 0, "seed {seed}");
    }
}

/// Its clock has stood still, so only the head can stop it.
#[tokio::test]
async fn a_holder_that_knows_of_no_takeover_can_damage_nothing() {
    for is_tidying in [false, true] {
        let (memory, mut random, mut model) = (Arc::new(Memory::default()), Random(9), Model::new());
        let mut holders = Vec::new();
        for _ in 0..2 {
            let holder = Holder::start(&memory).await;
            for _ in 0..limits::CASSANDRA_JOURNAL_GROUPS + 10 {
                let writes = random.writes();
                holder.commit(writes.clone()).await.unwrap();
                apply(&mut model, writes);
            }
            holders.push(holder);
        }
        let old = &holders[0];
        assert!(old.lease.held().is_ok());
        let outcome = if is_tidying { old.tidy().await } else { old.commit(random.writes()).await };
        assert!(matches!(outcome, Err(Error::Busy(_))) && old.lease.held().is_err(), "{outcome:?}");
        old.lease.release().await;
        holders[1].tidy().await.unwrap();
        assert!(Holder::start(&memory).await.everything().await == model);
    }
}

#[tokio::test]
async fn the_holder_stops_reading_before_another_node_takes_over() {
    let memory = Arc::new(Memory::default());
    let lease =
        || Lease::new(memory.clone(), Arc::new(Blobs::new(memory.clone())), Duration::from_millis(300));
    let (first, second) = (lease(), lease());
    first.acquire().await.unwrap();
    second.acquire().await.unwrap();
    assert!(matches!(first.held(), Err(Error::Busy(_))));
}
