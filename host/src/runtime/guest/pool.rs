//! Lends instances, up to a limit, for one call each, and keeps idle ones for the next calls.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tailrace_front::Refusal;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::gate::Gate;
use super::instance::{Instance, Shared, Template};
use super::steps::Call;
use crate::limits;
use crate::metrics::{Limit, METRICS};

pub struct Pool {
    template: Template,
    permits: Semaphore,
    idle: Mutex<Idle>,
    max_idle_grown_bytes: usize,
}

#[derive(Default)]
struct Idle {
    /// The most recently used is at the back, and is taken first: its memory is warm.
    instances: VecDeque<(Instant, Box<Instance>)>,
    grown_bytes: usize,
    /// An instance that was lent or made before this last rose is not kept.
    generation: u64,
}

impl Pool {
    pub fn new(template: Template, shared: &Shared) -> Self {
        Self {
            template,
            permits: Semaphore::new(shared.options.max_instances.min(Semaphore::MAX_PERMITS)),
            idle: Mutex::default(),
            // Memory never shrinks, so most of the share is left to instances that have work.
            max_idle_grown_bytes: shared.memory.instances.max_bytes() / 4,
        }
    }

    /// Makes a call once an instance is free, if that is within `patience`. One that traps is dropped.
    pub async fn call<C: Call>(
        &self,
        call: C,
        gate: &Arc<Gate>,
        patience: Duration,
    ) -> Result<C::Output, Refusal> {
        let _permit = match self.permits.try_acquire() {
            Ok(permit) => permit,
            Err(_) => timeout(patience, self.permits.acquire()).await.ok().and_then(Result::ok).ok_or_else(
                || {
                    METRICS.count_refusals(Limit::Instances, call.requests());
                    Refusal::TooManyRequests
                },
            )?,
        };
        let outcome = async {
            let (idle, generation) = self.take(VecDeque::pop_back);
            let mut instance = match idle {
                Some(instance) => instance,
                None => Box::pin(self.template.instantiate()).await?,
            };
            instance.call(call, gate).await.inspect(|_| self.keep(instance, generation))
        };
        outcome.await.map_err(|error| {
            METRICS.count_trap();
            tracing::error!(error = format!("{error:#}"), "the handler failed");
            Refusal::HandlerFailed
        })
    }

    /// Drops the instances that have not been used for a while.
    pub fn drop_idle(&self) {
        let stale = |(since, _): &mut (Instant, _)| since.elapsed() > limits::INSTANCE_IDLE;
        while self.take(|instances| instances.pop_front_if(stale)).0.is_some() {}
    }

    /// No instance that exists is lent again.
    pub fn retire_all(&self) {
        let mut idle = self.idle.lock();
        let next = Idle { generation: idle.generation + 1, ..Idle::default() };
        let retired = std::mem::replace(&mut *idle, next);
        drop((idle, retired));
    }

    fn take(
        &self,
        pick: impl FnOnce(&mut VecDeque<(Instant, Box<Instance>)>) -> Option<(Instant, Box<Instance>)>,
    ) -> (Option<Box<Instance>>, u64) {
        let mut idle = self.idle.lock();
        let instance = pick(&mut idle.instances).map(|(_, instance)| instance);
        idle.grown_bytes -=
            instance.as_ref().and_then(|instance| instance.footprint().grown_bytes()).unwrap_or(0);
        (instance, idle.generation)
    }

    fn keep(&self, instance: Box<Instance>, generation: u64) {
        let mut idle = self.idle.lock();
        let grown_bytes = instance.footprint().grown_bytes().map(|bytes| bytes + idle.grown_bytes);
        if let Some(grown_bytes) = grown_bytes.filter(|bytes| *bytes <= self.max_idle_grown_bytes)
            && generation == idle.generation
        {
            idle.grown_bytes = grown_bytes;
            idle.instances.push_back((Instant::now(), instance));
        }
    }
}
