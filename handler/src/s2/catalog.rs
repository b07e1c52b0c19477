//! What the DynamoDB Streams API needs to know of S2 streams. Streams that are being deleted are left out.

use super::entries::Stream;
use super::keys;
use super::names::Address;
use super::payload::{self, Kind};
use crate::Env;
use crate::log::LogId;
use crate::store::StoreError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub basin: String,
    pub stream: String,
    pub log: LogId,
    pub created_at_ms: u64,
    pub encrypted: bool,
}

fn listing(address: &Address, stream: &Stream) -> Option<Listing> {
    stream.deleted_at_ms.is_none().then(|| Listing {
        basin: address.basin.to_string(),
        stream: address.stream.to_string(),
        log: stream.log,
        created_at_ms: stream.created_at_ms,
        encrypted: stream.cipher.is_some(),
    })
}

/// The stream with these names, which need not be valid ones.
pub fn find(env: &Env, basin: &str, stream: &str) -> Result<Option<Listing>, StoreError> {
    let (Ok(basin), Ok(stream)) = (basin.to_owned().try_into(), stream.to_owned().try_into()) else {
        return Ok(None);
    };
    let address = Address { basin, stream };
    Ok(Stream::get_durable(env, &address)?.and_then(|stream| listing(&address, &stream)))
}

/// The streams after a basin and stream name, in the order of those names. Fewer than `limit` are the last.
pub fn page(env: &Env, after: Option<(&str, &str)>, limit: u32) -> Result<Vec<Listing>, StoreError> {
    let mut range = keys::all_streams().range();
    if let Some((basin, stream)) = after {
        range = range.after(&keys::streams(basin).bytes(stream));
    }
    let mut listings = Vec::new();
    while listings.len() < limit as usize {
        let wanted = limit - listings.len() as u32;
        let entries = env.store.scan(&range.clone().first(wanted))?;
        for entry in &entries {
            listings.extend(listing(&keys::address(&entry.key)?, &Stream::decode(&entry.value)?));
        }
        let Some(last) = entries.get(wanted as usize - 1) else { break };
        range = range.after(&last.key);
    }
    Ok(listings)
}

pub struct Data<'a> {
    pub headers: Vec<(&'a [u8], &'a [u8])>,
    pub body: &'a [u8],
}

/// The headers and the body in a payload of an unencrypted stream, or `None` if it is a command.
pub fn decode(payload: &[u8]) -> Result<Option<Data<'_>>, StoreError> {
    match payload::split(payload)? {
        (Kind::Data, fields) => {
            let mut headers = Vec::new();
            let body = payload::walk(fields, |name, value| headers.push((name, value)))?;
            Ok(Some(Data { headers, body }))
        }
        (Kind::Command, _) => Ok(None),
        (Kind::Sealed, _) => Err(StoreError::corrupt("record")),
    }
}
