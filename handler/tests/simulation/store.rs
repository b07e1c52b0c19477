//! One client's store and clock. The store does all that `wit/store.wit` allows, at the seed's whim.
//!
//! Commits wait in a buffer that transactions can see. A whole group is then made durable or lost, and its
//! writers may be told that it failed either way.

use handler::Clock;
use handler::store::{Entry, Scan, Store, StoreError, Transaction, Value, Writes};

use crate::world::{State, World};

#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub world: &'a World,
    pub index: usize,
}

pub struct Commit {
    seat: usize,
    now_ms: u64,
    writes: Writes,
}

fn injected() -> StoreError {
    StoreError::Failed("injected".into())
}

impl Seat<'_> {
    /// Lets other clients run on both sides of a read, which may fail.
    fn read<T>(&self, read: impl FnOnce(&mut State) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.world.pause(self.index);
        let mut state = self.world.state();
        if !state.call(self.index).is_group && state.fault(150) {
            state.call(self.index).met_fault = true;
            return Err(injected());
        }
        let result = read(&mut state);
        drop(state);
        self.world.pause(self.index);
        result
    }

    /// A key's value with the pending commits applied.
    fn latest(&self, state: &State, key: &[u8]) -> Value {
        for Commit { writes, .. } in state.pending.iter().rev() {
            if let Some(entry) = writes.puts.iter().find(|entry| entry.key == key) {
                return Some(entry.value.clone());
            }
            let in_range = writes.range_deletes.iter().any(|range| range.contains(key));
            if in_range || writes.deletes.iter().any(|deleted| deleted == key) {
                return None;
            }
        }
        self.world.durable.get(key).unwrap()
    }

    /// Settles every pending commit. This is the moment at which an append happens in the model.
    fn sync(&self, state: &mut State) {
        let has_failed = state.fault(12);
        let is_applied = !has_failed || state.rng.bool();
        if has_failed {
            state.count(if is_applied {
                "commit failed and was applied"
            } else {
                "commit failed and was lost"
            });
        }
        for Commit { seat, now_ms, writes } in std::mem::take(&mut state.pending) {
            if is_applied {
                if writes.puts.iter().any(|put| put.key[0] == b'c' && put.value[0] == 0xFF) {
                    state.count("segment written");
                }
                self.world.durable.begin(0).commit(writes).unwrap();
                // Only once: if the handler commits it again, the store and the model part ways.
                for append in std::mem::take(&mut state.call(seat).appends) {
                    let outcome = state.logs[append.log].apply(append, now_ms);
                    state.call(seat).outcomes.push(outcome);
                }
            }
            let call = state.call(seat);
            call.met_fault |= has_failed;
            call.commit_result = Some(if has_failed { Err(injected()) } else { Ok(()) });
        }
    }
}

impl Store for Seat<'_> {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.read(|_| self.world.durable.get_many(keys))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.read(|_| self.world.durable.scan(scan))
    }

    fn watch(&self, _key: &[u8], _seen: Option<&[u8]>, _timeout_ms: u32) -> Result<Value, StoreError> {
        unreachable!("a simulated follower is parked, and never blocks")
    }

    fn begin(&self, _conflicts: u32) -> Box<dyn Transaction + '_> {
        let now_ms = self.world.state().call(self.index).now_ms;
        Box::new(Attempt { seat: *self, now_ms, reads: Vec::new() })
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.world.durable.count(deltas);
    }

    fn draining(&self) -> bool {
        false
    }
}

struct Attempt<'a> {
    seat: Seat<'a>,
    now_ms: u64,
    reads: Vec<(Vec<u8>, Value)>,
}

impl Transaction for Attempt<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.seat.read(|state| {
            let values: Vec<Value> = keys.iter().map(|key| self.seat.latest(state, key)).collect();
            if values != self.seat.world.durable.get_many(keys)? {
                state.count("read of a commit that was not durable");
            }
            self.reads.extend(keys.iter().map(|key| key.to_vec()).zip(values.clone()));
            Ok(values)
        })
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let Self { seat, now_ms, reads } = *self;
        let mut state = seat.world.state();
        if reads.iter().any(|(key, seen)| seat.latest(&state, key) != *seen) {
            state.count("conflict");
            return Err(StoreError::Conflict);
        }
        if state.fault(20) {
            return Err(if state.rng.bool() {
                StoreError::Conflict
            } else {
                StoreError::Busy("injected".into())
            });
        }
        state.pending.push(Commit { seat: seat.index, now_ms, writes });
        drop(state);

        (0..3).for_each(|_| seat.world.pause(seat.index));
        let mut state = seat.world.state();
        if state.call(seat.index).commit_result.is_none() {
            seat.sync(&mut state);
        }
        state.call(seat.index).commit_result.take().unwrap()
    }
}

impl Clock for Seat<'_> {
    fn wall_ms(&self) -> u64 {
        let mut state = self.world.state();
        let wall_ms = state.wall_ms;
        let call = state.call(self.index);
        (call.now_ms, call.earliest_ms) = (wall_ms, call.earliest_ms.min(wall_ms));
        wall_ms
    }

    /// It stands still, so that nothing times out.
    fn monotonic_ms(&self) -> u64 {
        0
    }

    fn sleep(&self, _duration_ms: u64) {
        self.world.pause(self.index);
    }
}
