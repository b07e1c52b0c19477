//! The store as one request uses it, where each request has an instance and a connection of its own.
//!
//! Two things would be dear there. Counting a read makes it a write. And SQLite sets its log up for the first
//! connection and takes it down after the last, so one writer at a time stays on to keep it open.
//!
//! A call to the store is dear too. So what a request must know beside its own keys is read along with them.

use std::cell::Cell;

use crate::app::{chance, damage, sweep};
use crate::base::format::{self, Format};
use crate::base::keyspace::{Key, Space};
use crate::base::store::{Entry, Scan, Store, StoreError, Transaction, Value, Writes, checksum};
use crate::base::{Env, usage};

pub struct Visit<'a> {
    platform: Env<'a>,
    /// The record of the data's format has been read, and is not a newer release's.
    knows_format: Cell<bool>,
    in_transaction: Cell<bool>,
    /// The request writes in any case, so its usage is counted in full.
    is_writer: Cell<bool>,
    /// Until when this instance has undertaken to stay, by the monotonic clock.
    stays_until_ms: Cell<Option<u64>>,
}

impl<'a> Visit<'a> {
    pub fn new(platform: Env<'a>) -> Self {
        let (knows_format, in_transaction, is_writer, stays_until_ms) = Default::default();
        Self { platform, knows_format, in_transaction, is_writer, stays_until_ms }
    }

    pub fn env(&self) -> Env<'_> {
        Env::new(self, self.platform.clock, self.platform.settings)
    }

    /// Follows the answer. The keeper stays its time, and then has the store tidy up, so that no reader must.
    pub fn finish(&self) {
        if let Some(until_ms) = self.stays_until_ms.get() {
            let Env { store, clock, .. } = self.platform;
            clock.sleep(until_ms.saturating_sub(clock.monotonic_ms()).min(self.platform.time_left_ms()));
            store.count(&[]);
        }
    }

    /// Reads `keys` with `get`, and the format's record too, unless the sweep has come across it.
    fn get_checked(
        &self,
        keys: &[&[u8]],
        get: impl FnOnce(&[&[u8]]) -> Result<Vec<Value>, StoreError>,
    ) -> Result<Vec<Value>, StoreError> {
        if self.knows_format.get() {
            return get(keys);
        }
        let mut values = get(&[keys, &format::KEYS].concat())?;
        let copies = format::KEYS.into_iter().zip(values.drain(keys.len()..));
        Format::among(&Vec::from_iter(
            copies.filter_map(|(key, value)| Some(Entry { key: key.into(), value: value? })),
        ))?;
        self.knows_format.set(true);
        Ok(values)
    }
}

impl Store for Visit<'_> {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.get_checked(keys, |keys| self.platform.store.get_many(keys))
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        let entries = self.platform.store.scan(scan)?;
        if entries.first().is_some_and(|entry| Format::is_key(&entry.key)) && Format::among(&entries).is_ok()
        {
            self.knows_format.set(true);
        }
        Ok(entries)
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        self.platform.store.watch(key, seen, timeout_ms)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        self.in_transaction.set(true);
        let inner = self.platform.store.begin(conflicts);
        Box::new(Attempt { visit: Open(self), inner, keeper: None })
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        // Counts come during a transaction only to ride in its commit.
        if self.in_transaction.get() || deltas.iter().any(|(key, _)| must_be_counted(key)) {
            self.is_writer.set(true);
        }
        let one_in = if self.is_writer.get() { 1 } else { self.platform.settings.count_reads_one_in };
        if chance::one_in(one_in) {
            let weigh = |(key, delta): &(Vec<u8>, i64)| (key.clone(), delta.saturating_mul(one_in.into()));
            self.platform.store.count(&Vec::from_iter(deltas.iter().map(weigh)));
        }
    }

    fn draining(&self) -> bool {
        self.platform.store.draining()
    }
}

/// A visit, for as long as its transaction lasts.
struct Open<'a>(&'a Visit<'a>);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.in_transaction.set(false);
    }
}

/// A transaction that also reads until when the database has a keeper, and takes over if that time is past.
struct Attempt<'a> {
    visit: Open<'a>,
    inner: Box<dyn Transaction + 'a>,
    keeper: Option<Value>,
}

impl Attempt<'_> {
    /// Adds this instance's claim to `writes` and returns the end of its stay, unless there is a keeper.
    fn claim(&mut self, writes: &mut Writes) -> Result<Option<u64>, StoreError> {
        let Env { clock, settings, .. } = self.visit.0.platform;
        let Some(secs) = settings.keep_open_secs else { return Ok(None) };
        if self.keeper.is_none() {
            self.get_many(&[])?;
        }
        let (now_ms, stay_ms) = (clock.wall_ms(), u64::from(secs) * 1000);
        if let Some(Some(value)) = &mut self.keeper
            && checksum::remove(&keeper_key(), value)
            && (now_ms..now_ms + stay_ms).contains(&usage::decode(value).unsigned_abs())
        {
            return Ok(None);
        }
        // The claim ends before the stay, so that under a steady load the next keeper is there in time.
        let mut value = (now_ms + stay_ms * 4 / 5).to_string().into_bytes();
        checksum::add(&keeper_key(), &mut value);
        writes.puts.push(Entry { key: keeper_key().into(), value });
        Ok(Some(clock.monotonic_ms() + stay_ms))
    }
}

impl Transaction for Attempt<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        let visit = self.visit.0;
        let mut get = |keys: &[&[u8]]| visit.get_checked(keys, |keys| self.inner.get_many(keys));
        if self.keeper.is_some() || visit.platform.settings.keep_open_secs.is_none() {
            return get(keys);
        }
        let mut values = get(&[keys, &[&keeper_key()]].concat())?;
        self.keeper = values.pop();
        Ok(values)
    }

    fn commit(mut self: Box<Self>, mut writes: Writes) -> Result<(), StoreError> {
        if writes.puts.is_empty() && writes.deletes.is_empty() && writes.range_deletes.is_empty() {
            return self.inner.commit(writes);
        }
        let visit = self.visit.0;
        visit.is_writer.set(true);
        let stays_until_ms = self.claim(&mut writes)?;
        self.inner.commit(writes)?;
        visit.stays_until_ms.set(stays_until_ms.or(visit.stays_until_ms.get()));
        Ok(())
    }
}

/// Seats and alarms are never left to chance.
fn must_be_counted(key: &[u8]) -> bool {
    let is_total = |name: &str| key == &*usage::total_key(usage::SERVER, name);
    Space::of(key) == Some(Space::Seats) || is_total(damage::COUNTER) || is_total(sweep::FAILURES)
}

fn keeper_key() -> Key {
    Space::Meta.key().bytes("keeper")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::testing::Native;
    use crate::base::{Clock, Settings};

    fn server(settings: &[(&str, &str)]) -> Native {
        Native { settings: Settings::parse(settings.iter().copied()).unwrap(), ..Native::default() }
    }

    /// A request that counts itself, and may write. Returns whether it became the keeper.
    fn request(server: &Native, writes: bool) -> bool {
        let visit = Visit::new(server.env());
        let env = visit.env();
        env.usage.borrow_mut().add_total(1, "calls", 1);
        let outcome = env.transact(|tx| tx.get(b"k").map(|_| writes.then(|| tx.put(*b"k", vec![]))));
        assert!(outcome.is_ok());
        visit.stays_until_ms.get().is_some()
    }

    fn total(server: &Native) -> i64 {
        usage::totals(&server.env(), 1).unwrap().iter().map(|(_, count)| count).sum()
    }

    #[test]
    fn writes_are_counted_exactly_and_reads_as_the_setting_says() {
        // The last range is 10 standard deviations either way.
        for (one_in, counted) in [("0", 0..=0), ("1", 10_000..=10_000), ("10", 7_000..=13_000)] {
            for in_commit in ["false", "true"] {
                let server = server(&[("count_reads_one_in", one_in), ("count_in_commit", in_commit)]);
                (0..7).for_each(|_| _ = request(&server, true));
                assert_eq!(total(&server), 7);
                (0..10_000).for_each(|_| _ = request(&server, false));
                assert!(counted.contains(&(total(&server) - 7)), "{one_in}: {}", total(&server));
            }
        }
    }

    #[test]
    fn a_read_that_meets_damage_counts_it() {
        let server = server(&[("count_reads_one_in", "0")]);
        let visit = Visit::new(server.env());
        let env = visit.env();
        env.damaged(b"mkey");
        damage::report(&env);
        drop(env);
        assert_eq!(usage::totals(&server.env(), usage::SERVER), Ok(vec![(damage::COUNTER.into(), 1)]));
    }

    #[test]
    fn a_failure_of_the_sweep_is_counted_though_nothing_was_written() {
        let server = server(&[("count_reads_one_in", "0")]);
        let visit = Visit::new(server.env());
        let env = visit.env();
        env.usage.borrow_mut().add_total(usage::SERVER, sweep::FAILURES, 1);
        drop(env);
        assert_eq!(usage::totals(&server.env(), usage::SERVER), Ok(vec![(sweep::FAILURES.into(), 1)]));
    }

    #[test]
    fn counts_that_went_ahead_of_a_failed_commit_are_taken_back() {
        let server = server(&[("count_reads_one_in", "0"), ("count_in_commit", "true")]);
        let (visit, mut attempts) = (Visit::new(server.env()), 0);
        let outcome = visit.env().transact(|tx| {
            attempts += 1;
            tx.usage.add_total(1, "bytes", 5);
            tx.put(*b"other", vec![]);
            tx.get(b"k").map(|_| server.commit(|rival| rival.put(*b"k", vec![1])))
        });
        assert_eq!((outcome, attempts, total(&server)), (Ok(()), 2, 5));
    }

    #[test]
    fn a_request_that_does_not_sweep_still_refuses_a_newer_format() {
        let server = server(&[]);
        let newer =
            serde_json::json!({ "version": format::VERSION + 1, "migrations": 0, "done": 0, "after": [] });
        server.commit(|tx| format::KEYS.map(|key| tx.put_json(key, &newer).unwrap()));
        let visit = Visit::new(server.env());
        let write = visit.env().transact(|tx| tx.get(b"k").inspect(|_| tx.put(*b"k", vec![])));
        for outcome in [write, visit.env().get(b"k")] {
            assert!(outcome.unwrap_err().to_string().contains("a newer release"));
        }
        assert_eq!(server.store.get(b"k"), Ok(None));
    }

    #[test]
    fn the_keeper_stays_its_time_but_not_past_the_cap_on_a_request() {
        for (keep_secs, cap_secs, stay_ms) in [("1", "0", 1_000), ("600", "1", 750)] {
            let server = server(&[("keep_open_secs", keep_secs), ("max_request_secs", cap_secs)]);
            let visit = Visit::new(server.env());
            visit.env().transact(|tx| tx.put_json(*b"k", &1)).unwrap();
            visit.finish();
            assert!((stay_ms..600_000).contains(&server.clock.monotonic_ms()));
        }
    }

    #[test]
    fn one_writer_at_a_time_is_the_keeper() {
        let server = server(&[("keep_open_secs", "5")]);
        assert_eq!([false, true, true].map(|writes| request(&server, writes)), [false, true, false]);
        server.clock.advance(4_001);
        assert_eq!([false, true, true].map(|writes| request(&server, writes)), [false, true, false]);
        server.clock.set(1);
        assert!(request(&server, true), "a claim from before a change of the clock has no holder");
    }
}
