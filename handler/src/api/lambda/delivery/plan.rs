//! Decides what each lane does next: invoke the function, wait, or give a batch up.

use std::collections::BTreeMap;
use std::ops::Range;

use super::abandoned::Abandoned;
use super::batch::{Batch, Batcher, Next};
use super::job::{Invocation, Turn, Watch};
use super::lanes::{Lanes, Reading};
use super::ticket::Ticket;
use crate::api::lambda::stored::mapping::Mapping;
use crate::api::lambda::stored::progress::{Lane, Progress};
use crate::base::store::Intact;
use crate::base::{Env, limits};
use crate::catalog::changes::{Lineage, Shard};
use crate::catalog::directory;
use crate::log::{ReadError, Reader};

pub struct Plan<'a> {
    env: &'a Env<'a>,
    mapping: &'a Mapping,
    now_ms: u64,
    turn: &'a mut Turn,
    /// The invocations that are under way, and those that this turn starts.
    pending: Vec<Ticket>,
    problem: Option<String>,
    lost: BTreeMap<u64, Range<u64>>,
    pub abandoned: Vec<Abandoned>,
}

impl<'a> Plan<'a> {
    pub fn new(env: &'a Env<'a>, mapping: &'a Mapping, now_ms: u64, turn: &'a mut Turn) -> Self {
        Self {
            env,
            mapping,
            now_ms,
            turn,
            pending: Vec::new(),
            problem: None,
            lost: BTreeMap::new(),
            abandoned: Vec::new(),
        }
    }

    pub fn make(&mut self, progress: &mut Progress, pending: Vec<Ticket>) -> Result<(), ReadError> {
        let Self { env, mapping, now_ms, .. } = *self;
        (self.pending, self.lost) = (pending, progress.lost.clone());
        let stream = mapping.source.find(env, now_ms)?.ok_or(ReadError::Deleted)?;
        let readers = stream.logs.iter().map(|log| directory::log_reader(env, &stream, log.log));
        let readers: Vec<Reader> = readers.collect::<Result<_, _>>()?;
        let layout =
            Lanes { mapping, stream: &stream, lineage: Lineage::of(env, &stream, &readers, now_ms)? };
        let batcher = Batcher::new(mapping, &stream, now_ms)?;
        let mut lanes = progress.lanes.clone().map_or_else(|| layout.first(), Ok)?;

        let deadline_ms = env.clock.monotonic_ms() + limits::SWEEP_SLICE_MS;
        loop {
            let (readings, mut has_moved) = layout.regroup(&mut lanes, &self.pending)?;
            for lane in &mut lanes {
                let Some(reading) = readings.get(&lane.shard).filter(|_| self.has_room(lane)) else {
                    continue;
                };
                let Some((_, reader)) =
                    stream.logs.iter().zip(&readers).find(|(log, _)| **log == reading.0.log)
                else {
                    continue;
                };
                has_moved |= self.advance(lane, reading, reader, &batcher)?;
            }
            if !has_moved {
                break;
            } else if env.clock.monotonic_ms() >= deadline_ms {
                self.turn.wake_within(0);
                break;
            }
        }
        (progress.lanes, progress.lost) = (Some(lanes), std::mem::take(&mut self.lost));
        progress.abandoned += self.abandoned.len() as u64;
        progress.problem = self.problem.take().or(progress.problem.take());
        Ok(())
    }

    fn has_room(&self, lane: &Lane) -> bool {
        self.pending.len() < self.mapping.rules.parallelization.into()
            && !self.pending.iter().any(|ticket| ticket.occupies(lane))
    }

    /// Returns whether the lane has moved on without an invocation, and so may have more to do.
    fn advance(
        &mut self,
        lane: &mut Lane,
        (shard, limit): &Reading,
        reader: &Reader,
        batcher: &Batcher,
    ) -> Result<bool, ReadError> {
        let retry = lane.retry.unwrap_or_default();
        let is_exhausted = self.mapping.rules.max_retries.is_some_and(|most| retry.failures > most);
        // A wait that seems far too long began before the clock stepped back.
        let wait_ms = retry.at_ms.saturating_sub(self.now_ms);
        if (1..=limits::INVOCATION_RETRY_MAX_MS).contains(&wait_ms) && !is_exhausted {
            self.turn.wake_within(wait_ms);
            return Ok(false);
        }
        let (tail, limit) =
            (reader.head().tail.seq_num, limit.iter().chain(lane.bounds.last()).min().copied());
        let until = limit.map_or(tail, |limit| limit.min(tail));
        if lane.next >= until {
            if limit.is_none_or(|limit| limit > tail) {
                self.watch(reader);
            }
            return Ok(false);
        }
        let batch = match batcher.next(reader, shard, lane, until) {
            Ok(Next::Batch(batch)) => batch,
            Ok(Next::Gone(end)) => return self.lose(lane, shard, end),
            // Damage, or an archive that is down, holds up only this lane.
            Err(ReadError::Store(error)) => return self.hold(error.to_string()),
            Err(error) => return Err(error),
        };
        let end = batch.end;
        let Some(&first) = batch.seq_nums.first() else {
            lane.pass(end);
            return Ok(true);
        };
        if batch.is_stale || is_exhausted {
            return self.give_up(lane, shard, Some(batch), end);
        }
        let window_ms = u64::from(self.mapping.rules.window_secs) * 1000;
        if window_ms > 0 && !batch.is_full && limit.is_none() && lane.retry.is_none() {
            let since_ms = lane.gathering_since_ms.unwrap_or(self.now_ms).min(self.now_ms);
            if self.now_ms < since_ms + window_ms {
                (lane.next, lane.gathering_since_ms) = (first, Some(since_ms));
                // Looking at each write would read a large batch over and over.
                self.turn.wake_within(limits::BATCH_WINDOW_LOOK_MS.min(since_ms + window_ms - self.now_ms));
                return Ok(false);
            }
        }
        let ticket = Ticket { lane: lane.clone(), log: shard.log, seq_nums: batch.seq_nums, end };
        let url = self.mapping.function.url(self.env.settings.lambda_endpoint.as_deref().unwrap_or_default());
        self.turn.invocations.push(Invocation { ticket: ticket.encode(), url, body: batch.event });
        self.pending.push(ticket);
        Ok(false)
    }

    fn watch(&mut self, reader: &Reader) {
        let (key, seen) = reader.watched();
        if self.turn.watches.iter().all(|watch| watch.key != key) {
            self.turn.watches.push(Watch { key, seen: Some(seen) });
        }
    }

    /// The lanes of a log come upon the same loss in turn, and only the first records it.
    fn lose(&mut self, lane: &mut Lane, shard: &Shard, end: u64) -> Result<bool, ReadError> {
        let (log, start) = (shard.log.log.0, lane.next);
        if self.lost.get(&log).is_some_and(|lost| lost.start <= start && end <= lost.end) {
            lane.pass(end);
            return Ok(true);
        }
        let is_recorded = self.give_up(lane, shard, None, end)?;
        self.lost.extend(is_recorded.then_some((log, start..end)));
        Ok(is_recorded)
    }

    /// Nothing is given up unrecorded: while the destination cannot be written, the lane waits.
    fn give_up(
        &mut self,
        lane: &mut Lane,
        shard: &Shard,
        batch: Option<Batch>,
        end: u64,
    ) -> Result<bool, ReadError> {
        if self.abandoned.len() == limits::ABANDONED_BATCHES {
            self.turn.wake_within(0);
            return Ok(false);
        }
        if let Some(destination) = &self.mapping.rules.destination
            && self.env.transact(|tx| destination.find(tx)).intact()?.flatten().is_none()
        {
            return self
                .hold(format!("The OnFailure destination, {}, cannot be written", destination.address));
        }
        let seq_nums = batch.as_ref().map_or(&[][..], |batch| &batch.seq_nums);
        let (first, last) =
            (seq_nums.first().unwrap_or(&lane.next), seq_nums.last().copied().unwrap_or(end - 1));
        let numbers = shard.log.number(*first)..=shard.log.number(last);
        let attempts = lane.retry.map_or(0, |retry| retry.attempts);
        if batch.as_ref().is_none_or(|batch| batch.is_stale) {
            self.problem = Some("Records became too old, or were trimmed, before they were delivered".into());
        }
        self.abandoned.push(Abandoned { shard: shard.id, numbers, attempts, batch });
        lane.pass(end);
        Ok(true)
    }

    /// Leaves the lane where it is, to look again later.
    fn hold(&mut self, problem: String) -> Result<bool, ReadError> {
        self.problem = Some(problem);
        self.turn.wake_within(limits::MAPPING_LEASE_MS / 3);
        Ok(false)
    }
}
