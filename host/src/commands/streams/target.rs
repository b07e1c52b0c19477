//! A stream that is being imported into.
//!
//! The file's first record goes to sequence number 0, the next to 1, and so on. One whose place is taken is compared
//! with what is there. So the stream itself says how far an import has come, and nothing else has to be kept.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::commands::client::has_code;
use crate::commands::input::at;
use crate::commands::s2::{Appended, Basin, Record};
use crate::limits;

const ELSEWHERE: &str = "import into a new stream, with --stream or --prefix";

pub struct Target {
    tail: u64,
    /// The place of the file's next record, and the least timestamp that it can have.
    next: u64,
    latest_ms: u64,
    /// `None` if the token may not see it.
    timestamping: Option<Timestamping>,
    /// The file's config has the mode `arrival`, which has to be off while records are written.
    wants_arrival: bool,
    /// The records that were there already.
    pub found: u64,
    pub is_renumbered: bool,
}

#[derive(Clone, Copy)]
struct Timestamping {
    is_arrival: bool,
    is_uncapped: bool,
}

/// A record, whose `seq_num` is its place, and its line.
pub struct Numbered {
    line: u64,
    record: Record,
}

impl Timestamping {
    fn of(config: &Value) -> Self {
        let members = &config["timestamping"];
        Self { is_arrival: members["mode"] == "arrival", is_uncapped: members["uncapped"] == true }
    }
}

impl Target {
    /// Creates the stream if need be. One that exists keeps its config.
    pub fn open(basin: &Basin, stream: &str, config: Option<&Value>) -> Result<Self> {
        let is_new = basin.create(stream, config)?;
        let find = || anyhow::Ok((basin.config(stream)?, if is_new { 0 } else { basin.tail(stream)? }));
        let (actual, tail) = find().map_err(|error| match has_code(&error, &["stream_not_found"]) {
            true => error.context("the token may not create-stream"),
            false => error,
        })?;
        Ok(Self {
            tail,
            next: 0,
            latest_ms: 0,
            timestamping: actual.as_ref().map(Timestamping::of),
            wants_arrival: config.is_some_and(|config| Timestamping::of(config).is_arrival),
            found: 0,
            is_renumbered: false,
        })
    }

    /// Gives a record its place. A server would change some timestamps without a word, so those are refused here.
    pub fn admit(&mut self, line: u64, seq_num_in_file: Option<u64>, mut record: Record) -> Result<Numbered> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        if let Some(timestamp) = record.timestamp.filter(|_| self.next >= self.tail) {
            let latest_ms = self.latest_ms;
            ensure!(
                timestamp >= latest_ms,
                "the timestamp {timestamp} is below the one before it, {latest_ms}"
            );
            let is_future = u128::from(timestamp) > (now + limits::IMPORT_CLOCK_SKEW).as_millis();
            match self.timestamping {
                Some(Timestamping { is_arrival: true, .. }) if !self.wants_arrival => {
                    bail!(
                        "the stream would replace the timestamp; set its `timestamping.mode` to `client-prefer`"
                    )
                }
                Some(Timestamping { is_uncapped: false, .. }) if is_future => bail!(
                    "the timestamp {timestamp} is in the future, as epoch milliseconds, and the stream would lower it; \
                     set its `timestamping.uncapped`"
                ),
                _ => {}
            }
        }
        // A record that is stored already got its time in an earlier run.
        let arrival_ms = if self.next >= self.tail { now.as_millis() as u64 } else { 0 };
        self.latest_ms = self.latest_ms.max(record.timestamp.unwrap_or(arrival_ms));
        self.is_renumbered |= seq_num_in_file.is_some_and(|seq_num| seq_num != self.next);
        record.seq_num = self.next;
        self.next += 1;
        Ok(Numbered { line, record })
    }

    /// Sees to it that the stream has these records, whose places follow one another.
    pub fn write(&mut self, basin: &Basin, stream: &str, mut batch: &[Numbered]) -> Result<()> {
        while let Some(first) = batch.first() {
            let done = if first.record.seq_num < self.tail {
                self.compare(basin, stream, batch)?
            } else {
                match self.append(basin, stream, batch) {
                    // Halving the batch finds the line at fault.
                    Err(error) if batch.len() > 1 && has_code(&error, &["invalid", "permission_denied"]) => {
                        let front = &batch[..batch.len() / 2];
                        self.write(basin, stream, front).map(|()| front.len())?
                    }
                    outcome => outcome.with_context(|| failed(first, stream))?,
                }
            };
            batch = &batch[done..];
        }
        Ok(())
    }

    /// Returns how many of the records it found in their places, which is at least one.
    fn compare(&mut self, basin: &Basin, stream: &str, batch: &[Numbered]) -> Result<usize> {
        let (first, from) = (&batch[0], batch[0].record.seq_num);
        let stored = basin.read(stream, from, self.tail.min(from + batch.len() as u64));
        let stored = stored.with_context(|| failed(first, stream))?;
        let pairs =
            batch.iter().zip(&stored).take_while(|(ours, stored)| ours.record.seq_num == stored.seq_num);
        let mut count = 0;
        for (Numbered { line, record }, stored) in pairs {
            let is_same = (&record.headers, &record.body) == (&stored.headers, &stored.body)
                && (record.timestamp.is_none() || record.timestamp == stored.timestamp);
            ensure!(
                is_same,
                "{}: the stream {stream:?} has another record at {}; {ELSEWHERE}",
                at(*line),
                record.seq_num
            );
            count += 1;
        }
        ensure!(
            count > 0,
            "{}: the stream {stream:?} had a record at {from}, which is trimmed or has expired; {ELSEWHERE}",
            at(first.line)
        );
        self.found += count as u64;
        Ok(count)
    }

    /// Returns how many of the records it wrote: all, or none if the tail has moved, as after a lost answer.
    fn append(&mut self, basin: &Basin, stream: &str, batch: &[Numbered]) -> Result<usize> {
        if let Some(timestamping) =
            self.timestamping.as_mut().filter(|now| now.is_arrival && self.wants_arrival)
        {
            basin.set_timestamping(stream, "client-prefer").context("cannot make it keep timestamps")?;
            timestamping.is_arrival = false;
        }
        let records: Vec<&Record> = batch.iter().map(|numbered| &numbered.record).collect();
        match basin.append(stream, self.tail, &records)? {
            Appended::Elsewhere(tail) => {
                ensure!(tail > self.tail, "it has been deleted and made anew");
                self.tail = tail;
                Ok(0)
            }
            Appended::At(timestamp) => {
                self.tail += batch.len() as u64;
                ensure!(
                    records.last().and_then(|last| last.timestamp).is_none_or(|ours| ours == timestamp),
                    "it took these records but changed their timestamps; check its `timestamping` and the server's \
                     clock, and then {ELSEWHERE}"
                );
                Ok(batch.len())
            }
        }
    }

    /// Turns the mode `arrival` back on, whether this run turned it off or one that was interrupted.
    pub fn finish(&self, basin: &Basin, stream: &str) -> Result<()> {
        match self.timestamping {
            Some(now) if self.wants_arrival && !now.is_arrival => basin.set_timestamping(stream, "arrival"),
            _ => Ok(()),
        }
    }
}

fn failed(first: &Numbered, stream: &str) -> String {
    format!("{}: cannot import into the stream {stream:?}", at(first.line))
}
