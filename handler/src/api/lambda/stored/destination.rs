//! The S2 stream in which a mapping records the batches that it gives up.

use serde::{Deserialize, Serialize};

use crate::api::aws::stream_arn::StreamArn;
use crate::base::store::{StoreError, Tx};
use crate::catalog::feeds::of_streams;
use crate::catalog::streams::Stream;
use crate::catalog::streams::names::Address;
use crate::catalog::streams::payload::{self, Kind};
use crate::log::Writer;

/// It goes by name, so a stream that is deleted can be made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    /// As the caller wrote it.
    pub text: String,
    pub address: Address,
}

impl Destination {
    /// Takes `s2://BASIN/STREAM`, or the stream's ARN in the Streams API.
    pub fn parse(text: String) -> Option<Self> {
        let address = match text.strip_prefix("s2://") {
            Some(names) => {
                let (basin, stream) = names.split_once('/')?;
                Address {
                    basin: basin.to_owned().try_into().ok()?,
                    stream: stream.to_owned().try_into().ok()?,
                }
            }
            None => of_streams::address(StreamArn::parse(&text).ok()?.table)?,
        };
        Some(Self { text, address })
    }

    /// Its name as a table, by which a key's scope knows it.
    pub fn table(&self) -> String {
        of_streams::table_name(&self.address.basin, &self.address.stream)
    }

    /// The stream, if it can be written. We hold no key for one that is encrypted.
    pub fn find(&self, tx: &mut Tx) -> Result<Option<Stream>, StoreError> {
        let stream = Stream::get(tx, &self.address)?;
        Ok(stream.filter(|stream| stream.deleted_at_ms.is_none() && stream.cipher.is_none()))
    }

    /// Appends a record for each body, and returns whether the stream could be written.
    pub fn append(&self, tx: &mut Tx, bodies: &[Vec<u8>]) -> Result<bool, StoreError> {
        let Some(stream) = self.find(tx)? else { return Ok(false) };
        let Some(mut writer) = Writer::open(tx, stream.log)? else { return Ok(false) };
        for body in bodies {
            let metered_bytes = (payload::RECORD_METERED_BYTES + body.len() as u64) as u32;
            writer.append(tx, tx.now_ms(), stream.config.retention, metered_bytes, |chunk| {
                chunk.push(Kind::Data as u8);
                payload::put_body(chunk, body);
            })?;
        }
        writer.save(tx).map(|()| true)
    }
}
