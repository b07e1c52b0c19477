//! Reads parts of objects through the cache, and keeps ahead of those who read in order.
//!
//! A seek gets only its bytes. A read that goes on from there gets the rest of the object with them. One that still
//! goes on has the next object fetched in the background.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::bucket::Bucket;
use super::cache::Cache;
use crate::limits;

pub struct Reader {
    bucket: Arc<Bucket>,
    cache: Mutex<Cache>,
    reading_ahead: Semaphore,
    /// They join the cache only when their reader arrives, so that they push out nothing that is being read.
    upcoming: Mutex<Vec<Upcoming>>,
}

struct Upcoming {
    name: String,
    fetch: JoinHandle<Result<Option<Bytes>>>,
    last_named: Instant,
}

impl Reader {
    pub fn new(bucket: Arc<Bucket>) -> Self {
        let reading_ahead = Semaphore::new(limits::ARCHIVE_READS_AHEAD);
        Self { bucket, cache: Mutex::default(), reading_ahead, upcoming: Mutex::default() }
    }

    /// Reads from the archive itself, and forgets what was held of the object.
    pub async fn read_origin(&self, name: &str, bytes: Range<u64>) -> Result<Option<Bytes>> {
        self.cache.lock().forget(name);
        self.upcoming.lock().retain(|object| object.name != name);
        let wanted = (bytes.end - bytes.start) as usize;
        Ok(self.bucket.get(name, bytes).await?.filter(|found| found.len() == wanted))
    }

    /// `next` is the object that comes after this one in its log.
    pub async fn read(&self, name: &str, bytes: Range<u64>, next: Option<&str>) -> Result<Option<Bytes>> {
        let was_expected = self.take_in(name).await?;
        let (cached, follows) = {
            let mut cache = self.cache.lock();
            let follows = bytes.start > 0 && cache.get(name, bytes.start - 1..bytes.start).is_some();
            (cache.get(name, bytes.clone()), follows)
        };
        if cached.is_some() {
            next.filter(|_| follows || was_expected).inspect(|next| self.expect(next));
            return Ok(cached);
        }
        let ahead = follows.then(|| self.reading_ahead.try_acquire().ok()).flatten();
        let wanted = bytes.end - bytes.start;
        let length = if ahead.is_some() { wanted.max(limits::ARCHIVE_AHEAD_BYTES) } else { wanted };
        let found = self.bucket.get(name, bytes.start..bytes.start + length).await?;
        Ok(found.filter(|found| found.len() as u64 >= wanted).map(|found| {
            self.cache.lock().put(name, bytes.start, found.clone());
            found.slice(..wanted as usize)
        }))
    }

    /// Starts to fetch an object, if there is room for it.
    fn expect(&self, name: &str) {
        let mut upcoming = self.upcoming.lock();
        if let Some(object) = upcoming.iter_mut().find(|object| object.name == name) {
            object.last_named = Instant::now();
            return;
        }
        // By then its fetch has ended, and its reader has probably gone.
        upcoming.retain(|object| object.last_named.elapsed() < limits::ARCHIVE_READ);
        if upcoming.len() < limits::ARCHIVE_UPCOMING_OBJECTS && self.cache.lock().get(name, 0..1).is_none() {
            let (bucket, object) = (self.bucket.clone(), name.to_owned());
            let fetch =
                tokio::spawn(async move { bucket.get(&object, 0..limits::ARCHIVE_AHEAD_BYTES).await });
            upcoming.push(Upcoming { name: name.into(), fetch, last_named: Instant::now() });
        }
    }

    /// Moves an object to the cache if it was expected, and says whether it did.
    async fn take_in(&self, name: &str) -> Result<bool> {
        let object = self.upcoming.lock().extract_if(.., |object| object.name == name).next();
        let Some(Upcoming { fetch, .. }) = object else { return Ok(false) };
        // A failure in the past says nothing of now. After one that this read waited for, its time is used up.
        let is_past = fetch.is_finished();
        let found = fetch.await?.or_else(|error| if is_past { Ok(None) } else { Err(error) })?;
        Ok(found.map(|found| self.cache.lock().put(name, 0, found)).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_read_that_goes_on_has_the_next_object_fetched() {
        let folder = std::env::temp_dir().join(format!("tailrace-upcoming-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let bucket = Arc::new(Bucket::open(&format!("file://{}", folder.display())).unwrap());
        let reader = Reader::new(bucket.clone());
        let upcoming = || Vec::from_iter(reader.upcoming.lock().iter().map(|object| object.name.clone()));
        bucket.put("a", "0123".into()).await.unwrap();
        bucket.put("b", "4567".into()).await.unwrap();

        for (at, fetching) in [(0, 0), (0, 0), (1, 0), (2, 1), (3, 1)] {
            assert_eq!(reader.read("a", at..at + 1, Some("b")).await.unwrap().unwrap(), at.to_string());
            assert_eq!(upcoming().len(), fetching, "at {at}");
        }
        assert_eq!(reader.read("b", 0..1, Some("missing")).await.unwrap().unwrap(), "4");
        assert_eq!(upcoming(), ["missing"]);
        assert_eq!(reader.read("missing", 0..1, None).await.unwrap(), None);

        bucket.put("b", "wxyz".into()).await.unwrap();
        assert_eq!(reader.read("b", 3..4, None).await.unwrap().unwrap(), "7");
        assert_eq!(reader.read_origin("b", 3..4).await.unwrap().unwrap(), "z");
        assert_eq!(reader.read("b", 3..4, None).await.unwrap().unwrap(), "z");

        for other in 0..20 {
            reader.read("a", 2..3, Some(&other.to_string())).await.unwrap();
        }
        assert_eq!(upcoming().len(), limits::ARCHIVE_UPCOMING_OBJECTS);
        std::fs::remove_dir_all(folder).unwrap();
    }
}
