//! The connections that read. Lookups that arrive together share one statement.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::connection::Connection;
use super::connector::Connector;
use crate::limits;
use crate::store::{Entry, Error, Result, Scan, Value};

/// Statements of lookups under way at once. The fewer, the more each one carries.
const LOOKUP_TASKS: usize = 2;
/// A statement takes no further lookup once it has this many keys.
const LOOKUP_KEYS: usize = 256;

pub struct Pool {
    pub connector: Connector,
    permits: Semaphore,
    idle: Mutex<Vec<Connection>>,
    lookups: Mutex<Lookups>,
}

#[derive(Default)]
struct Lookups {
    waiting: VecDeque<Lookup>,
    tasks: usize,
}

struct Lookup {
    keys: Vec<Vec<u8>>,
    answer: oneshot::Sender<Result<Vec<Value>>>,
}

impl Pool {
    pub fn new(connector: Connector) -> Self {
        let permits = Semaphore::new(limits::POSTGRES_READERS);
        Self { connector, permits, idle: Mutex::default(), lookups: Mutex::default() }
    }

    /// The statement starts after this call does, so it shows every commit that has returned.
    pub async fn get(self: &Arc<Self>, keys: Vec<Vec<u8>>) -> Result<Vec<Value>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let (answer, answered) = oneshot::channel();
        {
            let mut lookups = self.lookups.lock();
            lookups.waiting.push_back(Lookup { keys, answer });
            if lookups.tasks < LOOKUP_TASKS {
                lookups.tasks += 1;
                tokio::spawn(self.clone().look_up());
            }
        }
        answered.await.map_err(|_| closed())?
    }

    async fn look_up(self: Arc<Self>) {
        while let Some(lookups) = self.next_lookups() {
            let keys: BTreeSet<_> = lookups.iter().flat_map(|lookup| &lookup.keys).collect();
            let keys: Vec<_> = keys.into_iter().cloned().collect();
            let values = self.with(async |connection| connection.get(&keys).await).await;
            for lookup in lookups {
                let pick = |values: &Vec<Value>| {
                    let place = |key| keys.partition_point(|other| other < key);
                    lookup.keys.iter().map(|key| values[place(key)].clone()).collect()
                };
                _ = lookup.answer.send(values.as_ref().map(pick).map_err(Error::clone));
            }
        }
    }

    /// `None` ends the task that asked.
    fn next_lookups(&self) -> Option<Vec<Lookup>> {
        let mut lookups = self.lookups.lock();
        let (mut taken, mut keys) = (Vec::new(), 0);
        while keys < LOOKUP_KEYS
            && let Some(lookup) = lookups.waiting.pop_front()
        {
            if !lookup.answer.is_closed() {
                keys += lookup.keys.len();
                taken.push(lookup);
            }
        }
        if taken.is_empty() {
            lookups.tasks -= 1;
            return None;
        }
        Some(taken)
    }

    pub async fn scan(&self, scan: &Scan) -> Result<Vec<Entry>> {
        self.with(async |connection| connection.scan(scan).await).await
    }

    /// Lends a connection. One on which a call fails, or is abandoned, is closed.
    pub async fn with<T>(&self, call: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _permit = self.permits.acquire().await.map_err(|_| closed())?;
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| !idle.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => Connection::open(&self.connector).await?,
        };
        let result = call(&connection).await;
        match &result {
            Ok(_) => self.idle.lock().push(connection),
            // If the server has vanished without a word, each of the others would take as long to fail.
            Err(_) => self.idle.lock().clear(),
        }
        result
    }

    pub fn close(&self) {
        self.permits.close();
        self.idle.lock().clear();
    }
}

pub fn closed() -> Error {
    Error::Failed("the store is closed".into())
}
