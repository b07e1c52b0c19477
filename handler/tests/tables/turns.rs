//! Concurrent clients whose interleaving is decided by a seed.
//!
//! Each client is a thread, but only one runs at a time. At every call to the store the seed picks who goes on.

use std::sync::{Condvar, Mutex, PoisonError};

use handler::store::{Entry, MemoryStore, Scan, Store, StoreError, Transaction, Value, Writes};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ (mixed >> 31)) % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

struct Turns {
    random: Random,
    running: usize,
    unfinished: Vec<usize>,
    /// Calls to the store so far, and the count that each client waits for while another can run.
    count: u64,
    stalled_until: Vec<u64>,
    conflicts: usize,
}

/// The store as one client sees it.
struct Client<'a> {
    id: usize,
    store: &'a MemoryStore,
    turns: &'a Mutex<Turns>,
    /// One for each client, signalled when its turn comes.
    wakers: &'a [Condvar],
}

/// Runs `work` for each client until all have finished. Returns how many commits met a conflict.
pub fn interleave(
    seed: u64,
    store: &MemoryStore,
    clients: usize,
    work: impl Fn(usize, &dyn Store) + Sync,
) -> usize {
    let turns = Mutex::new(Turns {
        random: Random(seed),
        running: 0,
        unfinished: (0..clients).collect(),
        count: 0,
        stalled_until: vec![0; clients],
        conflicts: 0,
    });
    let wakers: Vec<Condvar> = (0..clients).map(|_| Condvar::new()).collect();
    std::thread::scope(|scope| {
        for id in 0..clients {
            let (client, work) = (Client { id, store, turns: &turns, wakers: &wakers }, &work);
            scope.spawn(move || {
                client.wait();
                work(id, &client);
            });
        }
    });
    turns.into_inner().unwrap().conflicts
}

impl Client<'_> {
    fn wait(&self) {
        drop(self.wakers[self.id].wait_while(self.turns.lock().unwrap(), |turns| turns.running != self.id));
    }

    fn hand_over(&self, is_finished: bool) {
        let turns = &mut *self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        turns.unfinished.retain(|id| !is_finished || *id != self.id);
        // Now and then it stalls while the others go far. Mostly it goes on, so that long transactions commit.
        turns.count += 1;
        let stalls = turns.random.below(50) == 0;
        if stalls {
            turns.stalled_until[self.id] = turns.count + turns.random.below(600);
        }
        if is_finished || stalls || turns.random.below(3) == 0 {
            let Turns { random, unfinished, stalled_until, count, .. } = turns;
            let next =
                unfinished.iter().min_by_key(|id| (stalled_until[**id].max(*count), random.below(1000)));
            turns.running = next.copied().unwrap_or(self.id);
            self.wakers[turns.running].notify_one();
        }
    }

    fn in_turn<T>(&self, call: impl FnOnce() -> T) -> T {
        self.hand_over(false);
        self.wait();
        call()
    }
}

/// A client that panics must not leave the others waiting.
impl Drop for Client<'_> {
    fn drop(&mut self) {
        self.hand_over(true);
    }
}

impl Store for Client<'_> {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.in_turn(|| self.store.get_many(keys))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.in_turn(|| self.store.scan(scan))
    }

    fn watch(&self, key: &[u8], _seen: Option<&[u8]>, _timeout_ms: u32) -> Result<Value, StoreError> {
        self.get(key)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(Attempt { client: self, inner: self.store.begin(conflicts) })
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.store.count(deltas);
    }

    fn draining(&self) -> bool {
        false
    }
}

struct Attempt<'a> {
    client: &'a Client<'a>,
    inner: Box<dyn Transaction + 'a>,
}

impl Transaction for Attempt<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.client.in_turn(|| self.inner.get_many(keys))
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let Self { client, inner } = *self;
        let outcome = client.in_turn(|| inner.commit(writes));
        client.turns.lock().unwrap().conflicts += usize::from(outcome == Err(StoreError::Conflict));
        outcome
    }
}
