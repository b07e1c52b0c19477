//! Commits that this node has accepted and the database has not. It does no I/O.
//!
//! Commits are merged into a batch, one after another, each checked against those before it. What they
//! read from outside the batch is the batch's own read set, which the database validates. So nothing here
//! has to be current for commits to be right: the cache, and the batch being written, are only guesses at
//! what the database will hold, which let writers of one key build on each other without waiting.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use tokio::sync::oneshot;

use crate::store::buffer::Group;
use crate::store::cache::Cache;
use crate::store::{Error, Result, Value, Writes};

pub struct Commit {
    pub reads: BTreeMap<Vec<u8>, Value>,
    pub writes: Writes,
    pub outcome: oneshot::Sender<Result<()>>,
}

impl Commit {
    fn written_keys(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.writes.deletes.iter().chain(self.writes.puts.iter().map(|put| &put.key))
    }
}

/// The net effect of some commits, and what must be in the database for all their reads to hold.
#[derive(Default)]
pub struct Batch {
    pub reads: BTreeMap<Vec<u8>, Value>,
    pub group: Group,
    read_bytes: usize,
}

impl Batch {
    fn lookup(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        self.group.lookup(key).or_else(|| self.reads.get(key).map(Option::as_deref))
    }
}

#[derive(Default)]
pub struct Pending {
    open: Batch,
    /// The commits of `open`, kept so that it can be built again without some of them.
    commits: Vec<Commit>,
    writing: Option<Arc<Batch>>,
    pub cache: Cache,
    pub max_bytes: Option<usize>,
}

impl Pending {
    /// The best guess at the value that a commit made now will meet.
    pub fn lookup(&mut self, key: &[u8]) -> Option<Option<&[u8]>> {
        let batched = self.open.lookup(key).or_else(|| self.writing.as_ref()?.lookup(key));
        batched.or_else(|| self.cache.get(key).map(Option::as_deref))
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.open.group.bytes + self.open.read_bytes
            > self.max_bytes.unwrap_or(crate::limits::WRITE_BUFFER_BYTES)
    }

    /// Adds a commit to the open batch, or gives it back if something that it read is known to have changed.
    pub fn add(&mut self, commit: Commit) -> Option<Commit> {
        for (key, value) in &commit.reads {
            if self.lookup(key).is_some_and(|known| known != value.as_deref()) {
                return Some(commit);
            }
        }
        for (key, value) in &commit.reads {
            if self.open.lookup(key).is_none() {
                self.open.read_bytes += key.len() + value.as_ref().map_or(0, Vec::len);
                self.open.reads.insert(key.clone(), value.clone());
            }
        }
        self.open.group.add(commit.writes.clone());
        self.commits.push(commit);
        None
    }

    /// Closes the open batch for writing. One of the three calls below must follow.
    pub fn start(&mut self) -> (Arc<Batch>, Vec<Commit>) {
        let batch = Arc::new(std::mem::take(&mut self.open));
        self.writing = Some(batch.clone());
        (batch, std::mem::take(&mut self.commits))
    }

    pub fn written(&mut self, batch: &Batch) {
        self.writing = None;
        for (key, value) in &batch.reads {
            self.cache.remove(key);
            self.cache.fill(key, value);
        }
        self.cache.apply(&batch.group);
    }

    /// The batch met another writer, and the keys in question now have the `current` values. Commits that
    /// are not affected go first in the next batch. Returns how many were turned away.
    pub fn contended(&mut self, commits: Vec<Commit>, current: BTreeMap<Vec<u8>, Value>) -> usize {
        for (key, value) in &current {
            self.cache.remove(key);
            self.cache.fill(key, value);
        }
        self.rebuild(commits, &current, HashSet::default())
    }

    /// The batch was not written, or may not have been. Those that built on it start again.
    pub fn failed(&mut self, commits: Vec<Commit>, error: &Error) {
        self.cache = Cache::default();
        let lost = commits.iter().flat_map(Commit::written_keys).cloned().collect();
        self.rebuild(Vec::new(), &BTreeMap::new(), lost);
        for commit in commits {
            // One that only read has certainly written nothing.
            let error = if commit.writes.is_empty() { Error::Busy(error.to_string()) } else { error.clone() };
            _ = commit.outcome.send(Err(error));
        }
    }

    /// Builds the open batch again, after `first`. A read of a `lost` key saw a write that will not happen.
    fn rebuild(
        &mut self,
        first: Vec<Commit>,
        current: &BTreeMap<Vec<u8>, Value>,
        mut lost: HashSet<Vec<u8>>,
    ) -> usize {
        (self.writing, self.open) = (None, Batch::default());
        let mut turned_away = 0;
        for commit in first.into_iter().chain(std::mem::take(&mut self.commits)) {
            let is_stale = |(key, value): (&Vec<u8>, &Value)| {
                self.open.lookup(key).is_none()
                    && current.get(key).map_or_else(|| lost.contains(key), |current| current != value)
            };
            let refused = if commit.reads.iter().any(is_stale) { Some(commit) } else { self.add(commit) };
            if let Some(commit) = refused {
                lost.extend(commit.written_keys().cloned());
                _ = commit.outcome.send(Err(Error::Conflict));
                turned_away += 1;
            }
        }
        turned_away
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Entry;

    type Outcome = oneshot::Receiver<Result<()>>;

    /// Offers a commit that saw `seen` at `key` and puts the next number there.
    fn increment(pending: &mut Pending, key: &[u8], seen: u8) -> Option<Outcome> {
        let (outcome, receiver) = oneshot::channel();
        let puts = vec![Entry { key: key.into(), value: vec![seen + 1] }];
        let reads = state(key, seen);
        let refused = pending.add(Commit { reads, writes: Writes { puts, ..Writes::default() }, outcome });
        refused.is_none().then_some(receiver)
    }

    fn state(key: &[u8], value: u8) -> BTreeMap<Vec<u8>, Value> {
        [(key.to_vec(), Some(vec![value]))].into()
    }

    #[test]
    fn a_chain_of_commits_needs_only_its_first_read_from_the_database() {
        let mut pending = Pending::default();
        let accepted = [0, 1, 1, 2].map(|seen| increment(&mut pending, b"k", seen).is_some());
        assert_eq!(accepted, [true, true, false, true]);
        let (first, _) = pending.start();
        assert_eq!((&first.reads, &first.group.writes), (&state(b"k", 0), &state(b"k", 3)));

        increment(&mut pending, b"k", 3).unwrap();
        pending.written(&first);
        assert_eq!(pending.start().0.reads, state(b"k", 3));
    }

    #[test]
    fn another_writer_turns_away_only_the_commits_that_it_affects() {
        let mut pending = Pending::default();
        let mut stale = increment(&mut pending, b"hot", 0).unwrap();
        let mut bystander = increment(&mut pending, b"cold", 0).unwrap();
        let (_, commits) = pending.start();
        let mut dependent = increment(&mut pending, b"hot", 1).unwrap();

        assert_eq!(pending.contended(commits, state(b"hot", 7)), 2);
        assert_eq!([stale.try_recv(), dependent.try_recv()], [const { Ok(Err(Error::Conflict)) }; 2]);
        assert_eq!(pending.lookup(b"hot"), Some(Some(&[7][..])));
        assert_eq!(bystander.try_recv(), Err(oneshot::error::TryRecvError::Empty));
        assert_eq!(pending.start().0.group.writes, state(b"cold", 1));
    }

    #[test]
    fn a_batch_of_unknown_outcome_is_not_sent_again() {
        let mut pending = Pending::default();
        let mut sent = increment(&mut pending, b"k", 0).unwrap();
        let (_, commits) = pending.start();
        let mut dependent = increment(&mut pending, b"k", 1).unwrap();

        pending.failed(commits, &Error::Failed("lost".into()));
        assert_eq!(sent.try_recv(), Ok(Err(Error::Failed("lost".into()))));
        assert_eq!(dependent.try_recv(), Ok(Err(Error::Conflict)));
        assert!(pending.is_empty() && pending.lookup(b"k").is_none());
    }
}
