//! How a task names a stream: its log's id and then its key. The id keeps it off a newer one of that name.

use crate::base::keyspace::Fields;
use crate::base::store::{StoreError, Tx};
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys};
use crate::log::LogId;

pub fn of(address: &Address, log: LogId) -> Vec<u8> {
    [&log.0.to_be_bytes(), &*keys::stream(address)].concat()
}

/// The stream that `subject` named, unless it is gone.
pub fn stream(tx: &mut Tx, subject: &[u8]) -> Result<Option<(Address, Stream)>, StoreError> {
    let mut fields = Fields::of("task", subject);
    let (log, address) = (LogId(fields.number()?), keys::address(fields.rest())?);
    Ok(Stream::get(tx, &address)?.filter(|stream| stream.log == log).map(|stream| (address, stream)))
}
