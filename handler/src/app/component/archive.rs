//! The archive, as a host serves it through `wasi:http`'s outgoing calls. `wit/archive.md` has the contract.

use std::ops::Range;

use tailrace_front::{ARCHIVE_AUTHORITY, NEXT_OBJECT};
use wasip2::http::types::Method;

use super::outgoing::Call;
use crate::api::lambda::delivery::Reply;
use crate::base::store::{Archive, Source, StoreError};

pub struct Served;

impl Archive for Served {
    fn read(
        &self,
        name: &str,
        bytes: Range<u64>,
        source: Source,
        next: Option<&str>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let range = format!("bytes={}-{}", bytes.start, bytes.end - 1);
        let caching = if source == Source::Origin { "no-cache" } else { "immutable" };
        let mut headers = vec![("range", range.as_str()), ("cache-control", caching)];
        headers.extend(next.map(|next| (NEXT_OBJECT, next)));
        call(&Method::Get, name, &headers, Vec::new())
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        call(&Method::Put, name, &[], bytes)?.map(drop).ok_or_else(|| unavailable("it does not exist"))
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        call(&Method::Delete, name, &[], Vec::new()).map(drop)
    }
}

fn call(
    method: &Method,
    name: &str,
    headers: &[(&str, &str)],
    body: Vec<u8>,
) -> Result<Option<Vec<u8>>, StoreError> {
    let call = Call::start(method, &format!("http://{ARCHIVE_AUTHORITY}/{name}"), headers, body);
    match call.map_or_else(Reply::Lost, Call::finish) {
        Reply::Answered { status: 200..300, body, .. } => Ok(Some(body)),
        Reply::Answered { status: 404, .. } => Ok(None),
        Reply::Answered { body, .. } => Err(unavailable(&String::from_utf8_lossy(&body))),
        Reply::Lost(reason) => Err(unavailable(&reason)),
        Reply::Cut => Err(unavailable("its answer was cut off")),
        Reply::Overran => Err(unavailable("it took too long")),
    }
}

fn unavailable(reason: &str) -> StoreError {
    StoreError::Busy(format!("the archive is unavailable: {reason}"))
}
