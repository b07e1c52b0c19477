//! A store that lets a test act between two of a request's reads, and decide how a commit's sync ends.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tailrace::store::{Entry, Result, Scan, Store, Ticket, Transaction, Value, Writes};

type Action = Pin<Box<dyn Future<Output = ()> + Send>>;

pub struct Hooked {
    inner: Arc<dyn Store>,
    /// The reads still to pass, and what to do then.
    hook: Mutex<Option<(usize, Action)>>,
    next_sync: Mutex<Option<Ticket>>,
    loses_counts: AtomicBool,
}

impl Hooked {
    pub(crate) fn new(inner: Arc<dyn Store>) -> Self {
        Self { inner, hook: Mutex::new(None), next_sync: Mutex::new(None), loses_counts: false.into() }
    }

    /// From now on no count shows. Otherwise that takes a while, and an answer would depend on the time.
    pub fn lose_counts(&self) {
        self.loses_counts.store(true, SeqCst);
    }

    /// The next transaction's commit writes nothing, and ends as and when the caller settles this.
    pub fn stall_next_commit(&self) -> Ticket {
        self.next_sync.lock().unwrap().insert(Ticket::default()).clone()
    }

    /// Runs `action` once the `nth` durable `get` or `scan` from now, counting from 0, has its result,
    /// and before the handler sees that result.
    pub fn after_read(&self, nth: usize, action: impl Future<Output = ()> + Send + 'static) {
        *self.hook.lock().unwrap() = Some((nth, Box::pin(action)));
    }

    /// Takes back an action that has not run, and says whether there was one.
    pub fn unhook(&self) -> bool {
        self.hook.lock().unwrap().take().is_some()
    }

    async fn passed<T>(&self, result: T) -> T {
        let hook = self.hook.lock().unwrap().take();
        match hook {
            // In a task of its own, since one guest cannot be run from inside another.
            Some((0, action)) => tokio::spawn(action).await.unwrap(),
            Some((nth, action)) => self.after_read(nth - 1, action),
            None => {}
        }
        result
    }
}

#[async_trait]
impl Store for Hooked {
    async fn get(&self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        self.passed(self.inner.get(keys).await).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Entry>> {
        self.passed(self.inner.scan(scan).await).await
    }

    async fn watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<Value> {
        self.inner.watch(key, seen).await
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction> {
        let inner = self.inner.begin(conflicts);
        match self.next_sync.lock().unwrap().take() {
            Some(sync) => Box::new(Stalled { inner, sync }),
            None => inner,
        }
    }

    fn count(&self, deltas: Vec<(Vec<u8>, i64)>) {
        if !self.loses_counts.load(SeqCst) {
            self.inner.count(deltas);
        }
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}

struct Stalled {
    inner: Box<dyn Transaction>,
    sync: Ticket,
}

#[async_trait]
impl Transaction for Stalled {
    async fn get(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        self.inner.get(keys).await
    }

    async fn commit(self: Box<Self>, _: Writes) -> Result<()> {
        self.sync.wait().await
    }

    async fn submit(self: Box<Self>, _: Writes) -> Result<Option<Ticket>> {
        Ok(Some(self.sync))
    }
}
