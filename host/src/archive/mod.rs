//! The archive: object storage, which the host serves to the handler as `wit/archive.md` says.

mod bucket;
mod cache;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, RANGE};
use http::request::Parts;
use http::{Method, Response, StatusCode};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;

pub use self::bucket::Bucket;
use self::cache::Cache;
use crate::limits;

pub struct Archive {
    bucket: Bucket,
    /// The name under which this database owns objects.
    pub owner: String,
    cache: Mutex<Cache>,
    /// A call holds an instance while it waits, so only some of the instances may be in one.
    calls: Semaphore,
    reading_ahead: Semaphore,
    is_failing: AtomicBool,
}

impl Archive {
    /// `identity` tells the database from any copy of it.
    pub fn new(bucket: Bucket, identity: &str, max_instances: usize) -> Arc<Self> {
        Arc::new(Self {
            bucket,
            owner: hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..16]),
            cache: Mutex::default(),
            calls: Semaphore::new(max_instances.div_ceil(2).min(Semaphore::MAX_PERMITS)),
            reading_ahead: Semaphore::new(limits::ARCHIVE_READS_AHEAD),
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
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-/".contains(&byte)) {
            bail!("the handler named an object wrongly");
        }
        match head.method {
            Method::PUT => self.bucket.put(name, body).await.map(|()| Some(Bytes::new())),
            Method::DELETE => self.bucket.delete(name).await.map(|()| Some(Bytes::new())),
            _ => {
                let bytes = range(head).context("the handler asked for no range")?;
                let may_cache = head.headers.get(CACHE_CONTROL).is_none_or(|rule| rule != "no-cache");
                self.read(name, bytes, may_cache).await
            }
        }
    }

    /// A seek gets only its bytes. A read that goes on from there gets the rest of the object with them.
    async fn read(&self, name: &str, bytes: Range<u64>, may_cache: bool) -> Result<Option<Bytes>> {
        let wanted = (bytes.end - bytes.start) as usize;
        let follows = {
            let mut cache = self.cache.lock();
            if !may_cache {
                cache.forget(name);
            } else if let Some(found) = cache.get(name, bytes.clone()) {
                return Ok(Some(found));
            }
            bytes.start > 0 && cache.get(name, bytes.start - 1..bytes.start).is_some()
        };
        let ahead = follows.then(|| self.reading_ahead.try_acquire().ok()).flatten();
        let end = if ahead.is_some() {
            bytes.end.max(bytes.start + limits::ARCHIVE_AHEAD_BYTES)
        } else {
            bytes.end
        };
        let found = self.bucket.get(name, bytes.start..end).await?.filter(|found| found.len() >= wanted);
        if let (true, Some(found)) = (may_cache, &found) {
            self.cache.lock().put(name, bytes.start, found.clone());
        }
        Ok(found.map(|found| found.slice(..wanted)))
    }
}

fn range(head: &Parts) -> Option<Range<u64>> {
    let (first, last) = head.headers.get(RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')?;
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then(|| first.into()..u64::from(last) + 1)
}
