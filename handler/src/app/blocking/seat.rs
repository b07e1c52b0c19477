//! A count of the requests that wait, so that they leave room in a platform's pool of instances.
//!
//! Instances share only the store, so the count is made of usage counters, which cost no sync. A seat is
//! counted under the time at which it lapses, and its holder moves it on. Those of a crash just run out.

use crate::base::keyspace::{Key, Space};
use crate::base::store::Range;
use crate::base::{Env, limits, usage};

/// Seats that lapse within the same span of this length share a counter.
const SPAN_MS: u64 = limits::SEAT_LAPSE_MS / 4;

/// Dropping it gives it up, along with the request's last usage.
pub struct Seat<'a> {
    env: &'a Env<'a>,
    /// By the real clock, since a test clock frees no instance.
    lapses_at_ms: u64,
    /// By the monotonic clock.
    renew_at_ms: u64,
}

impl<'a> Seat<'a> {
    /// Takes one of `seats`. Reads leave the last few to append sessions, which they may be waiting for.
    pub fn take(env: &'a Env<'a>, seats: u32, is_append: bool) -> Option<Self> {
        let kept = if is_append { 0 } else { seats.div_ceil(limits::SEATS_PER_APPEND_SEAT).min(seats - 1) };
        let seats = i64::from(seats - kept);
        // The first look spares a full server a write. The second sees those who came at the same time.
        (taken(env) < seats).then(|| Self::new(env)).filter(|_| taken(env) <= seats)
    }

    fn new(env: &'a Env<'a>) -> Self {
        let seat = Self::next(env);
        env.flush_usage();
        seat
    }

    /// A seat whose count has yet to reach the store.
    fn next(env: &'a Env<'a>) -> Self {
        let lapses_at_ms = (env.clock.wall_ms() + limits::SEAT_LAPSE_MS) / SPAN_MS * SPAN_MS;
        env.usage.borrow_mut().add_at(key(lapses_at_ms).into(), 1);
        Self { env, lapses_at_ms, renew_at_ms: env.clock.monotonic_ms() + limits::SEAT_RENEWAL_MS }
    }

    /// Renews the seat if that is due, and returns the time until it next is.
    pub fn keep(&mut self) -> u64 {
        if self.renew_at_ms <= self.env.clock.monotonic_ms() {
            *self = Self::next(self.env);
            self.env.flush_usage();
        }
        self.renew_at_ms.saturating_sub(self.env.clock.monotonic_ms())
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.env.usage.borrow_mut().add_at(key(self.lapses_at_ms).into(), -1);
    }
}

/// A store that fails shows none, and the request then meets that failure itself.
fn taken(env: &Env) -> i64 {
    let now_ms = env.clock.wall_ms();
    // Seats further ahead are from before a change of the clock.
    let live = Range::new(key(now_ms), key(now_ms + 2 * limits::SEAT_LAPSE_MS));
    let counters = env.store.scan(&live.first(u32::MAX)).unwrap_or_default();
    // A counter is below zero if an addition was lost.
    counters.iter().map(|counter| usage::decode(&counter.value).max(0)).fold(0, i64::saturating_add)
}

fn key(lapses_at_ms: u64) -> Key {
    Space::Seats.key().number(lapses_at_ms)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::testing::Native;

    fn fill<'a>(env: &'a Env<'a>, seats: u32, is_append: bool) -> Vec<Seat<'a>> {
        std::iter::from_fn(|| Seat::take(env, seats, is_append)).collect()
    }

    #[test]
    fn reads_leave_seats_for_append_sessions_and_all_are_given_back() {
        for (seats, reads) in [(400, 350), (9, 7), (2, 1), (1, 1)] {
            let server = Native::default();
            let env = server.env();
            let held = [fill(&env, seats, false), fill(&env, seats, true)];
            assert_eq!([held[0].len(), held[1].len()], [reads, seats as usize - reads]);
            drop(held);
            env.flush_usage();
            assert_eq!(taken(&env), 0);
        }
    }

    #[test]
    fn a_seat_lapses_unless_it_is_renewed_and_the_sweep_drops_its_counter() {
        let server = Native::default();
        let env = server.env();
        let mut seats = fill(&env, 3, true);
        for expected in [3, 3, 1, 1] {
            assert_eq!(taken(&env), expected);
            server.clock.advance(limits::SEAT_RENEWAL_MS + 1);
            seats[0].renew_at_ms = 0;
            assert!(seats[0].keep() > 0);
        }
        server.commit(|tx| usage::prune(&env, tx, &[]).unwrap());
        let counters = env.store.scan(&Space::Seats.key().range().first(9)).unwrap();
        assert_eq!(Vec::from_iter(counters.iter().map(|counter| usage::decode(&counter.value))), [0, 1]);
    }
}
