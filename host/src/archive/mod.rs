//! The archive: object storage, which the host serves to the handler as `wit/archive.md` says.

mod bucket;
mod cache;
mod reader;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, RANGE};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use ring::digest::{SHA256, digest};
use tailrace_front::NEXT_OBJECT;
use tokio::sync::Semaphore;

pub use self::bucket::Bucket;
use self::reader::Reader;

pub struct Archive {
    bucket: Arc<Bucket>,
    reader: Reader,
    /// The name under which this database owns objects.
    pub owner: String,
    /// A call holds an instance while it waits, so only some of the instances may be in one.
    calls: Semaphore,
    is_failing: AtomicBool,
}

impl Archive {
    /// `identity` tells the database from any copy of it.
    pub fn new(bucket: Bucket, identity: &str, max_instances: usize) -> Arc<Self> {
        let bucket = Arc::new(bucket);
        Arc::new(Self {
            reader: Reader::new(bucket.clone()),
            bucket,
            owner: hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..16]),
            calls: Semaphore::new(max_instances.div_ceil(2).min(Semaphore::MAX_PERMITS)),
            is_failing: AtomicBool::new(false),
        })
    }

    /// The answer may reach a client, so it is the log that says what has failed.
    pub async fn answer(&self, head: Parts, body: Bytes) -> Response<Bytes> {
        let respond = |status, body: Bytes| {
            let mut response = Response::new(body);
            *response.status_mut() = status;
            response
        };
        let Ok(_permit) = self.calls.try_acquire() else {
            return respond(StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting for it".into());
        };
        let outcome = self.call(&head, body).await;
        if let (false, Err(error)) = (self.is_failing.swap(outcome.is_err(), Relaxed), &outcome) {
            tracing::warn!(%error, cause = error.root_cause(), "a call to the archive failed");
        }
        match outcome {
            Ok(Some(body)) => respond(StatusCode::OK, body),
            Ok(None) => respond(StatusCode::NOT_FOUND, Bytes::new()),
            Err(_) => respond(StatusCode::SERVICE_UNAVAILABLE, "the server's log says why".into()),
        }
    }

    async fn call(&self, head: &Parts, body: Bytes) -> Result<Option<Bytes>> {
        let name = head.uri.path().trim_start_matches('/');
        let next = head.headers.get(NEXT_OBJECT).map(HeaderValue::to_str).transpose()?;
        if !is_name(name) || !next.is_none_or(is_name) {
            bail!("the handler named an object wrongly");
        }
        match head.method {
            Method::PUT => self.bucket.put(name, body).await.map(|()| Some(Bytes::new())),
            Method::DELETE => self.bucket.delete(name).await.map(|()| Some(Bytes::new())),
            _ => {
                let bytes = range(head).context("the handler asked for no range")?;
                if head.headers.get(CACHE_CONTROL).is_some_and(|rule| rule == "no-cache") {
                    self.reader.read_origin(name, bytes).await
                } else {
                    self.reader.read(name, bytes, next).await
                }
            }
        }
    }
}

fn is_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-/".contains(&byte))
}

fn range(head: &Parts) -> Option<Range<u64>> {
    let (first, last) = head.headers.get(RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')?;
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then(|| first.into()..u64::from(last) + 1)
}
