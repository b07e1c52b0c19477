//! An archive in memory, and a server that has it. A test can take it down, or kill the server at any call.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use handler::store::{Archive, Entry, Scan, Source, Store, StoreError, Transaction, Value as Stored, Writes};
use handler::{Env, Settings};
use serde_json::Value;

use crate::client::{Answer, Server, call};

#[derive(Default)]
pub struct Bucket {
    pub objects: RefCell<BTreeMap<String, Vec<u8>>>,
    pub is_down: Cell<bool>,
    pub reads: RefCell<Vec<(String, Range<u64>)>>,
    /// For each object, the one that a read has named as the next.
    pub successors: RefCell<BTreeMap<String, String>>,
}

impl Bucket {
    /// Those that hold records.
    pub fn names(&self) -> Vec<String> {
        self.objects.borrow().keys().filter(|name| name.starts_with("logs/")).cloned().collect()
    }
}

pub struct Node<'a> {
    pub server: &'a Server,
    bucket: &'a Bucket,
    settings: Settings,
    /// How many more commits, uploads and deletions take effect. From then on every call fails.
    pub steps_left: Cell<usize>,
    /// It runs between an upload's start and its effect.
    pub meanwhile: RefCell<Option<Box<dyn FnOnce() + 'a>>>,
}

impl<'a> Node<'a> {
    pub fn new(server: &'a Server, bucket: &'a Bucket, owner: &str, deletes: &str) -> Self {
        let settings = [
            ("sweep_on_request", "false"),
            ("test_mode", "true"),
            ("archive_owner", owner),
            ("archive_deletes", deletes),
            ("archive_after_secs", "60"),
        ];
        let settings = Settings::parse(settings).unwrap();
        Self { server, bucket, settings, steps_left: usize::MAX.into(), meanwhile: None.into() }
    }

    pub fn env(&self) -> Env<'_> {
        Env::new(self, &self.server.0.clock, &self.settings)
    }

    pub fn call(&self, line: &str) -> Answer {
        call(&self.env(), line, Value::Null)
    }

    /// Moves the clock on and sweeps. Returns whether that succeeded.
    pub fn try_pass(&self, duration_ms: u64) -> bool {
        self.server.0.clock.advance(duration_ms);
        let answers = std::iter::repeat_with(|| self.call("POST /_tailrace/sweep"));
        answers.take(20).find(|(_, answer)| answer["more"] != true).expect("the sweep is stuck").0 == 200
    }

    #[track_caller]
    pub fn pass(&self, duration_ms: u64) {
        assert!(self.try_pass(duration_ms));
    }

    fn check(&self) -> Result<(), StoreError> {
        if self.steps_left.get() == 0 { Err(StoreError::Failed("killed".into())) } else { Ok(()) }
    }

    fn step(&self) -> Result<(), StoreError> {
        self.check().map(|()| self.steps_left.set(self.steps_left.get() - 1))
    }

    fn reach(&self) -> Result<(), StoreError> {
        if self.bucket.is_down.get() {
            Err(StoreError::Busy("the archive is down".into()))
        } else {
            self.check()
        }
    }
}

impl Archive for Node<'_> {
    fn read(
        &self,
        name: &str,
        bytes: Range<u64>,
        _: Source,
        next: Option<&str>,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.reach()?;
        self.bucket.reads.borrow_mut().push((name.into(), bytes.clone()));
        self.bucket.successors.borrow_mut().extend(next.map(|next| (name.into(), next.into())));
        let objects = self.bucket.objects.borrow();
        Ok(objects
            .get(name)
            .and_then(|object| object.get(bytes.start as usize..bytes.end as usize))
            .map(Vec::from))
    }

    fn write(&self, name: &str, bytes: Vec<u8>) -> Result<(), StoreError> {
        self.reach().and_then(|()| self.step())?;
        self.meanwhile
            .borrow_mut()
            .take_if(|_| name.starts_with("logs/"))
            .into_iter()
            .for_each(|work| work());
        self.bucket.objects.borrow_mut().insert(name.into(), bytes);
        Ok(())
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.reach().and_then(|()| self.step()).map(|()| _ = self.bucket.objects.borrow_mut().remove(name))
    }
}

impl Store for Node<'_> {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Stored>, StoreError> {
        self.check().and_then(|()| self.server.0.store.get_many(keys))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.check().and_then(|()| self.server.0.store.scan(scan))
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Stored, StoreError> {
        self.server.0.store.watch(key, seen, timeout_ms)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(Attempt(self, self.server.0.store.begin(conflicts)))
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.server.0.store.count(deltas);
    }

    fn draining(&self) -> bool {
        false
    }

    fn archive(&self) -> Option<&dyn Archive> {
        Some(self)
    }
}

struct Attempt<'a, 'n>(&'a Node<'n>, Box<dyn Transaction + 'a>);

impl Transaction for Attempt<'_, '_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Stored>, StoreError> {
        self.1.get_many(keys)
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        self.0.step().and_then(|()| self.1.commit(writes))
    }
}
