//! The write buffer: commits that have been accepted but are not durable yet. It does no I/O.
//!
//! While one group is being written, commits join the next. Transactions read through both, so that
//! writers of one key need not wait for each other's syncs. A group that fails takes the next with it,
//! since that may have been built on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::SetOnce;

use super::{Error, Range, Result, Value, Writes};
use crate::metrics::{Limit, METRICS};

/// Says how a group ended.
#[derive(Clone, Default)]
pub struct Ticket(Arc<SetOnce<Result<()>>>);

impl Ticket {
    pub async fn wait(&self) -> Result<()> {
        self.0.wait().await.clone()
    }

    /// `None` until the group has ended.
    pub fn outcome(&self) -> Option<&Result<()>> {
        self.0.get()
    }

    pub fn settle(&self, outcome: Result<()>) {
        _ = self.0.set(outcome);
    }
}

/// The net effect of some commits, written as one.
#[derive(Default)]
pub struct Group {
    /// These are applied first. None is empty.
    pub range_deletes: Vec<Range>,
    /// `None` deletes.
    pub writes: BTreeMap<Vec<u8>, Value>,
    /// What its commits read from outside it, in case another program turns out to have changed that.
    pub reads: Vec<(Vec<u8>, Value)>,
    /// Additions to usage counters.
    pub counts: HashMap<Vec<u8>, i64>,
    pub commits: usize,
    pub ticket: Ticket,
    pub bytes: usize,
}

impl Group {
    /// What this group makes of `key`, if it touches it.
    pub fn lookup(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        match self.writes.get(key) {
            Some(value) => Some(value.as_deref()),
            None => self.range_deletes.iter().any(|range| range.contains(key)).then_some(None),
        }
    }

    pub fn add(&mut self, writes: Writes) {
        for range in writes.range_deletes.into_iter().filter(|range| range.start < range.end) {
            self.writes.extract_if(range.start.clone()..range.end.clone(), |_, _| true).for_each(drop);
            self.range_deletes.push(range);
        }
        let deletes = writes.deletes.into_iter().map(|key| (key, None));
        for (key, value) in deletes.chain(writes.puts.into_iter().map(|put| (put.key, Some(put.value)))) {
            self.bytes += key.len() + value.as_ref().map_or(0, Vec::len);
            self.writes.insert(key, value);
        }
        self.commits += 1;
    }
}

#[derive(Default)]
pub struct Buffer {
    open: Group,
    writing: Option<Arc<Group>>,
    counts: HashMap<Vec<u8>, i64>,
    pub max_bytes: Option<usize>,
}

impl Buffer {
    /// The newest buffered state of `key`, if there is one.
    pub fn lookup(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        self.open.lookup(key).or_else(|| self.writing.as_ref()?.lookup(key))
    }

    /// Whether the database may show either the old or the new value of `key` just now.
    pub fn is_writing(&self, key: &[u8]) -> bool {
        self.writing.as_ref().is_some_and(|group| group.lookup(key).is_some())
    }

    /// What must be durable before the buffered state of these keys may be revealed.
    pub fn ticket_for<'k>(&self, keys: impl Iterator<Item = &'k [u8]> + Clone) -> Option<Ticket> {
        let touches = |group: &&Group| keys.clone().any(|key| group.lookup(key).is_some());
        [Some(&self.open), self.writing.as_deref()]
            .into_iter()
            .flatten()
            .find(touches)
            .map(|group| group.ticket.clone())
    }

    /// Adds a commit whose reads the caller has just validated.
    pub fn add(
        &mut self,
        reads: impl IntoIterator<Item = (Vec<u8>, Value)>,
        writes: Writes,
    ) -> Result<Ticket> {
        if self.open.bytes > self.max_bytes.unwrap_or(crate::limits::WRITE_BUFFER_BYTES) {
            METRICS.count_refusals(Limit::WriteBuffer, 1);
            return Err(Error::Busy("writes are arriving faster than the database takes them".into()));
        }
        for (key, value) in reads {
            if self.open.lookup(&key).is_none() {
                self.open.bytes += key.len() + value.as_ref().map_or(0, Vec::len);
                self.open.reads.push((key, value));
            }
        }
        self.open.add(writes);
        Ok(self.open.ticket.clone())
    }

    pub fn count(&mut self, deltas: Vec<(Vec<u8>, i64)>) {
        for (key, delta) in deltas {
            let count = self.counts.entry(key).or_default();
            *count = count.saturating_add(delta);
        }
    }

    /// Closes the open group for writing, with the usage counts if asked. `None` if there is nothing to write.
    pub fn start(&mut self, with_counts: bool) -> Option<Arc<Group>> {
        if with_counts {
            self.open.counts = std::mem::take(&mut self.counts);
        }
        if self.open.commits == 0 && self.open.counts.is_empty() {
            return None;
        }
        self.writing = Some(Arc::new(std::mem::take(&mut self.open)));
        self.writing.clone()
    }

    /// Forgets the group that `start` gave. The caller settles its ticket.
    pub fn finish(&mut self, outcome: &Result<()>) {
        self.writing = None;
        if let Err(error) = outcome {
            let error = if matches!(error, Error::Busy(_)) { error.clone() } else { Error::Conflict };
            std::mem::take(&mut self.open).ticket.settle(Err(error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Entry;

    fn put(key: &[u8], value: u8) -> Writes {
        Writes { puts: vec![Entry { key: key.into(), value: vec![value] }], ..Writes::default() }
    }

    #[test]
    fn later_commits_shadow_earlier_ones() {
        let mut buffer = Buffer::default();
        buffer.add([], put(b"a", 1)).unwrap();
        buffer.start(false).unwrap();
        buffer.add([], put(b"b", 2)).unwrap();
        let range_deletes = vec![Range { start: b"a".into(), end: b"d".into() }];
        buffer.add([], Writes { range_deletes, ..put(b"c", 3) }).unwrap();
        let seen = [b"a", b"b", b"c", b"d"].map(|key| buffer.lookup(key));
        assert_eq!(seen, [Some(None), Some(None), Some(Some(&[3][..])), None]);
    }

    #[tokio::test]
    async fn a_failed_group_fails_the_one_built_on_it() {
        let mut buffer = Buffer::default();
        buffer.add([], put(b"a", 1)).unwrap();
        buffer.start(false).unwrap();
        let dependent = buffer.add([], put(b"b", 2)).unwrap();
        buffer.finish(&Err(Error::Failed("the disk".into())));
        assert_eq!(dependent.wait().await, Err(Error::Conflict));
        assert_eq!((buffer.lookup(b"a"), buffer.lookup(b"b")), (None, None));
        assert!(buffer.start(false).is_none());
    }
}
