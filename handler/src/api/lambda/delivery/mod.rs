//! Delivers changes to functions, in *turns*. A turn neither waits nor calls out.
//!
//! It takes in how earlier invocations have ended, commits the progress, and says what to invoke next and what to
//! wait for. A worker does that, and takes the next turn. Progress is committed only after a function has answered,
//! so a crash repeats a batch and loses none. A worker takes a lease before it invokes, so that one node serves a
//! mapping at a time. An idle mapping holds none, and writes nothing.

mod abandoned;
mod batch;
mod job;
mod lanes;
mod plan;
mod settle;
mod ticket;

pub use self::job::{Invocation, Outcome, Reply, Roster, Turn, Watch, Worker};
use self::plan::Plan;
use self::ticket::Ticket;
use super::stored::keys;
use super::stored::mapping::Mapping;
use super::stored::progress::{Lease, Progress};
use crate::base::store::{Intact, StoreError, Value, parse_json};
use crate::base::{Env, clock_lead_key, limits};
use crate::log::ReadError;

const RENEWAL_MS: u64 = limits::MAPPING_LEASE_MS / 3;

/// The mappings that need a worker.
pub fn roster(env: &Env) -> Result<Roster, StoreError> {
    let watch = Watch::of(env, keys::version())?;
    let mappings = if env.settings.lambda_endpoint.is_some() { Mapping::all(env)? } else { Vec::new() };
    Ok(Roster { jobs: mappings.into_iter().map(|mapping| mapping.uuid).collect(), watch })
}

/// Returns `None` once the mapping is gone. After an error, the same outcomes may be handed in again.
pub fn turn(env: &Env, uuid: &str, worker: &Worker) -> Result<Option<Turn>, StoreError> {
    let deadline_ms = env.clock.monotonic_ms() + RENEWAL_MS;
    loop {
        match try_turn(env, uuid, worker) {
            Err(StoreError::Conflict) if env.clock.monotonic_ms() < deadline_ms => {}
            outcome => return outcome,
        }
    }
}

fn try_turn(env: &Env, uuid: &str, worker: &Worker) -> Result<Option<Turn>, StoreError> {
    let watch = Watch::of(env, keys::mapping(uuid))?;
    let Some(definition) = env.checked(&watch.key, watch.seen.clone())? else { return Ok(None) };
    let mapping: Mapping = parse_json(&definition)?;
    let mut turn = Turn { invocations: Vec::new(), watches: vec![watch], timeout_ms: u64::MAX };
    if env.settings.test_clock {
        turn.watches.push(Watch::of(env, clock_lead_key())?);
    }
    let stored = env.get(&keys::progress(uuid)).intact()?;
    let before = Progress::decode(stored.as_ref().and_then(Option::as_deref));
    let (wall_ms, now_ms) = (env.clock.wall_ms(), env.now_ms());
    let left_ms = before.lease.map_or(0, |lease| lease.left_ms(wall_ms));
    let is_ours = before.lease.is_some_and(|lease| lease.worker == worker.id);
    if left_ms > 0 && !is_ours {
        return Ok(Some(Turn { timeout_ms: left_ms, ..turn }));
    }

    let mut progress = before.clone();
    for outcome in &worker.outcomes {
        settle::settle(&mut progress, &mapping.rules, outcome, now_ms);
    }
    let mut plan = Plan::new(env, &mapping, now_ms, &mut turn);
    if mapping.rules.enabled && !worker.is_leaving {
        match plan
            .make(&mut progress, worker.pending.iter().filter_map(|ticket| Ticket::decode(ticket)).collect())
        {
            Err(ReadError::Deleted) => lose_source(&mut progress),
            Err(ReadError::Store(error)) => return Err(error),
            Ok(()) => {}
        }
    }
    let abandoned = plan.abandoned;

    // Planning may have waited for the archive.
    let wall_ms = env.clock.wall_ms();
    let left_ms = before.lease.map_or(0, |lease| lease.left_ms(wall_ms));
    if !(turn.invocations.is_empty() && worker.pending.is_empty()) {
        if progress != before || !is_ours || left_ms <= limits::MAPPING_LEASE_MS - RENEWAL_MS {
            progress.lease = Some(Lease { worker: worker.id, until_ms: wall_ms + limits::MAPPING_LEASE_MS });
        }
        turn.wake_within(RENEWAL_MS);
    } else if worker.is_leaving && is_ours {
        progress.lease = None;
    }
    if progress != before {
        let bodies: Vec<_> =
            abandoned.iter().map(|batch| batch.record(&mapping, now_ms)).collect::<Result<_, _>>()?;
        commit(env, &mapping, (&definition, &stored), &progress, &bodies)?;
        abandoned.iter().for_each(|batch| eprintln!("event source mapping {uuid} gave up {batch}"));
    }
    Ok(Some(turn))
}

/// A mapping that has read a closed stream to its end has no lanes left, and has lost nothing.
fn lose_source(progress: &mut Progress) {
    if progress.lanes.as_ref().is_none_or(|lanes| !lanes.is_empty()) {
        progress.problem = Some("The stream no longer exists".into());
    }
}

/// Commits the progress, and the records of what it gives up, if the turn's first two reads still hold.
fn commit(
    env: &Env,
    mapping: &Mapping,
    (definition, stored): (&[u8], &Option<Value>),
    progress: &Progress,
    abandoned: &[Vec<u8>],
) -> Result<(), StoreError> {
    let (mapping_key, progress_key) = (keys::mapping(&mapping.uuid), keys::progress(&mapping.uuid));
    let destination = mapping.rules.destination.as_ref().filter(|_| !abandoned.is_empty());
    let is_committed = env.transact(|tx| {
        tx.prefetch(&[&mapping_key, &progress_key])?;
        let holds = tx.get(&mapping_key)?.as_deref() == Some(definition)
            && tx.get(&progress_key).intact()? == *stored
            && destination.map_or(Ok(true), |destination| destination.append(tx, abandoned))?;
        if holds {
            tx.put_json(progress_key.clone(), progress)?;
        }
        Ok::<_, StoreError>(holds)
    })?;
    if is_committed { Ok(()) } else { Err(StoreError::Conflict) }
}
