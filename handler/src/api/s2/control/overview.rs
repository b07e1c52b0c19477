//! `GET /_tailrace/streams`: a page of streams, each with its tail and its size.

use jiff::Timestamp;
use serde::Serialize;

use super::streams;
use crate::api::http::exchange::Response;
use crate::api::s2::access::Op;
use crate::api::s2::call::Call;
use crate::api::s2::wire::error::Result;
use crate::api::s2::wire::json;
use crate::base::Env;
use crate::base::store::StoreError;
use crate::catalog::directory;
use crate::catalog::streams::Stream;
use crate::catalog::streams::names::{Address, BasinName, StreamName};
use crate::log::{self, Position, ReadError, Reader};

#[derive(Serialize)]
struct Summary {
    name: String,
    tail: Position,
    stored_bytes: u64,
    created_at: Timestamp,
}

/// A stream that is being deleted has no tail, and is left out. So is one that is damaged, as in any list.
pub fn list(call: Call) -> Result<Response<'static>> {
    #[derive(Serialize)]
    struct Output {
        streams: Vec<Summary>,
        has_more: bool,
    }

    // A read tells the tail too.
    call.caller.require(Op::Read).or_else(|_| call.caller.require(Op::CheckTail))?;
    let (basin, mut page) = streams::page(&call)?;
    let mut streams = Vec::new();
    while streams.len() < page.wanted() as usize {
        let found = streams::find(call.env, &basin, &page)?;
        streams.extend(summarize(call.env, &basin, &found)?);
        match found.get(page.wanted() as usize - 1) {
            Some((last, _)) => page.start_after.clone_from(last),
            None => break,
        }
    }
    let has_more = page.cut(&mut streams);
    streams.iter_mut().for_each(|stream| _ = stream.name.drain(..call.caller.auto_prefix().len()));
    json::ok(&Output { streams, has_more })
}

/// Reads all the heads in one call to the store.
fn summarize(env: &Env, basin: &BasinName, found: &[(String, Stream)]) -> Result<Vec<Summary>, StoreError> {
    let live = || found.iter().filter(|(_, stream)| stream.deleted_at_ms.is_none());
    let keys: Vec<_> = live().map(|(_, stream)| log::head_key(stream.log)).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let heads = env.store.get_many(&keys.iter().map(|key| &**key).collect::<Vec<_>>())?;
    let mut summaries = Vec::with_capacity(heads.len());
    for ((name, stream), head) in live().zip(heads) {
        let reader = match (head, StreamName::try_from(name.clone())) {
            // This tells a deletion from a head that is lost, which it reports.
            (None, Ok(name)) => {
                directory::stream_reader(env, &Address { basin: basin.clone(), stream: name }, stream.log)
            }
            (head, _) => Reader::at(env, stream.log, head),
        };
        match reader {
            Ok(reader) => summaries.push(Summary {
                name: name.clone(),
                tail: reader.head().tail,
                stored_bytes: reader.head().stored_bytes(),
                created_at: json::time(stream.created_at_ms),
            }),
            Err(ReadError::Store(error)) if !error.is_damage() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(summaries)
}
