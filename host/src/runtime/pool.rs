//! Admits requests up to a limit, and keeps idle instances for the next ones.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::Request;
use hyper::body::Body;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::instance::{Instance, Reply, Template};
use crate::limits;
use crate::metrics::METRICS;

pub struct Pool {
    template: Template,
    permits: Arc<Semaphore>,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// The most recently used is at the back, and is taken first: its memory is warm.
    instances: VecDeque<(Instant, Box<Instance>)>,
    grown_bytes: usize,
}

/// The right to run one request.
pub struct Lease {
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(template: Template, max_instances: usize) -> Self {
        let permits = Arc::new(Semaphore::new(max_instances.min(Semaphore::MAX_PERMITS)));
        Self { template, permits, idle: Mutex::default() }
    }

    pub fn memory_bytes(&self) -> usize {
        self.template.memory_bytes()
    }

    pub fn lease(self: &Arc<Self>) -> Option<Lease> {
        if self.memory_bytes() > limits::TOTAL_MEMORY_BYTES {
            return None;
        }
        Some(Lease { _permit: self.permits.clone().try_acquire_owned().ok()?, pool: self.clone() })
    }

    /// Drops the instances that have not been used for a while.
    pub fn drop_idle(&self) {
        let stale = |(since, _): &mut (Instant, _)| since.elapsed() > limits::INSTANCE_IDLE;
        while self.take(|instances| instances.pop_front_if(stale)).is_some() {}
    }

    fn take(
        &self,
        pick: impl FnOnce(&mut VecDeque<(Instant, Box<Instance>)>) -> Option<(Instant, Box<Instance>)>,
    ) -> Option<Box<Instance>> {
        let mut idle = self.idle.lock();
        let (_, instance) = pick(&mut idle.instances)?;
        idle.grown_bytes -= grown_bytes(&instance);
        Some(instance)
    }

    fn keep(&self, instance: Box<Instance>) {
        let mut idle = self.idle.lock();
        let grown_bytes = idle.grown_bytes + grown_bytes(&instance);
        if grown_bytes <= limits::GROWN_IDLE_BYTES {
            idle.grown_bytes = grown_bytes;
            idle.instances.push_back((Instant::now(), instance));
        }
    }
}

fn grown_bytes(instance: &Instance) -> usize {
    Some(instance.memory_bytes()).filter(|bytes| *bytes > limits::GROWN_INSTANCE_BYTES).unwrap_or(0)
}

impl Lease {
    /// Runs a request to its end. An instance that traps is dropped, and takes no other request with it.
    pub async fn run<B>(self, request: Request<B>, reply: Reply)
    where
        B: Body<Data = Bytes, Error = wasmtime_wasi_http::Error> + Send + 'static,
    {
        let outcome = async {
            let mut instance = match self.pool.take(VecDeque::pop_back) {
                Some(instance) => instance,
                None => Box::pin(self.pool.template.instantiate()).await?,
            };
            instance.handle(request, reply).await.map(|()| instance)
        };
        match outcome.await {
            Ok(instance) => self.pool.keep(instance),
            Err(error) => {
                METRICS.count_trap();
                tracing::error!(error = format!("{error:#}"), "the handler failed");
            }
        }
    }
}
