//! What a request runs against: the store, the clock and the settings.

use std::cell::{Cell, OnceCell, RefCell};

use super::caller::Caller;
use super::keyspace::{Key, Space};
use super::store::{Damage, Store, StoreError};
use super::usage::Tally;
use super::{Clock, Settings, limits};

pub struct Env<'a> {
    pub store: &'a dyn Store,
    pub clock: &'a dyn Clock,
    pub settings: &'a Settings,
    /// When waiting must end, by the monotonic clock, if the platform caps a request's time.
    pub(crate) wind_up_at_ms: Cell<Option<u64>>,
    clock_lead_ms: Cell<u64>,
    pub(super) caller: RefCell<Caller>,
    /// What the access log is to say of the request at hand. See `api::http::naming`.
    pub(crate) named: RefCell<String>,
    pub(crate) usage: RefCell<Tally>,
    /// The damage that has been met and not yet reported.
    pub(crate) damage: RefCell<Vec<Damage>>,
    /// Why the data must not be touched, once the request has learnt that its format is newer.
    pub(crate) refusal: OnceCell<StoreError>,
}

impl<'a> Env<'a> {
    /// Starts a request. Dropping the result ends it, and hands its usage counts to the store.
    pub fn new(store: &'a dyn Store, clock: &'a dyn Clock, settings: &'a Settings) -> Self {
        let wind_up_at_ms = settings.max_request_secs.map(|secs| {
            let cap_ms = u64::from(secs) * 1000;
            clock.monotonic_ms() + cap_ms - limits::WIND_UP_MS.min(cap_ms / 4)
        });
        let wind_up_at_ms = Cell::new(wind_up_at_ms);
        Self {
            store,
            clock,
            settings,
            wind_up_at_ms,
            clock_lead_ms: Cell::new(0),
            caller: RefCell::default(),
            named: RefCell::default(),
            usage: RefCell::default(),
            damage: RefCell::default(),
            refusal: OnceCell::new(),
        }
    }

    /// The time that every rule goes by, in epoch milliseconds. Inside a transaction, use `Tx::now_ms`.
    pub fn now_ms(&self) -> u64 {
        // The lead is stored, so that it reaches open sessions and other nodes, and survives a restart.
        if self.settings.test_clock
            && let Ok(lead_ms) = self.store.get_json(&clock_lead_key())
        {
            self.clock_lead_ms.set(lead_ms.unwrap_or(0));
        }
        self.clock.wall_ms().saturating_add(self.clock_lead_ms.get())
    }

    /// Puts the test clock further ahead of the real one.
    pub(crate) fn advance_clock(&self, advance_ms: u64) -> Result<(), StoreError> {
        self.transact(|tx| {
            let lead_ms: u64 = tx.get_json(&clock_lead_key())?.unwrap_or(0);
            tx.put_json(clock_lead_key(), &lead_ms.saturating_add(advance_ms))
        })
    }

    /// How much longer this request may wait under `max_request_secs`. Without a cap, `u64::MAX`.
    pub fn time_left_ms(&self) -> u64 {
        self.wind_up_at_ms.get().map_or(u64::MAX, |at_ms| at_ms.saturating_sub(self.clock.monotonic_ms()))
    }

    /// Whether a session or a long poll must end now, in a way that its client resumes from.
    pub fn must_wind_up(&self) -> bool {
        self.time_left_ms() == 0 || self.store.draining()
    }
}

impl Drop for Env<'_> {
    fn drop(&mut self) {
        self.flush_usage();
    }
}

pub(crate) fn clock_lead_key() -> Key {
    Space::Meta.key().bytes("clock-lead")
}
