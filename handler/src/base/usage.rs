//! Usage counters, by the minute and over all time, from which metrics are served.
//!
//! Counts gather in the request and reach the store in one call, outside any transaction.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::due::{Progress, Task};
use super::keyspace::{Fields, Key, Space};
use super::store::{Range, StoreError, Tx};
use super::{Env, limits};

const MINUTE_MS: u64 = 60_000;
const DAY_MINUTES: u64 = 24 * 60;
const DAY_MS: u64 = DAY_MINUTES * MINUTE_MS;
const PAGE_ENTRIES: u32 = 10_000;

pub const PRUNE: Task = Task(2);

/// The subject of counts that belong to the whole server. Other subjects are ids.
pub const SERVER: u64 = 0;
/// The counter of changes in stored metered bytes, which the log keeps.
pub const STORAGE: &str = "storage";

/// Counts that have not reached the store yet.
#[derive(Clone, Default)]
pub struct Tally(BTreeMap<Vec<u8>, i64>);

impl Tally {
    /// Counts in the minute of `now_ms`. The name has no NUL.
    pub fn add(&mut self, now_ms: u64, subject: u64, name: &str, delta: i64) {
        let minute = now_ms / MINUTE_MS;
        let of_day = (minute % DAY_MINUTES) as u16;
        let key = day_key(minute / DAY_MINUTES).number(subject).bytes(name).bytes([0]);
        self.add_at(key.bytes(of_day.to_be_bytes()).into(), delta);
    }

    /// Counts in a total that is kept for good.
    pub fn add_total(&mut self, subject: u64, name: &str, delta: i64) {
        self.add_at(total_key(subject, name).into(), delta);
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, delta)| self.add_at(key, delta));
    }

    pub(crate) fn add_at(&mut self, key: Vec<u8>, delta: i64) {
        let count = self.0.entry(key).or_default();
        *count = count.saturating_add(delta);
    }
}

impl Env<'_> {
    pub(crate) fn add_usage(&self, tally: Tally) {
        self.usage.borrow_mut().absorb(tally);
    }

    /// Hands over the counts of a transaction that is about to commit, so that the store can write both at once.
    pub(crate) fn count_ahead(&self, tally: &Tally) {
        self.add_usage(tally.clone());
        self.flush_usage();
    }

    /// Cancels `count_ahead`, since the commit has failed.
    pub(crate) fn take_back(&self, mut tally: Tally) {
        tally.0.values_mut().for_each(|delta| *delta = delta.saturating_neg());
        self.add_usage(tally);
        self.flush_usage();
    }

    /// Hands the counts so far to the store. A session calls this as it goes.
    pub(crate) fn flush_usage(&self) {
        let Tally(deltas) = self.usage.take();
        if !deltas.is_empty() {
            self.store.count(&Vec::from_iter(deltas));
        }
    }
}

/// One counter's count in one minute.
pub struct Sample {
    pub name: String,
    pub minute_start_ms: u64,
    pub count: i64,
}

/// Visits a subject's counters whose names start with `prefix`, in the minutes that `span_ms` touches.
/// Each counter's samples come in time order.
pub fn samples(
    env: &Env,
    subject: u64,
    prefix: &str,
    span_ms: RangeInclusive<u64>,
    mut visit: impl FnMut(Sample),
) -> Result<(), StoreError> {
    let minutes = span_ms.start() / MINUTE_MS..=span_ms.end() / MINUTE_MS;
    let last_day = span_ms.end() / DAY_MS;
    for day in (span_ms.start() / DAY_MS).max(last_day.saturating_sub(limits::USAGE_DAYS))..=last_day {
        let base = day_key(day).number(subject);
        for_each(env, base.clone().bytes(prefix).range(), |key, count| {
            let mut fields = Fields::of("counter", &key[base.len()..]);
            let name = String::from_utf8_lossy(fields.bytes(fields.rest().len().saturating_sub(3))?);
            let [_, high, low] = fields.array()?;
            let minute = day * DAY_MINUTES + u64::from(u16::from_be_bytes([high, low]));
            if minutes.contains(&minute) {
                visit(Sample { name: name.into_owned(), minute_start_ms: minute * MINUTE_MS, count });
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// A subject's totals, by name.
pub fn totals(env: &Env, subject: u64) -> Result<Vec<(String, i64)>, StoreError> {
    let base = totals_key(subject);
    let mut totals = Vec::new();
    for_each(env, base.clone().range(), |key, count| {
        totals.push((String::from_utf8_lossy(&key[base.len()..]).into_owned(), count));
        Ok(())
    })?;
    Ok(totals)
}

/// Has the sweep drop the totals of a subject that is being deleted.
///
/// Counts reach the store later than the commits that made them, and one that came after the drop would
/// bring its total back for good. So the drop waits for them.
pub fn forget_totals(tx: &mut Tx, subject: u64) {
    forget_total(tx, subject, "");
}

/// As `forget_totals`, for the one total of that name.
pub fn forget_total(tx: &mut Tx, subject: u64, name: &str) {
    let due_ms = tx.now_ms().saturating_add(limits::USAGE_SETTLE_MS);
    PRUNE.schedule(tx, due_ms, &[&subject.to_be_bytes(), name.as_bytes()].concat());
}

/// The task that drops counts: a subject's total by name, all its totals, or with no subject the oldest days.
pub fn prune(env: &Env, tx: &mut Tx, subject_and_name: &[u8]) -> Result<Progress, StoreError> {
    if subject_and_name.is_empty() {
        return prune_days(env, tx);
    }
    let mut fields = Fields::of("task", subject_and_name);
    let totals = totals_key(fields.number()?);
    match fields.rest() {
        [] => tx.delete_range(totals.range()),
        name => tx.delete(totals.bytes(name)),
    }
    Ok(Progress::Done)
}

/// Drops the counts of days long past and of seats that have lapsed, and then waits for more.
fn prune_days(env: &Env, tx: &mut Tx) -> Result<Progress, StoreError> {
    let old = Range::new(day_key(0), day_key((tx.now_ms() / DAY_MS).saturating_sub(limits::USAGE_DAYS)));
    let entries = env.store.scan(&old.clone().first(PAGE_ENTRIES))?;
    if let Some(last) = entries.get(PAGE_ENTRIES as usize - 1) {
        tx.delete_range(old.before(&last.key));
        return Ok(Progress::More);
    }
    tx.delete_range(old);
    tx.delete_range(Range::new(Space::Seats.key(), Space::Seats.key().number(env.clock.wall_ms())));
    keep_pruned(tx);
    Ok(Progress::Done)
}

/// Makes sure that `prune_days` runs when tomorrow ends. Whoever makes a subject calls this; a day's calls share a task.
pub fn keep_pruned(tx: &mut Tx) {
    PRUNE.schedule(tx, (tx.now_ms() / DAY_MS + 2).saturating_mul(DAY_MS), &[]);
}

pub fn decode(value: &[u8]) -> i64 {
    str::from_utf8(value).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
}

fn for_each(
    env: &Env,
    mut range: Range,
    mut visit: impl FnMut(&[u8], i64) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    loop {
        let entries = env.store.scan(&range.clone().first(PAGE_ENTRIES))?;
        entries.iter().try_for_each(|entry| visit(&entry.key, decode(&entry.value)))?;
        match entries.get(PAGE_ENTRIES as usize - 1) {
            Some(last) => range = range.after(&last.key),
            None => return Ok(()),
        }
    }
}

fn day_key(day: u64) -> Key {
    Space::Usage.key().number(day)
}

pub fn total_key(subject: u64, name: &str) -> Key {
    totals_key(subject).bytes(name)
}

fn totals_key(subject: u64) -> Key {
    Space::UsageTotal.key().number(subject)
}
