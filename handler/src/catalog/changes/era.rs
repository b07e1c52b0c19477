//! When a stream's shards close. All that are open close together, so they come in *generations*.
//!
//! Writers know nothing of this. The first reader to come after a generation's time is up cuts the logs at that time
//! and stores the cut, so it needs no timer, and it stands whatever the clock or the settings do later.

use serde::{Deserialize, Serialize};

use super::keys;
use super::stream::{ChangeStream, RETENTION_SECS, StoredStream};
use crate::base::store::{StoreError, Tx};
use crate::base::{Env, limits};
use crate::log::{LogId, ReadError, Reader, Writer};

/// A generation, and any empty ones that follow it. However long a stream is idle, that takes one entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era {
    pub first: Generation,
    /// The generation before that.
    pub parent: Option<Generation>,
    /// How long each generation stays open. Without this, until it is closed by hand.
    pub period_ms: Option<u64>,
    /// Where it starts in each log.
    pub starts: Vec<u64>,
    /// When and where the next era starts.
    pub end: Option<(u64, Vec<u64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub opened_at_ms: u64,
    pub splits: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Roll,
    Split,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CutError {
    #[error("the table's stream is closed")]
    Closed,
    #[error("the shards have been split {} times, which is the most", limits::SHARD_SPLITS)]
    TooManySplits,
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl From<StoreError> for CutError {
    fn from(error: StoreError) -> Self {
        Self::Read(error.into())
    }
}

fn period_ms(env: &Env) -> Option<u64> {
    env.settings.shard_roll_secs.map(|secs| u64::from(secs) * 1000)
}

/// Starts the clock of a new stream's shards, if they are to roll.
pub fn begin(tx: &mut Tx, stream: &ChangeStream) -> Result<(), StoreError> {
    match period_ms(tx.env()) {
        None => Ok(()),
        period_ms => Era { period_ms, ..Era::original(stream) }.save(tx, stream),
    }
}

impl Era {
    /// What a stream has while nothing is stored of its shards.
    pub fn original(stream: &ChangeStream) -> Self {
        Self {
            first: Generation { opened_at_ms: stream.created_at_ms, splits: 0 },
            parent: None,
            period_ms: None,
            starts: vec![0; stream.logs.len()],
            end: None,
        }
    }

    /// The newest era, once every cut that is due by `time_ms` is stored.
    pub fn as_of(env: &Env, stream: &ChangeStream, time_ms: u64) -> Result<Self, ReadError> {
        let mut era = env.get_json(&keys::open_era(&stream.key()))?.unwrap_or_else(|| Self::original(stream));
        let mut closed_at_ms = stream.closed_at_ms;
        while era.is_due(env, time_ms, closed_at_ms) {
            (era, closed_at_ms) = env.transact(|tx| {
                let mut cutter = Cutter::open(tx, stream, time_ms)?;
                cutter.catch_up(tx)?;
                Ok::<_, ReadError>((cutter.era, cutter.closed_at_ms))
            })?;
        }
        Ok(era)
    }

    fn save(&self, tx: &mut Tx, stream: &ChangeStream) -> Result<(), StoreError> {
        stream.logs.iter().try_for_each(|log| Writer::divide(tx, log.log))?;
        tx.put_json(keys::open_era(&stream.key()), self)
    }

    fn is_due(&self, env: &Env, time_ms: u64, closed_at_ms: Option<u64>) -> bool {
        let period_ms = self.period_ms.or(period_ms(env).filter(|_| closed_at_ms.is_none()));
        period_ms.is_some_and(|ms| self.first.opened_at_ms + ms <= closed_at_ms.unwrap_or(time_ms))
    }

    /// Its generation that is open at `time_ms`, or else the nearest, had the era gone on for ever.
    pub fn generation_at(&self, time_ms: u64) -> Generation {
        let since_ms = time_ms.saturating_sub(self.first.opened_at_ms);
        let skipped_ms = self.period_ms.map_or(0, |period_ms| since_ms - since_ms % period_ms);
        Generation { opened_at_ms: self.first.opened_at_ms + skipped_ms, ..self.first }
    }
}

/// Closes a stream's open shards now.
pub fn cut(env: &Env, stream: &ChangeStream, action: Action) -> Result<(), CutError> {
    let attempt = |tx: &mut Tx| {
        let mut cutter = Cutter::open(tx, stream, 0)?;
        let splits = cutter.era.first.splits + u8::from(action == Action::Split);
        if cutter.closed_at_ms.is_some() {
            return Err(CutError::Closed);
        } else if splits > limits::SHARD_SPLITS {
            return Err(CutError::TooManySplits);
        } else if cutter.era.period_ms.is_some() && cutter.era.is_due(env, cutter.time_ms, None) {
            return Ok(cutter.catch_up(tx).map(|()| false)?);
        }
        Ok(cutter.cut_at_tails(tx, splits).map(|()| true)?)
    };
    while !env.transact(attempt)? {}
    Ok(())
}

/// A transaction that cuts. It depends on the logs' heads, so no cut falls behind a record that a reader has had.
struct Cutter<'a> {
    stream: &'a ChangeStream,
    era: Era,
    closed_at_ms: Option<u64>,
    /// Each log, its tail, and the time of its newest record.
    tails: Vec<(LogId, u64, u64)>,
    /// Now, by the clock that is furthest ahead.
    time_ms: u64,
}

impl<'a> Cutter<'a> {
    fn open(tx: &mut Tx, stream: &'a ChangeStream, time_ms: u64) -> Result<Self, ReadError> {
        let stored: StoredStream = tx.get_json(&stream.key())?.ok_or(ReadError::Deleted)?;
        let era = tx.get_json(&keys::open_era(&stream.key()))?.unwrap_or_else(|| Era::original(stream));
        let (mut tails, mut time_ms) = (Vec::new(), time_ms.max(tx.now_ms()));
        for log in &stream.logs {
            let tail = Writer::open(tx, log.log)?.ok_or(ReadError::Deleted)?.head().tail;
            tails.push((log.log, tail.seq_num, tail.timestamp));
            time_ms = time_ms.max(tail.timestamp);
        }
        let closed_at_ms = stored.closed_at_ms;
        Ok(Self { stream, era, closed_at_ms, tails, time_ms: closed_at_ms.unwrap_or(time_ms) })
    }

    /// Makes some of the cuts that are due. It stops at one that depends on records that are not durable yet.
    fn catch_up(&mut self, tx: &mut Tx) -> Result<(), ReadError> {
        let env = tx.env();
        let deadline_ms = env.clock.monotonic_ms() + limits::SWEEP_SLICE_MS;
        while self.era.is_due(env, self.time_ms, self.closed_at_ms) {
            let Some(period_ms) = self.era.period_ms else {
                // Rolling has been turned on since. Readers may have had every record as part of these shards.
                return Ok(self.cut_at_tails(tx, self.era.first.splits)?);
            };
            let Some(due) = self.seek(tx, self.era.first.opened_at_ms + period_ms)? else { break };
            let next_record_ms = due.iter().fold(self.time_ms, |least, (_, time_ms)| least.min(*time_ms));
            let next = self.era.generation_at(next_record_ms);
            let Some(starts) = self.seek(tx, next.opened_at_ms)? else { break };
            self.start_era(tx, next, starts.into_iter().map(|(seq_num, _)| seq_num).collect())?;
            if env.clock.monotonic_ms() >= deadline_ms {
                break;
            }
        }
        Ok(())
    }

    /// For each log, where the records from `time_ms` on start, and the time of the first that is retained.
    fn seek(&self, tx: &Tx, time_ms: u64) -> Result<Option<Vec<(u64, u64)>>, ReadError> {
        let mut places = Vec::new();
        for (&(log, tail, newest_ms), &start) in self.tails.iter().zip(&self.era.starts) {
            if newest_ms < time_ms {
                places.push((tail, u64::MAX));
                continue;
            }
            let reader = Reader::open(tx.env(), log)?;
            if reader.head().tail.timestamp < time_ms {
                return Ok(None);
            }
            let seq_num = reader.seek(time_ms)?.max(start);
            let first_ms = reader.time_of_first(seq_num, tx.now_ms())?;
            places.push((seq_num, first_ms.unwrap_or(reader.head().tail.timestamp).max(time_ms)));
        }
        Ok(Some(places))
    }

    fn cut_at_tails(&mut self, tx: &mut Tx, splits: u8) -> Result<(), StoreError> {
        // A child's id must sort after its parent's, even within a millisecond.
        let opened_at_ms = self.time_ms.max(self.era.first.opened_at_ms + 1);
        let tails = self.tails.iter().map(|(_, tail, _)| *tail).collect();
        self.start_era(tx, Generation { opened_at_ms, splits }, tails)
    }

    fn start_era(&mut self, tx: &mut Tx, first: Generation, starts: Vec<u64>) -> Result<(), StoreError> {
        let parent = Some(self.era.generation_at(first.opened_at_ms - 1));
        let next = Era { first, parent, period_ms: period_ms(tx.env()), starts: starts.clone(), end: None };
        let past = Era { end: Some((first.opened_at_ms, starts)), ..std::mem::replace(&mut self.era, next) };
        let key = self.stream.key();
        let gone_ms = tx.now_ms().saturating_sub(RETENTION_SECS * 1000);
        for prefix in [keys::past_eras(&key), keys::shard_ends(&key)] {
            tx.delete_range(prefix.clone().range().before(&prefix.number(gone_ms)));
        }
        tx.put_json(keys::past_eras(&key).number(first.opened_at_ms), &past)?;
        self.era.save(tx, self.stream)
    }
}
