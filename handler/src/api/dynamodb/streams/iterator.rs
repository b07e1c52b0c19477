//! Shard iterators. One holds all that is needed to read on, sealed so that no client can alter it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use subtle::ConstantTimeEq;

use crate::api::aws::Error;
use crate::base::keyspace::Fields;
use crate::catalog::changes::{Secret, ShardId};
use crate::log::LogId;

const LIFETIME_MS: u64 = 15 * 60 * 1000;
const MAX_BYTES: usize = 2048;
/// Stands between the ARN and the token, and gives the token's version.
const SEPARATOR: &str = "|1|";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardIterator<'a> {
    pub arn: &'a str,
    pub log: LogId,
    /// Without this, it is the first shard of the log.
    pub shard: Option<ShardId>,
    /// The next record to deliver.
    pub seq_num: u64,
    /// It stands for the oldest retained record, so it passes over any that are trimmed meanwhile.
    pub at_horizon: bool,
    pub issued_at_ms: u64,
}

impl<'a> ShardIterator<'a> {
    pub fn seal(&self, secret: &Secret) -> String {
        let numbers = [self.log.0, self.seq_num, self.issued_at_ms].map(u64::to_be_bytes);
        let mut token = [numbers.as_flattened(), &[self.at_horizon.into()]].concat();
        if let Some(ShardId { opened_at_ms, suffix }) = self.shard {
            token.extend([&opened_at_ms.to_be_bytes()[..], &suffix.to_be_bytes()].concat());
        }
        token.extend(secret.tag(&token, self.arn));
        [self.arn, SEPARATOR, &BASE64_STANDARD.encode(token)].concat()
    }

    pub fn unseal(text: &'a str, secret: &Secret, now_ms: u64) -> Result<Self, Error> {
        let iterator = Self::decode(text, secret).ok_or_else(invalid)?;
        if now_ms.saturating_sub(iterator.issued_at_ms) > LIFETIME_MS {
            return Err(Error::expired_iterator());
        }
        Ok(iterator)
    }

    fn decode(text: &'a str, secret: &Secret) -> Option<Self> {
        let (arn, token) = text.split_once(SEPARATOR).filter(|_| text.len() <= MAX_BYTES)?;
        let token = BASE64_STANDARD.decode(token).ok()?;
        let (fields, tag) = token.split_last_chunk::<32>()?;
        if !bool::from(secret.tag(fields, arn).ct_eq(tag)) {
            return None;
        }
        let mut fields = Fields::of("iterator", fields);
        let (log, seq_num, issued_at_ms) =
            (fields.number().ok()?, fields.number().ok()?, fields.number().ok()?);
        let at_horizon = fields.array().ok()? == [1];
        let shard = fields.number().ok().zip(fields.array().ok().map(u32::from_be_bytes));
        let shard = shard.map(|(opened_at_ms, suffix)| ShardId { opened_at_ms, suffix });
        Some(Self { arn, log: LogId(log), shard, seq_num, at_horizon, issued_at_ms })
    }
}

pub fn invalid() -> Error {
    Error::validation("Invalid ShardIterator")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn an_iterator_round_trips_and_no_altered_one_opens(
            (log, seq_num, issued_at_ms, at_horizon) in any::<(u64, u64, u64, bool)>(),
            shard in any::<Option<(u64, u32)>>(),
            place in any::<prop::sample::Index>(),
            replacement in "[ -~]{0,2}",
        ) {
            let secret = Secret(vec![1; 32]);
            let shard = shard.map(|(opened_at_ms, suffix)| ShardId { opened_at_ms, suffix });
            let iterator = ShardIterator { arn: "arn:of:a/stream", log: LogId(log), shard, seq_num, at_horizon, issued_at_ms };
            let text = iterator.seal(&secret);
            prop_assert_eq!(ShardIterator::unseal(&text, &secret, issued_at_ms), Ok(iterator));
            prop_assert_eq!(ShardIterator::decode(&text, &Secret(vec![2; 32])), None);

            let (mut altered, place) = (text.clone(), place.index(text.len()));
            altered.replace_range(place..=place, &replacement);
            prop_assert_eq!(ShardIterator::decode(&altered, &secret).is_some(), altered == text);
        }
    }
}
