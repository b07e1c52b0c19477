//! Delivers to functions during a call of the sweep, on a platform that runs nothing between requests.
//!
//! The sweep answers once there is nothing to do, or nothing has ended for a moment. The round then goes on
//! behind its answer, so a slow function holds up no caller.

use std::collections::BTreeMap;

use http::Method;

use crate::api::http::exchange::{Content, Request, Response};
use crate::api::lambda::delivery::{self, Invocation, Outcome, Reply, Worker};
use crate::app::{damage, sweep};
use crate::base::store::StoreError;
use crate::base::{Env, limits, random};

/// Makes HTTP calls, any number at a time.
pub trait Courier {
    fn send(&mut self, id: u64, url: &str, body: Vec<u8>);

    /// Waits at most so long for calls to end, and gives those that have.
    fn receive(&mut self, timeout_ms: u64) -> Vec<(u64, Reply)>;
}

pub struct Round<'a, C> {
    env: &'a Env<'a>,
    courier: C,
    jobs: BTreeMap<String, Job>,
    /// The job and the ticket of each call that is under way.
    calls: BTreeMap<u64, (String, Vec<u8>)>,
    calls_made: u64,
}

struct Job {
    worker: Worker,
    /// When its next turn is, by the monotonic clock.
    due_ms: u64,
    /// When it last took one.
    turned_ms: u64,
}

impl Job {
    fn has_calls(&self) -> bool {
        !(self.worker.pending.is_empty() && self.worker.outcomes.is_empty())
    }
}

impl<'a, C: Courier> Round<'a, C> {
    /// If a call of the sweep has just succeeded, runs a round, and adds to its answer whether more is due.
    pub fn of_sweep(
        env: &'a Env<'a>,
        request: &Request,
        response: &mut Response,
        courier: C,
    ) -> Option<Self> {
        let is_sweep =
            request.method == Method::POST && request.path == sweep::PATH && response.status.is_success();
        if !is_sweep || env.settings.lambda_endpoint.is_none() {
            return None;
        }
        let round =
            Self::new(env, courier).inspect_err(|error| eprintln!("the mappings cannot be read: {error}"));
        let mut round = round.ok()?;
        if round.run() {
            response.content = Content::Whole(br#"{"more":true}"#.into());
        }
        Some(round)
    }

    fn new(env: &'a Env<'a>, courier: C) -> Result<Self, StoreError> {
        let id = u64::from_be_bytes(random::bytes()?);
        let job = |uuid| (uuid, Job { worker: Worker { id, ..Worker::default() }, due_ms: 0, turned_ms: 0 });
        let jobs = delivery::roster(env)?.jobs.into_iter().map(job).collect();
        Ok(Self { env, courier, jobs, calls: BTreeMap::new(), calls_made: 0 })
    }

    /// Delivers until the sweep must answer. Returns whether functions are still taking batch after batch.
    fn run(&mut self) -> bool {
        let mut ended_ms = self.now_ms();
        let deadline_ms = ended_ms + limits::SWEEP_REQUEST_MS.min(self.env.time_left_ms());
        while !self.jobs.is_empty() && self.now_ms() < ended_ms + limits::DELIVERY_PATIENCE_MS {
            if self.now_ms() >= deadline_ms {
                return true;
            } else if self.step(deadline_ms.min(ended_ms + limits::DELIVERY_PATIENCE_MS)) {
                ended_ms = self.now_ms();
            }
        }
        false
    }

    /// Goes on for a while, and then sees the calls that are under way to their end.
    pub fn finish(mut self) {
        let leave_ms = self.now_ms() + limits::DELIVERY_LINGER_MS.min(self.env.time_left_ms() / 2);
        while !self.jobs.is_empty() && !self.env.must_wind_up() {
            let (now_ms, time_left_ms) = (self.now_ms(), self.env.time_left_ms());
            self.jobs.values_mut().for_each(|job| job.worker.is_leaving |= now_ms >= leave_ms);
            self.step(now_ms.saturating_add(time_left_ms));
        }
        damage::report(self.env);
    }

    fn now_ms(&self) -> u64 {
        self.env.clock.monotonic_ms()
    }

    /// Takes the turns that are due, and waits for the next, until a time at most. Returns whether work was done.
    fn step(&mut self, until_ms: u64) -> bool {
        for (uuid, mut job) in std::mem::take(&mut self.jobs) {
            match if job.due_ms <= self.now_ms() { self.take_turn(&uuid, &mut job) } else { Ok(true) } {
                Ok(true) => _ = self.jobs.insert(uuid, job),
                Ok(false) => {}
                // It has calls to account for, and a lease to keep.
                Err(_) if self.now_ms() < job.turned_ms + limits::MAPPING_LEASE_MS && job.has_calls() => {
                    job.due_ms = self.now_ms() + limits::INVOCATION_RETRY_MS;
                    self.jobs.insert(uuid, job);
                }
                Err(error) => {
                    eprintln!("event source mapping {uuid} failed, and waits for the next sweep: {error}")
                }
            }
        }
        let Some(due_ms) = self.jobs.values().map(|job| job.due_ms).min() else { return false };
        let mut has_worked = self.jobs.values().any(|job| job.worker.pending.is_empty());
        for (id, reply) in self.courier.receive(due_ms.min(until_ms).saturating_sub(self.now_ms())) {
            let Some((uuid, ticket)) = self.calls.remove(&id) else { continue };
            let Some(job) = self.jobs.get_mut(&uuid) else { continue };
            job.worker.pending.retain(|pending| *pending != ticket);
            job.worker.outcomes.push(Outcome { ticket, reply });
            (job.due_ms, has_worked) = (0, true);
        }
        has_worked
    }

    /// Returns whether the job stays in the round. One that could only wait is left to the next sweep.
    fn take_turn(
        &mut self,
        uuid: &str,
        Job { worker, due_ms, turned_ms }: &mut Job,
    ) -> Result<bool, StoreError> {
        let Some(turn) = delivery::turn(self.env, uuid, worker)? else { return Ok(false) };
        worker.outcomes.clear();
        *turned_ms = self.now_ms();
        *due_ms = turned_ms.saturating_add(turn.timeout_ms);
        for Invocation { ticket, url, body } in turn.invocations {
            self.calls_made += 1;
            self.courier.send(self.calls_made, &url, body);
            self.calls.insert(self.calls_made, (uuid.into(), ticket.clone()));
            worker.pending.push(ticket);
        }
        if !worker.pending.is_empty() || turn.timeout_ms == 0 {
            return Ok(true);
        }
        // A round that has made no call holds no lease.
        if self.calls_made > 0 && !std::mem::replace(&mut worker.is_leaving, true) {
            delivery::turn(self.env, uuid, worker)?;
        }
        Ok(false)
    }
}
