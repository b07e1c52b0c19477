//! GetShardIterator. Which of a request's faults is reported is part of the API, so order matters throughout.

use super::input::{self, Kind, Shape, Shaped};
use super::iterator::ShardIterator;
use super::{no_shard, no_stream};
use crate::api::aws::Constraints;
use crate::api::aws::Error;
use crate::api::aws::choice;
use crate::api::aws::stream_arn::StreamArn;
use crate::api::aws::timestamp;
use crate::base::Env;
use crate::base::store::Intact;
use crate::catalog::changes::{Secret, Shard, ShardId};
use crate::catalog::directory;
use crate::log::Reader;

/// How far ahead of ours a client's clock may be.
const FUTURE_SLACK_MS: u64 = 1000;
const SHAPE: Shape = &[
    ("StreamArn", Kind::String),
    ("ShardId", Kind::String),
    ("ShardIteratorType", Kind::String),
    ("SequenceNumber", Kind::String),
    ("Timestamp", Kind::Date),
];

choice! {
    enum IteratorType {
        AfterSequenceNumber = "AFTER_SEQUENCE_NUMBER",
        Latest = "LATEST",
        AtTimestamp = "AT_TIMESTAMP",
        AtSequenceNumber = "AT_SEQUENCE_NUMBER",
        TrimHorizon = "TRIM_HORIZON",
    }
}

struct Request<'a> {
    arn: StreamArn<'a>,
    shard_id: &'a str,
    start: Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    Oldest,
    Latest,
    /// The first record whose number is at least this. `None` is text that is no shard's number.
    Number(Option<u128>),
    TimeMs(u64),
}

pub fn call(env: &Env, body: &[u8]) -> Result<Vec<u8>, Error> {
    let now_ms = env.now_ms();
    let members = Shaped::parse(body, SHAPE)?;
    let request = validate(env, &members, now_ms)?;

    let stream = request.arn.find(env, now_ms)?.ok_or_else(no_stream)?;
    let id = ShardId::parse(request.shard_id).ok_or_else(no_shard)?;
    // The tip is read before any seek, so a write that lands meanwhile is ahead of the iterator.
    let (shard, reader) = directory::open_shard(env, &stream, id, now_ms)?.ok_or_else(no_shard)?;
    let (seq_num, at_horizon) = locate(&reader, &shard, request.start, now_ms)?;

    let secret = match Secret::load(env).intact()?.flatten() {
        Some(secret) => secret,
        // Once in the life of a database that has had only S2 streams, or after damage.
        None => env.transact(Secret::ensure)?,
    };
    let (arn, log) = (request.arn.text, shard.log.log);
    let shard = (id != ShardId::first(shard.log)).then_some(id);
    let iterator = ShardIterator { arn, log, shard, seq_num, at_horizon, issued_at_ms: now_ms };
    Ok(serde_json::json!({ "ShardIterator": iterator.seal(&secret) }).to_string().into_bytes())
}

/// All that can be said of a request without the store.
fn validate<'a>(env: &Env, members: &'a Shaped, now_ms: u64) -> Result<Request<'a>, Error> {
    let (shard_id, number) = (members.string("ShardId"), members.string("SequenceNumber"));
    let mut checks = Constraints::unquoted();
    checks.length("sequenceNumber", number, 21..=40);
    checks.present("shardIteratorType", members.has("ShardIteratorType").then_some(()));
    let kind = checks.choice("shardIteratorType", members.named("ShardIteratorType"));
    checks.present("shardId", members.has("ShardId").then_some(()));
    input::check_shard_id(&mut checks, "shardId", shard_id);
    members.check(checks)?;

    let arn = StreamArn::parse_local(env, members.string("StreamArn"))?;
    let start = start(kind.unwrap_or(IteratorType::TrimHorizon), members.number("Timestamp"), number, now_ms);
    Ok(Request {
        arn,
        shard_id: shard_id.unwrap_or_default(),
        start: start.map_err(Error::invalid_parameter)?,
    })
}

/// The rules on `Timestamp` come first, then those on `SequenceNumber`, then the one on the future.
fn start(
    kind: IteratorType,
    time: Option<&str>,
    number: Option<&str>,
    now_ms: u64,
) -> Result<Start, &'static str> {
    use IteratorType::{AfterSequenceNumber, AtSequenceNumber, AtTimestamp, Latest};
    let time_ms = match (kind, time) {
        (AtTimestamp, _) => Some(
            time.and_then(timestamp::positive_ms)
                .ok_or("Valid timestamp must be provided when the iterator type is AT_TIMESTAMP")?,
        ),
        (_, Some(_)) => return Err("Timestamp should not be passed for this iterator type"),
        (_, None) => None,
    };
    match (kind, number, time_ms) {
        (AtSequenceNumber | AfterSequenceNumber, None, _) => Err("SequenceNumber cannot be null"),
        (AtSequenceNumber, Some(text), _) => Ok(Start::Number(parse_number(text))),
        (AfterSequenceNumber, Some(text), _) => {
            Ok(Start::Number(parse_number(text).and_then(|number| number.checked_add(1))))
        }
        (_, Some(_), _) => Err("SequenceNumber should not be passed for this iterator type"),
        (_, None, Some(time_ms)) if time_ms > now_ms.saturating_add(FUTURE_SLACK_MS) => {
            Err("Timestamp parameter cannot be greater than the current timestamp")
        }
        (_, None, Some(time_ms)) => Ok(Start::TimeMs(time_ms)),
        (Latest, None, None) => Ok(Start::Latest),
        (_, None, None) => Ok(Start::Oldest),
    }
}

fn parse_number(text: &str) -> Option<u128> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Where an iterator starts, and whether that stands for the oldest retained record.
fn locate(reader: &Reader, shard: &Shard, start: Start, now_ms: u64) -> Result<(u64, bool), Error> {
    let tail = shard.tail(reader.head().tail.seq_num);
    let oldest = || reader.first_retained(shard.start, now_ms).map(|oldest| oldest.unwrap_or(tail));
    match start {
        Start::Oldest => Ok((shard.start, true)),
        Start::Latest => Ok((tail, false)),
        Start::TimeMs(time_ms) if time_ms > reader.head().tail.timestamp => {
            Ok((reader.head().tail.seq_num.clamp(shard.start, tail), false))
        }
        Start::TimeMs(time_ms) => {
            let seq_num = reader.seek(time_ms)?.clamp(shard.start, tail);
            Ok((seq_num, seq_num == shard.start || seq_num <= oldest()?))
        }
        Start::Number(number) => {
            let seq_num = number.and_then(|number| shard.seq_num_from(number, tail));
            let seq_num = seq_num.ok_or_else(|| Error::validation("Invalid SequenceNumber for the shard"))?;
            if seq_num < tail && seq_num < oldest()? { Err(Error::trimmed()) } else { Ok((seq_num, false)) }
        }
    }
}
