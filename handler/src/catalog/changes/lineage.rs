//! Finds and lists the shards of a stream, parents before children.

use std::cmp::Reverse;
use std::ops::{ControlFlow, Range as Span};

use super::change_log::ChangeLog;
use super::era::{Era, Generation};
use super::keys;
use super::shard::{Part, Shard, ShardId, partition_hash};
use super::stream::{ChangeStream, RETENTION_SECS};
use crate::base::Env;
use crate::base::store::{Intact, StoreError, parse_json};
use crate::catalog::Payloads;
use crate::log::{ReadError, Reader, Want};

/// How far back from a split shard's close the search for its last record starts.
const FIRST_LOOK_RECORDS: u64 = 64;

/// A stream's shards as of one moment.
pub struct Lineage<'a> {
    env: &'a Env<'a>,
    stream: &'a ChangeStream,
    newest: Era,
    now_ms: u64,
}

/// A generation, with the era that it is in.
struct Rank {
    generation: Generation,
    era: Era,
}

impl<'a> Lineage<'a> {
    /// The readers that are to be used with it must be opened first. Each record that they have is then in
    /// the shard that this says, for good.
    pub fn of<'r>(
        env: &'a Env<'a>,
        stream: &'a ChangeStream,
        readers: impl IntoIterator<Item = &'r Reader<'r>>,
        now_ms: u64,
    ) -> Result<Self, ReadError> {
        let heads: Vec<_> = readers.into_iter().map(Reader::head).collect();
        let time_ms = heads.iter().map(|head| head.tail.timestamp).fold(now_ms, u64::max);
        let is_whole =
            env.settings.shard_roll_secs.is_none() && heads.last().is_some_and(|head| !head.is_divided);
        let newest = match stream.payloads {
            // A stream whose shards have never closed costs its readers no look-up.
            Payloads::Changes if is_whole => Era::original(stream),
            Payloads::Changes => Era::as_of(env, stream, time_ms)?,
            // An S2 stream's timestamps may be its clients', so they say nothing of when to roll.
            Payloads::Records => Era::original(stream),
        };
        Ok(Self { env, stream, newest, now_ms })
    }

    pub fn find(&self, id: ShardId) -> Result<Option<Shard>, ReadError> {
        Ok(self.select(id.opened_at_ms, 1, 1, |shard| shard.id == id)?.pop())
    }

    /// The first `limit` shards whose ids sort after a text.
    pub fn list(&self, after: &str, limit: usize) -> Result<Vec<Shard>, ReadError> {
        // The text need not be an id, so the place to start is the first time whose last id is above it.
        let (mut low, mut high) = (0, u64::MAX);
        while low < high {
            let middle = low.midpoint(high);
            let is_above = ShardId { opened_at_ms: middle, suffix: u32::MAX }.to_string().as_str() > after;
            (low, high) = if is_above { (low, middle) } else { (middle + 1, high) };
        }
        self.select(low, limit + 1, limit, |shard| shard.id.to_string().as_str() > after)
    }

    /// The shards that name this one as their parent. It need not be listed itself any more.
    pub fn children(&self, id: ShardId) -> Result<Vec<Shard>, ReadError> {
        self.select(id.opened_at_ms.saturating_add(1), 1, usize::MAX, |shard| shard.parent == Some(id))
    }

    /// The oldest listed shards that have taken over a shard's keys: its children, unless those are gone too.
    pub fn heirs(&self, id: ShardId, part: Part) -> Result<Vec<Shard>, ReadError> {
        self.select(id.opened_at_ms + 1, 1, usize::MAX, |shard| {
            id.part_index(shard.log).is_some() && shard.part.ancestor(part.splits) == part
        })
    }

    /// The oldest listed shards.
    pub fn oldest(&self) -> Result<Vec<Shard>, ReadError> {
        self.select(0, 1, usize::MAX, |_| true)
    }

    /// The shards that have no children.
    pub fn leaves(&self) -> Result<Vec<Shard>, ReadError> {
        self.select(self.newest.first.opened_at_ms, 1, usize::MAX, |_| true)
    }

    /// At most `limit` wanted shards, in the order of their ids, of so many generations opened from a time on.
    fn select(
        &self,
        from_ms: u64,
        generations: usize,
        limit: usize,
        is_wanted: impl Fn(&Shard) -> bool,
    ) -> Result<Vec<Shard>, ReadError> {
        let mut selected = Vec::new();
        for rank in self.ranks(from_ms, generations)? {
            let mut shards: Vec<_> = self.shards(&rank).filter(|(_, shard)| is_wanted(shard)).collect();
            shards.sort_by_key(|(_, shard)| Reverse(shard.id));
            while let Some((index, shard)) = shards.pop().filter(|_| selected.len() < limit) {
                selected.push(Shard { end: self.end(&rank, index, &shard)?, ..shard });
            }
        }
        Ok(selected)
    }

    /// The first `limit` generations that were opened from a time on, and have not passed retention.
    fn ranks(&self, from_ms: u64, limit: usize) -> Result<Vec<Rank>, StoreError> {
        let (gone_ms, newest) = (self.now_ms.saturating_sub(RETENTION_SECS * 1000), &self.newest);
        let mut ranks = Vec::new();
        if from_ms < newest.first.opened_at_ms && newest.parent.is_some() {
            let key = keys::past_eras(&self.stream.key());
            let at = |time_ms| key.clone().number(time_ms);
            let range = key.clone().range().after(&at(from_ms.max(gone_ms)));
            // The first era may have no generation that is late enough.
            let scan = range.before(&at(newest.first.opened_at_ms + 1)).first(limit as u32 + 1);
            for entry in self.env.scan(&scan)?.entries {
                let era: Era = parse_json(&entry.value.map_err(|_| self.env.damaged(&entry.key))?)?;
                let until_ms = era.end.as_ref().map_or(0, |(until_ms, _)| *until_ms);
                let first = era.generation_at(from_ms.max(gone_ms));
                let times = std::iter::successors(Some(first.opened_at_ms), |ms| Some(ms + era.period_ms?));
                let times = times.take_while(|ms| *ms < until_ms).filter(|ms| *ms >= from_ms);
                let rank = |opened_at_ms| Rank {
                    generation: Generation { opened_at_ms, ..first },
                    era: era.clone(),
                };
                ranks.extend(times.take(limit - ranks.len()).map(rank));
            }
        }
        if ranks.len() < limit && from_ms <= newest.first.opened_at_ms {
            ranks.push(Rank { generation: newest.first, era: newest.clone() });
        }
        Ok(ranks)
    }

    /// A generation's shards, each with the index of its log, and without its end.
    fn shards(&self, Rank { generation, era }: &Rank) -> impl Iterator<Item = (usize, Shard)> {
        let Generation { opened_at_ms, splits } = *generation;
        let (parent, starts) = match &era.end {
            Some((_, ends)) if *generation != era.first => (Some(era.generation_at(opened_at_ms - 1)), ends),
            _ => (era.parent, &era.starts),
        };
        self.stream.logs.iter().zip(starts).enumerate().flat_map(move |(log_index, (&log, &start))| {
            (0..1 << splits).map(move |index| {
                let part = Part { splits, index };
                let parent = parent.map(|up| ShardId::new(log, up.opened_at_ms, part.ancestor(up.splits)));
                let id = ShardId::new(log, opened_at_ms, part);
                (log_index, Shard { id, parent, log, part, start, end: None })
            })
        })
    }

    fn end(&self, rank: &Rank, log_index: usize, shard: &Shard) -> Result<Option<u64>, ReadError> {
        let (until_ms, cut) = match (&rank.era.end, self.stream.closed_at_ms) {
            (Some((until_ms, ends)), _) => (*until_ms, ends.get(log_index).copied().unwrap_or(shard.start)),
            (None, Some(_)) => (u64::MAX, Reader::open(self.env, shard.log.log)?.head().tail.seq_num),
            (None, None) => return Ok(None),
        };
        if shard.part.splits == 0 || cut == shard.start {
            return Ok(Some(cut));
        }
        // Finding the last records takes a search, and their expiry must not change the answer. So it is kept.
        let key = keys::shard_ends(&self.stream.key()).number(until_ms).number(shard.log.log.0);
        let ends: Vec<u64> = match self.env.get_json(&key).intact()?.flatten() {
            Some(ends) => ends,
            None => {
                let ends = self.find_ends(shard.log, shard.start..cut, shard.part.splits)?;
                self.env.transact(|tx| {
                    tx.get(&self.stream.key())?.ok_or(ReadError::Deleted)?;
                    let ends = tx.get_json(&key).intact()?.flatten().unwrap_or_else(|| ends.clone());
                    Ok::<_, ReadError>(tx.put_json(key.clone(), &ends).map(|()| ends)?)
                })?
            }
        };
        Ok(Some(ends.get(shard.part.index as usize).copied().unwrap_or(cut)))
    }

    /// For each part, the number after its last record in a span. It looks back in windows that double.
    fn find_ends(&self, log: ChangeLog, span: Span<u64>, splits: u8) -> Result<Vec<u64>, ReadError> {
        let reader = Reader::open(self.env, log.log)?;
        let oldest = reader.first_retained(span.start, self.now_ms)?.unwrap_or(span.end).min(span.end);
        // Nobody can tell whose the expired records were, so a consumer that had not read them hears of the loss.
        let mut ends = vec![oldest; 1 << splits];
        let (mut until, mut records) = (span.end, FIRST_LOOK_RECORDS);
        while until > oldest && ends.contains(&oldest) {
            let from = until.saturating_sub(records).max(oldest);
            reader.read(
                from,
                self.now_ms,
                Want { records: until - from, metered_bytes: u64::MAX },
                |record| {
                    if record.seq_num >= until {
                        return Ok::<_, ReadError>(ControlFlow::Break(()));
                    }
                    let part = Part::of(partition_hash(&self.stream.key_schema, &record)?, splits);
                    let end = &mut ends[part.index as usize];
                    *end = (*end).max(record.seq_num + 1);
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            (until, records) = (from, records * 2);
        }
        Ok(ends)
    }
}
