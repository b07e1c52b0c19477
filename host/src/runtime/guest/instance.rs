//! One instance of the handler, and the bound on its time.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Result, UpdateDeadline};

use super::footprint::Footprint;
use super::gate::Gate;
use super::imports;
use super::steps::{self, Stepped, SteppedPre};
use super::wasi::Wasi;
use crate::runtime::Options;
use crate::runtime::memory::Memory;

/// How often running guests are interrupted, to give way to others and to be charged for their time.
pub const TICK: Duration = Duration::from_millis(20);

/// What all instances have in common.
pub struct Shared {
    pub options: Options,
    /// An instance reads these once.
    pub settings: RwLock<Vec<(String, String)>>,
    pub draining: CancellationToken,
    pub memory: Memory,
    /// The memory of all the instances that exist.
    pub instance_bytes: AtomicUsize,
    /// Its holder may grow although the instances' share is spent, so that some call always ends.
    pub overdraft: Arc<Mutex<()>>,
}

impl Shared {
    pub fn setting(&self, name: &str) -> Option<String> {
        self.settings.read().iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }
}

pub struct State {
    pub shared: Arc<Shared>,
    pub table: ResourceTable,
    /// The current call's.
    pub gate: Option<Arc<Gate>>,
    pub wasi: Wasi,
    pub footprint: Footprint,
}

pub struct Template {
    pre: SteppedPre<State>,
    shared: Arc<Shared>,
}

impl Template {
    pub fn new(component: &Component, shared: Arc<Shared>) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        Wasi::add_to_linker(&mut linker)?;
        imports::add_to_linker(&mut linker)?;
        Ok(Self { pre: SteppedPre::new(linker.instantiate_pre(component)?)?, shared })
    }

    pub async fn instantiate(&self) -> Result<Box<Instance>> {
        let state = State {
            shared: self.shared.clone(),
            table: ResourceTable::new(),
            gate: None,
            wasi: Wasi::new(self.shared.options.clock.clone()),
            footprint: Footprint::new(self.shared.clone()),
        };
        let mut store = wasmtime::Store::new(self.pre.engine(), state);
        store.limiter_async(|state| &mut state.footprint);

        let compute = Arc::new(Compute::default());
        let (meter, max_compute) = (compute.clone(), self.shared.options.max_compute);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| match meter.ticks.fetch_add(1, Relaxed) {
            // The first tick may have passed while the guest was waiting.
            0 => Ok(UpdateDeadline::Continue(1)),
            ticks if TICK * ticks > max_compute => wasmtime::bail!("it computed for over {max_compute:?}"),
            _ => {
                meter.yielded.store(true, Relaxed);
                Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
            }
        });
        let exports = self.pre.instantiate_async(&mut store).await?;
        Ok(Box::new(Instance { store, exports, compute }))
    }
}

pub struct Instance {
    store: wasmtime::Store<State>,
    exports: Stepped,
    compute: Arc<Compute>,
}

#[derive(Default)]
struct Compute {
    /// Ticks since the guest last waited for anything.
    ticks: AtomicU32,
    /// A tick has just made it give way.
    yielded: AtomicBool,
}

impl Instance {
    pub fn footprint(&self) -> &Footprint {
        &self.store.data().footprint
    }

    pub async fn call<C: steps::Call>(&mut self, call: C, gate: &Arc<Gate>) -> Result<C::Output> {
        self.store.data_mut().gate = Some(gate.clone());
        self.store.set_epoch_deadline(1);
        let outcome = {
            let mut running = pin!(call.make(&self.exports, &mut self.store));
            std::future::poll_fn(|context| {
                let polled = running.as_mut().poll(context);
                // A guest that stops without being made to is waiting, and so has not run away.
                if !self.compute.yielded.swap(false, Relaxed) {
                    self.compute.ticks.store(0, Relaxed);
                }
                polled
            })
            .await
        };
        self.store.data_mut().gate = None;
        outcome
    }
}
