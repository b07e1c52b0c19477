//! The stream that a new mapping reads, and where in it the mapping starts.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::call::invalid;
use crate::api::aws::stream_arn::StreamArn;
use crate::api::aws::{Constraints, Error, Named, timestamp};
use crate::api::lambda::stored::mapping::{Source, StartingPosition};
use crate::base::Env;
use crate::catalog::directory;
use crate::log::ReadError;

/// A client's clock may be a little ahead of ours.
const FUTURE_MS: u64 = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Members<'a> {
    event_source_arn: Option<String>,
    starting_position: Option<Named<StartingPosition>>,
    #[serde(borrow)]
    starting_position_timestamp: Option<&'a RawValue>,
}

impl Members<'_> {
    pub fn resolve(self, env: &Env) -> Result<Source, Error> {
        let (mut checks, now_ms) = (Constraints::quoting(), env.now_ms());
        let text = checks.text("eventSourceArn", self.event_source_arn, 0..=10_000);
        let position = checks.required_choice("startingPosition", self.starting_position);
        checks.finish()?;
        let timestamp_ms = match (position, self.starting_position_timestamp) {
            (StartingPosition::AtTimestamp, Some(number)) => Some(time_ms(number.get(), now_ms)?),
            (StartingPosition::AtTimestamp, None) | (_, Some(_)) => {
                return Err(invalid(
                    "StartingPositionTimestamp must be given with AT_TIMESTAMP, and only with it",
                ));
            }
            (_, None) => None,
        };

        let arn = StreamArn::parse_local(env, Some(&text)).map_err(|_| {
            invalid(format!(
                "Tailrace supports only the ARN of one of its own streams as EventSourceArn: {text:.1024}"
            ))
        })?;
        let missing = || invalid(format!("Stream not found: {text}"));
        let stream = arn.find(env, now_ms)?.ok_or_else(missing)?;
        let starts = stream.logs.iter().map(|log| {
            let reader = directory::log_reader(env, &stream, log.log)?;
            let tail = reader.head().tail.seq_num;
            let from = match position {
                StartingPosition::Latest => tail,
                _ => timestamp_ms.map_or(Ok(0), |time_ms| reader.seek(time_ms))?,
            };
            Ok(reader.first_retained(from, now_ms)?.unwrap_or(tail))
        });
        let starts = starts.collect::<Result<_, ReadError>>().map_err(|error| match error {
            ReadError::Deleted => missing(),
            ReadError::Store(error) => error.into(),
        })?;
        let (region, table, created_at_ms) = (arn.region().into(), stream.table, stream.created_at_ms);
        Ok(Source { region, table, created_at_ms, position, timestamp_ms, starts })
    }
}

fn time_ms(json: &str, now_ms: u64) -> Result<u64, Error> {
    let is_number = json.starts_with(|first: char| first.is_ascii_digit());
    match timestamp::positive_ms(json).unwrap_or(0) {
        _ if !is_number => Err(invalid("StartingPositionTimestamp must be a number of seconds since 1970")),
        time_ms if time_ms > now_ms + FUTURE_MS => {
            Err(invalid("StartingPositionTimestamp must not be in the future"))
        }
        time_ms => Ok(time_ms),
    }
}
