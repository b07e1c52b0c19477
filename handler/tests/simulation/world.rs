//! All that the clients share. Each is a thread, but only one runs at a time and the seed picks which.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use fastrand::Rng;
use handler::store::{MemoryStore, StoreError};
use handler::testing::SetClock;

use crate::model::{Append, Log, Outcome};
use crate::store::Commit;

pub struct World {
    pub durable: MemoryStore,
    state: Mutex<State>,
    turn_changed: Condvar,
}

#[derive(Default)]
pub struct State {
    pub rng: Rng,
    pub wall_ms: u64,
    /// The furthest that the clock has been. A sweep may have freed whatever had expired by then.
    pub peak_wall_ms: u64,
    /// Commits that transactions can see, but that are not durable yet.
    pub pending: Vec<Commit>,
    /// The model of what is durable.
    pub logs: Vec<Log>,
    /// The request in progress at each seat.
    pub calls: BTreeMap<usize, Call>,
    pub history: Vec<String>,
    pub events: BTreeMap<&'static str, u64>,
    /// The seats whose clients are running. While there are none, the store does not fail.
    seats: Vec<usize>,
    turn: usize,
    has_failed: bool,
}

#[derive(Default)]
pub struct Call {
    /// What the model is to do when this call's transaction becomes durable, in order, and what came of that.
    pub appends: Vec<Append>,
    pub outcomes: Vec<Outcome>,
    /// The handler's last and lowest readings of the clock.
    pub now_ms: u64,
    pub earliest_ms: u64,
    pub commit_result: Option<Result<(), StoreError>>,
    /// The store failed during this call, which excuses an answer of 5xx.
    pub met_fault: bool,
    /// A failed read would split a group into several commits, which the model cannot tell apart.
    pub is_group: bool,
}

impl State {
    pub fn call(&mut self, seat: usize) -> &mut Call {
        self.calls.entry(seat).or_default()
    }

    pub fn count(&mut self, event: &'static str) {
        *self.events.entry(event).or_default() += 1;
    }

    /// Whether to inject a fault that comes once in so many times.
    pub fn fault(&mut self, one_in: u32) -> bool {
        !self.seats.is_empty() && self.rng.u32(..one_in) == 0
    }

    pub fn set_clock(&mut self, wall_ms: u64) {
        if wall_ms < self.wall_ms {
            self.count("clock stepped back");
        }
        self.wall_ms = wall_ms;
        self.peak_wall_ms = self.peak_wall_ms.max(wall_ms);
    }

    fn pass_turn(&mut self) {
        self.turn = self.rng.choice(&self.seats).copied().unwrap_or(0);
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut state = State { rng: Rng::with_seed(seed), ..State::default() };
        state.set_clock(SetClock::START_MS);
        Self { durable: MemoryStore::default(), state: state.into(), turn_changed: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn into_state(self) -> State {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a client at each seat, until all are done or one panics.
    pub fn run(&self, seats: usize, client: impl Fn(usize) + Sync) {
        self.state().seats = (0..seats).collect();
        thread::scope(|scope| {
            for seat in 0..seats {
                let client = &client;
                scope.spawn(move || {
                    let _leaving = Leaving { world: self, seat };
                    self.await_turn(self.state(), seat);
                    client(seat);
                });
            }
        });
    }

    /// A point at which other clients may run.
    pub fn pause(&self, seat: usize) {
        let mut state = self.state();
        if state.fault(3) {
            state.pass_turn();
            self.turn_changed.notify_all();
            self.await_turn(state, seat);
        }
    }

    fn await_turn(&self, state: MutexGuard<State>, seat: usize) {
        let state = self.turn_changed.wait_while(state, |state| state.turn != seat);
        if state.unwrap_or_else(PoisonError::into_inner).has_failed {
            // This stops the client without a second message.
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

/// Gives up a seat, however its client ends.
struct Leaving<'a> {
    world: &'a World,
    seat: usize,
}

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        let mut state = self.world.state();
        state.has_failed |= thread::panicking();
        state.seats.retain(|seat| *seat != self.seat);
        state.pass_turn();
        self.world.turn_changed.notify_all();
    }
}
