//! A batch that has been given up, and its record in the mapping's destination, in the service's shape.

use std::fmt;
use std::ops::RangeInclusive;

use serde_json::json;

use super::batch::Batch;
use crate::api::lambda::stored::mapping::Mapping;
use crate::base::random;
use crate::base::store::StoreError;
use crate::catalog::changes::{ShardId, label};
use crate::catalog::streams::payload::{BATCH_METERED_BYTES, RECORD_METERED_BYTES};

/// The end of the year 9999. An S2 record's timestamp may be any number.
const LAST_DATE_MS: u64 = 253_402_207_200_000;

pub struct Abandoned {
    pub shard: ShardId,
    pub numbers: RangeInclusive<u128>,
    pub attempts: u32,
    /// `None` if the records were gone before they could be delivered.
    pub batch: Option<Batch>,
}

impl Abandoned {
    pub fn condition(&self) -> &'static str {
        if self.batch.as_ref().is_some_and(|batch| !batch.is_stale) {
            "RetryAttemptsExhausted"
        } else {
            "RecordAgeExceeded"
        }
    }

    /// It holds the event too, unless one record has no room for that.
    pub fn record(&self, mapping: &Mapping, now_ms: u64) -> Result<Vec<u8>, StoreError> {
        let date = |time_ms: u64| label(time_ms.min(LAST_DATE_MS)) + "Z";
        let mut record = json!({
            "version": "1.0",
            "timestamp": date(now_ms),
            "requestContext": {
                "requestId": random::uuid()?,
                "functionArn": mapping.function.arn(),
                "condition": self.condition(),
                "approximateInvokeCount": self.attempts,
            },
            "DDBStreamBatchInfo": {
                "streamArn": mapping.source.arn(),
                "shardId": self.shard.to_string(),
                "startSequenceNumber": self.numbers.start().to_string(),
                "endSequenceNumber": self.numbers.end().to_string(),
            },
        });
        let Some(batch) = &self.batch else { return Ok(record.to_string().into()) };
        if !batch.is_stale {
            record["responseContext"] = json!({ "statusCode": 200, "executedVersion": mapping.function.version(), "functionError": "Unhandled" });
        }
        let info = &mut record["DDBStreamBatchInfo"];
        info["batchSize"] = batch.seq_nums.len().into();
        info["approximateArrivalOfFirstRecord"] = date(batch.times_ms.0).into();
        info["approximateArrivalOfLastRecord"] = date(batch.times_ms.1).into();
        let bare = record.to_string();
        record["payload"] = String::from_utf8_lossy(&batch.event).into();
        let whole = record.to_string();
        Ok(if RECORD_METERED_BYTES + whole.len() as u64 <= BATCH_METERED_BYTES { whole } else { bare }.into())
    }
}

impl fmt::Display for Abandoned {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (first, last) = (self.numbers.start(), self.numbers.end());
        write!(out, "records {first} to {last} of {}: {}", self.shard, self.condition())
    }
}
