//! Commits appends that arrived together in one transaction. Each keeps its own answer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::slice;

use http::StatusCode;

use super::batch::Batch;
use super::commit::{Appender, Outcome};
use crate::api::http::exchange::Response;
use crate::api::s2::call::RecordHeaders;
use crate::api::s2::control::streams;
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::base::Env;
use crate::base::keyspace::Key;
use crate::base::store::Tx;
use crate::catalog::streams::names::Address;
use crate::catalog::streams::{Stream, keys, proto};
use crate::log;

/// A request that has passed every rule that needs no stream.
pub struct Append {
    pub(super) address: Address,
    pub(super) headers: RecordHeaders,
    pub(super) batch: Batch,
    pub(super) wants_protobuf: bool,
}

/// Answers as if the appends had come one after another, in this order.
pub fn commit_together(env: &Env, appends: &[Append]) -> Vec<Response<'static>> {
    if appends.is_empty() {
        return Vec::new();
    }
    let mut has_written = false;
    let outcome = env.transact(|tx| {
        let answers = write_all(tx, appends);
        has_written = answers.is_ok();
        answers
    });
    match outcome {
        Ok(answers) => answers,
        // One stream's fault, such as a damaged head, has failed the transaction before it offered any write.
        Err(Error::Problem(Code::Storage | Code::Other, _)) if !has_written && appends.len() > 1 => {
            appends.iter().flat_map(|append| commit_together(env, slice::from_ref(append))).collect()
        }
        Err(error) => appends.iter().map(|_| error.response()).collect(),
    }
}

/// A refusal travels inside `Ok`, so that the others are written, and a stream that it has created stays.
fn write_all(tx: &mut Tx, appends: &[Append]) -> Result<Vec<Response<'static>>> {
    prefetch(tx, appends)?;
    let (mut appenders, mut answers) = (BTreeMap::new(), Vec::with_capacity(appends.len()));
    for append in appends {
        let Append { address, headers, batch, .. } = append;
        let appender = match appenders.entry(address) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let stream =
                    streams::get_or_create(tx, address, &headers.config, |basin| basin.create_on_append);
                match stream.and_then(|stream| Appender::open(tx, address, stream)) {
                    Ok(appender) => place.insert(appender),
                    Err(fault) if fault.status() >= 500 => return Err(fault),
                    Err(refusal) => {
                        answers.push(refusal.response());
                        continue;
                    }
                }
            }
        };
        answers.push(append.answer(appender.write(tx, headers.key.as_ref(), slice::from_ref(batch))?));
    }
    appenders.into_values().try_for_each(|appender| appender.save(tx))?;
    Ok(answers)
}

/// Reads the entries of several streams in one call to the store, and then their heads in another.
fn prefetch(tx: &mut Tx, appends: &[Append]) -> Result<()> {
    let mut addresses: Vec<_> = appends.iter().map(|append| &append.address).collect();
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.len() == 1 {
        return Ok(());
    }
    let fetch = |tx: &mut Tx, keys: Vec<Key>| tx.prefetch(&keys.iter().map(|key| &**key).collect::<Vec<_>>());
    fetch(tx, addresses.iter().map(|address| keys::stream(address)).collect())?;
    let mut heads = Vec::with_capacity(addresses.len());
    for address in addresses {
        heads.extend(Stream::get(tx, address)?.map(|stream| log::head_key(stream.log)));
    }
    Ok(fetch(tx, heads)?)
}

impl Append {
    fn answer(&self, Outcome { acks, refusal, tail }: Outcome) -> Response<'static> {
        let Some(ack) = acks.first() else {
            return refusal.unwrap_or_else(|| Code::Other.with("no acknowledgement")).response();
        };
        let mut out = Vec::with_capacity(192);
        if self.wants_protobuf {
            ack.put_protobuf(&mut out, tail);
            Response::whole(StatusCode::OK, proto::CONTENT_TYPE, out)
        } else {
            ack.put_json(&mut out, tail);
            Response::whole(StatusCode::OK, "application/json", out)
        }
    }
}
