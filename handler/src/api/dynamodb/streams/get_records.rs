//! GetRecords.

use std::ops::ControlFlow;

use super::input::{self, Kind, Shape, Shaped};
use super::iterator::{self, ShardIterator};
use super::{no_shard, no_stream};
use crate::api::aws::Constraints;
use crate::api::aws::Error;
use crate::api::aws::stream_arn::StreamArn;
use crate::base::{Env, usage};
use crate::catalog::changes::{ChangeStream, Secret, Shard, ShardId};
use crate::catalog::directory;
use crate::log::{Reader, Record, Want};

const MAX_LIMIT: usize = 1000;
/// A page ends before the record that would take its JSON past this, unless that is its first.
const PAGE_BYTES: usize = 1024 * 1024;
const SHAPE: Shape = &[("ShardIterator", Kind::String), ("Limit", Kind::Integer)];

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    answer(env, body, true)
}

/// Answers with no records and an iterator at the same place, as the service may at any time.
pub fn call_for_nothing(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    answer(env, body, false)
}

fn answer(env: &Env, body: &[u8], with_records: bool) -> Result<Vec<u8>, Error> {
    let members = Shaped::parse(body, SHAPE)?;
    let mut checks = Constraints::unquoted();
    let limit = input::check_limit(&mut checks, &members).unwrap_or(MAX_LIMIT);
    members.check(checks)?;
    if limit > MAX_LIMIT {
        return Err(Error::invalid_parameter("Limit should be less than or equal to 1000"));
    }

    let now_ms = env.now_ms();
    let secret = Secret::load(env)?.ok_or_else(iterator::invalid)?;
    let from = ShardIterator::unseal(members.string("ShardIterator").unwrap_or_default(), &secret, now_ms)?;
    let arn = StreamArn::parse(from.arn)?;
    let stream = arn.find(env, now_ms)?.ok_or_else(no_stream)?;
    let log = stream.logs.iter().copied().find(|log| log.log == from.log).ok_or_else(no_shard)?;
    let id = from.shard.unwrap_or(ShardId::first(log));
    let (shard, reader) = directory::open_shard(env, &stream, id, now_ms)?.ok_or_else(no_shard)?;

    let mut page = Page {
        env,
        region: env.region(),
        stream: &stream,
        shard,
        end: shard.end.unwrap_or(u64::MAX),
        limit,
        json: br#"{"Records":["#.to_vec(),
        records: 0,
        skipped_bytes: 0,
        next: ShardIterator { issued_at_ms: now_ms, ..from },
    };
    if with_records && from.seq_num < page.end {
        page.fill(&reader, now_ms)?;
    }

    let Page { mut json, next, end, records, .. } = page;
    if records > 0 {
        env.usage.borrow_mut().add_total(usage::SERVER, "records/dynamodb/out", records as i64);
    }
    json.push(b']');
    if next.seq_num < end || !with_records {
        // Neither the ARN of a stream that exists nor base64 needs escaping.
        json.extend([r#","NextShardIterator":""#, &next.seal(&secret), "\""].concat().as_bytes());
    }
    json.push(b'}');
    Ok(json)
}

/// An answer under construction.
struct Page<'a> {
    env: &'a Env<'a>,
    region: String,
    stream: &'a ChangeStream,
    shard: Shard,
    /// No record from this number on is the shard's.
    end: u64,
    limit: usize,
    json: Vec<u8>,
    records: usize,
    /// The size of the records passed over: S2's commands, and those of other shards. It bounds the work of a page.
    skipped_bytes: usize,
    next: ShardIterator<'a>,
}

impl Page<'_> {
    fn fill(&mut self, reader: &Reader, now_ms: u64) -> Result<(), Error> {
        let want = Want { records: self.limit as u64, metered_bytes: PAGE_BYTES as u64 };
        let mut is_full = false;
        let end = reader.read(self.next.seq_num, now_ms, want, |record| {
            is_full = self.records == self.limit
                || !self.pass_gap(record.seq_num)?
                || record.seq_num >= self.end
                || !self.add(&record)?;
            Ok::<_, Error>(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if !is_full {
            self.pass_gap(end)?;
        }
        Ok(())
    }

    /// Moves up to `seq_num` over records that are gone, and returns whether the page may go on.
    ///
    /// A hole behind an older record, which a shortened retention leaves, is passed in silence. Records
    /// lost off the front are an error, for this page or, if it has records already, for the next.
    fn pass_gap(&mut self, seq_num: u64) -> Result<bool, Error> {
        let seq_num = seq_num.min(self.end);
        if seq_num > self.next.seq_num && !self.next.at_horizon {
            // A trim or a sweep may have made the gap since the page began, so this looks afresh.
            // A clock that has stepped back meanwhile must not bring back what the page took for expired.
            let now_ms = self.env.now_ms().max(self.next.issued_at_ms);
            let oldest = Reader::open(self.env, self.shard.log.log)?.first_retained(0, now_ms)?;
            if oldest.is_none_or(|oldest| oldest > self.next.seq_num) {
                return if self.records == 0 { Err(Error::trimmed()) } else { Ok(false) };
            }
        }
        self.next.seq_num = seq_num;
        Ok(true)
    }

    /// Returns whether there was room.
    fn add(&mut self, record: &Record) -> Result<bool, Error> {
        let (ChangeStream { key_schema, payloads, .. }, start) = (self.stream, self.json.len());
        if self.records > 0 {
            self.json.push(b',');
        }
        if !self.shard.holds(key_schema, record)?
            || !payloads.write_change(&mut self.json, &self.region, self.shard.log, record)?
        {
            self.json.truncate(start);
            self.skipped_bytes += record.metered_bytes as usize;
        } else if self.records > 0 && self.json.len() > PAGE_BYTES {
            self.json.truncate(start);
            return Ok(false);
        } else {
            self.records += 1;
            self.next.at_horizon = false;
        }
        self.next.seq_num = record.seq_num + 1;
        Ok(self.skipped_bytes < PAGE_BYTES)
    }
}
