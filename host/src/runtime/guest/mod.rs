//! The handler as a guest: calls into its instances, each of which ends as soon as the request must wait.

mod crowd;
mod footprint;
mod gate;
mod imports;
mod instance;
mod pool;
pub mod steps;
mod wasi;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
pub use instance::Shared;
use tailrace_front::Refusal;
use tokio_util::task::TaskTracker;
use wasmtime::component::Component;

use self::crowd::{Crowd, Reply};
use self::gate::Gate;
use self::instance::{TICK, Template};
use self::pool::Pool;
use self::steps::{Call, Opening, Request, Step, Wake};
use crate::limits;
use crate::store::Error;

pub struct Guest {
    pub shared: Arc<Shared>,
    /// Parked requests, and calls that run apart from their request.
    pub tasks: TaskTracker,
    pool: Pool,
    appends: Crowd<Request>,
    followers: Crowd<Wake>,
    /// Those that are behind may wait for the archive, so they share no call with those at the tail.
    laggards: Crowd<Wake>,
}

impl Guest {
    pub fn new(component: &Component, shared: Arc<Shared>) -> Result<Arc<Self>> {
        let pool = Pool::new(Template::new(component, shared.clone())?, &shared);
        let (appends, followers, laggards) = Default::default();
        let guest = Arc::new(Self { shared, tasks: TaskTracker::new(), pool, appends, followers, laggards });

        // A thread, since a task would not run while guests occupy every worker.
        let (engine, weak_guest) = (component.engine().clone(), Arc::downgrade(&guest));
        std::thread::Builder::new().name("ticker".into()).spawn(move || {
            while let Some(guest) = weak_guest.upgrade() {
                engine.increment_epoch();
                guest.pool.drop_idle();
                drop(guest);
                std::thread::sleep(TICK);
            }
        })?;
        Ok(guest)
    }

    pub fn change_settings(&self, settings: Vec<(String, String)>) {
        // The lock is held throughout, so whoever has seen the new settings gets no instance with the old.
        let mut current = self.shared.settings.write();
        *current = settings;
        self.pool.retire_all();
    }

    /// Begins a request in a call of its own. If the guest needs more of the body, the request comes back too.
    pub async fn begin(self: &Arc<Self>, request: Request) -> Result<(Opening, Request), Refusal> {
        let this = self.clone();
        self.to_the_end(async move { Ok((this.call_at_gate(&request, &this.gate()).await?, request)) }).await
    }

    /// Begins a request whose body is whole, together with others that can share its commit.
    pub async fn begin_in_group(self: &Arc<Self>, request: Request) -> Result<Step, Refusal> {
        let server = || {
            let this = self.clone();
            move |requests, replies| this.clone().begin_group(requests, replies)
        };
        self.appends.join(request, &self.tasks, server).await
    }

    /// Takes a step that may write, in a call of its own. The wake comes back with it.
    pub async fn resume(&self, wake: Wake) -> Result<(Step, Wake), Refusal> {
        let step = self.call(std::slice::from_ref(&wake)).await?.pop();
        Ok((step.ok_or(Refusal::HandlerFailed)?, wake))
    }

    /// Takes a step that only reads, together with others that are due.
    pub async fn resume_in_group(self: &Arc<Self>, wake: Wake, is_behind: bool) -> Result<Step, Refusal> {
        let server = || {
            let this = self.clone();
            move |wakes, replies| this.clone().resume_group(wakes, replies)
        };
        if is_behind { &self.laggards } else { &self.followers }.join(wake, &self.tasks, server).await
    }

    async fn begin_group(self: Arc<Self>, requests: Vec<Request>, replies: Vec<Reply>) {
        let gate = self.gate();
        match self.call_at_gate(&requests[..], &gate).await {
            Ok(steps) => replies.into_iter().zip(steps).for_each(|(reply, step)| _ = reply.send(Ok(step))),
            // One of them has trapped. Each is tried alone, so that it fails no other.
            Err(Refusal::HandlerFailed) if requests.len() > 1 && !gate.has_written() => {
                for (request, reply) in requests.into_iter().zip(replies) {
                    self.clone().spawn_alone(request, reply);
                }
            }
            Err(refusal) => replies.into_iter().for_each(|reply| _ = reply.send(Err(refusal.clone()))),
        }
    }

    fn spawn_alone(self: Arc<Self>, request: Request, reply: Reply) {
        self.tasks.clone().spawn(self.begin_group(vec![request], vec![reply]));
    }

    /// While the memory for output is spent, a step with a large one is dropped, and taken again once there is room.
    async fn resume_group(self: Arc<Self>, wakes: Vec<Wake>, replies: Vec<Reply>) {
        let outputs = &self.shared.memory.outputs;
        let (mut wakes, mut replies) = (VecDeque::from(wakes), VecDeque::from(replies));
        let (mut at_once, mut untried) = (wakes.len(), wakes.len());
        while !wakes.is_empty() {
            if untried == 0 {
                outputs.room().await;
            }
            let size = at_once.min(if untried == 0 { wakes.len() } else { untried });
            let steps = match self.call(&wakes.make_contiguous()[..size]).await {
                Ok(steps) => steps.into_iter().map(Ok).collect(),
                // One of them has trapped. None has written, so each can be tried alone.
                Err(_) if std::mem::replace(&mut at_once, 1) > 1 => continue,
                Err(refusal) => vec![Err(refusal)],
            };
            for step in steps {
                let Some((wake, reply)) = wakes.pop_front().zip(replies.pop_front()) else { return };
                let is_large = step.as_ref().is_ok_and(|step| step.output.len() > limits::SMALL_OUTPUT_BYTES);
                if untried > 0 && is_large && outputs.is_full() {
                    wakes.push_back(Wake { value: None, ..wake });
                    replies.push_back(reply);
                } else {
                    _ = reply.send(step);
                }
                untried = untried.saturating_sub(1);
            }
            if !wakes.is_empty() {
                // Their output is counted once their tasks have taken it.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Makes a call with no response to hold back, so the guest must itself hear how a commit ends.
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Output, Refusal> {
        let gate = self.gate();
        _ = gate.open().await;
        self.pool.call(call, &gate, Duration::MAX).await
    }

    /// Makes a call, and returns its result once all that it has committed is durable.
    async fn call_at_gate<C: Call>(&self, call: C, gate: &Arc<Gate>) -> Result<C::Output, Refusal> {
        let output = self.pool.call(call, gate, limits::ADMISSION).await?;
        gate.open().await.map_err(|error| match error {
            Error::Busy(reason) => Refusal::StoreBusy(reason),
            error => Refusal::StoreFailed(error.to_string()),
        })?;
        Ok(output)
    }

    fn gate(&self) -> Arc<Gate> {
        Gate::new(self.shared.options.store.clone())
    }

    /// Runs `work` in this task, which saves a hand-over. If the client leaves, it goes on in a task of its own.
    async fn to_the_end<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let mut running = Detachable { work: Some(Box::pin(work)), tasks: &self.tasks };
        std::future::poll_fn(|context| {
            let polled = running.work.as_mut().map_or(Poll::Pending, |work| work.as_mut().poll(context));
            running.work.take_if(|_| polled.is_ready());
            polled
        })
        .await
    }
}

struct Detachable<'a, T: Send + 'static> {
    work: Option<Pin<Box<dyn Future<Output = T> + Send>>>,
    tasks: &'a TaskTracker,
}

impl<T: Send + 'static> Drop for Detachable<'_, T> {
    fn drop(&mut self) {
        if let (Some(work), Ok(tokio)) = (self.work.take(), tokio::runtime::Handle::try_current()) {
            self.tasks.spawn_on(work, &tokio);
        }
    }
}
