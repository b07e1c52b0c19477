//! A stream's entry.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::config::{Cipher, StreamConfig, TimestampingMode};
use super::keys;
use super::names::Address;
use crate::base::Env;
use crate::base::keyspace::Fields;
use crate::base::store::{StoreError, Tx};
use crate::catalog::Payloads;
use crate::log::{LogId, Retention};

/// A digest of a create request and its `s2-request-token`, by which a retry of it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay([u8; 16]);

impl Replay {
    pub fn of(request_token: Option<&str>, request: &impl Serialize) -> Result<Option<Self>, StoreError> {
        let Some(request_token) = request_token else { return Ok(None) };
        let text = serde_json::to_vec(&(request_token, request))
            .map_err(|error| StoreError::Failed(error.to_string()))?;
        Ok(Sha256::digest(text).first_chunk().copied().map(Self))
    }
}

/// The stream has been marked for deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeletionPending;

/// Every append reads this, so it is packed: six numbers of 8 bytes, five single bytes, the storage class
/// and then the replay digest, if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// This also tells it from earlier streams of the same name.
    pub log: LogId,
    /// This is not stored, since only a feed has any but `Records`.
    pub payloads: Payloads,
    pub basin_id: u64,
    pub created_at_ms: u64,
    pub deleted_at_ms: Option<u64>,
    pub cipher: Option<Cipher>,
    pub config: StreamConfig,
    pub replay: Option<Replay>,
}

impl Stream {
    pub fn get(tx: &mut Tx, address: &Address) -> Result<Option<Self>, StoreError> {
        tx.get(&keys::stream(address))?.as_deref().map(Self::decode).transpose()
    }

    pub fn get_durable(env: &Env, address: &Address) -> Result<Option<Self>, StoreError> {
        env.get(&keys::stream(address))?.as_deref().map(Self::decode).transpose()
    }

    pub fn active(self) -> Result<Self, DeletionPending> {
        if self.deleted_at_ms.is_some() { Err(DeletionPending) } else { Ok(self) }
    }

    pub fn put(&self, tx: &mut Tx, address: &Address) {
        tx.put(keys::stream(address), self.encode());
    }

    fn encode(&self) -> Vec<u8> {
        let config = &self.config;
        let age_secs = match config.retention {
            Retention::AgeSecs(age_secs) => age_secs,
            Retention::Forever => 0,
        };
        let deleted_at_ms = self.deleted_at_ms.unwrap_or(0);
        let numbers =
            [self.log.0, self.basin_id, self.created_at_ms, deleted_at_ms, age_secs, config.min_age_secs];
        let class = config.storage_class.as_bytes();
        let bytes = [
            u8::from(self.deleted_at_ms.is_some()),
            self.cipher.map_or(0, |cipher| cipher as u8),
            config.mode as u8,
            u8::from(config.uncapped),
            class.len() as u8,
        ];
        let replay = self.replay.as_ref().map_or(&[][..], |replay| &replay.0);
        [numbers.map(u64::to_be_bytes).as_flattened(), &bytes, class, replay].concat()
    }

    pub fn decode(value: &[u8]) -> Result<Self, StoreError> {
        use TimestampingMode::{Arrival, ClientPrefer, ClientRequire};
        let mut fields = Fields::of("stream", value);
        let (log, basin_id, created_at_ms) = (LogId(fields.number()?), fields.number()?, fields.number()?);
        let (deleted_at_ms, age_secs, min_age_secs) = (fields.number()?, fields.number()?, fields.number()?);
        let [is_deleted, cipher, mode, uncapped, class_len] = fields.array()?;
        let cipher =
            [None, Some(Cipher::Aegis256), Some(Cipher::Aes256Gcm)].get(usize::from(cipher)).copied();
        let mode = [ClientPrefer, ClientRequire, Arrival].get(usize::from(mode)).copied();
        let (cipher, mode) = cipher.zip(mode).ok_or_else(|| StoreError::corrupt("stream"))?;
        let config = StreamConfig {
            storage_class: String::from_utf8_lossy(fields.bytes(class_len.into())?).into_owned(),
            retention: if age_secs == 0 { Retention::Forever } else { Retention::AgeSecs(age_secs) },
            mode,
            uncapped: uncapped != 0,
            min_age_secs,
        };
        let deleted_at_ms = (is_deleted != 0).then_some(deleted_at_ms);
        let replay = fields.rest().first_chunk().copied().map(Replay);
        Ok(Self {
            log,
            payloads: Payloads::Records,
            basin_id,
            created_at_ms,
            deleted_at_ms,
            cipher,
            config,
            replay,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_stream_round_trips(
            numbers: [u64; 4],
            deleted_at_ms: Option<u64>,
            age_secs in proptest::option::of(1u64..),
            choices in (0..3usize, 0..3usize, any::<bool>()),
            storage_class in "[a-zé]{0,32}",
            replay: Option<[u8; 16]>,
        ) {
            use TimestampingMode::*;
            let stream = Stream {
                log: LogId(numbers[0]),
                payloads: Payloads::Records,
                basin_id: numbers[1],
                created_at_ms: numbers[2],
                deleted_at_ms,
                cipher: [Some(Cipher::Aes256Gcm), Some(Cipher::Aegis256), None][choices.0],
                config: StreamConfig {
                    storage_class,
                    retention: age_secs.map_or(Retention::Forever, Retention::AgeSecs),
                    mode: [Arrival, ClientPrefer, ClientRequire][choices.1],
                    uncapped: choices.2,
                    min_age_secs: numbers[3],
                },
                replay: replay.map(Replay),
            };
            prop_assert_eq!(Stream::decode(&stream.encode()), Ok(stream));
        }
    }
}
