//! One instance of the handler, and the bounds on its memory and its time.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::Body;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{ResourceLimiter, Result, UpdateDeadline};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::bindings::{Proxy, ProxyPre};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::bodies::Trapped;
use super::gate::Gate;
use super::{Options, TICK, imports};
use crate::limits;

/// A request's way back to its client.
pub struct Reply {
    pub respond: oneshot::Sender<Result<Response<WasiBody>, ErrorCode>>,
    pub client: oneshot::Sender<Trapped>,
    pub gate: Arc<Gate>,
}

/// What all instances have in common.
pub struct Shared {
    pub options: Options,
    pub draining: CancellationToken,
    memory_bytes: AtomicUsize,
}

pub struct Template {
    pre: ProxyPre<State>,
    shared: Arc<Shared>,
}

impl Template {
    pub fn new(component: &Component, options: Options, draining: CancellationToken) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        imports::add_to_linker(&mut linker)?;
        let shared = Arc::new(Shared { options, draining, memory_bytes: AtomicUsize::new(0) });
        Ok(Self { pre: ProxyPre::new(linker.instantiate_pre(component)?)?, shared })
    }

    /// The memory of all the instances that exist.
    pub fn memory_bytes(&self) -> usize {
        self.shared.memory_bytes.load(Relaxed)
    }

    pub async fn instantiate(&self) -> Result<Box<Instance>> {
        // No files, sockets or environment: the guest has its store, its settings and the clocks.
        let mut wasi = WasiCtx::builder();
        wasi.inherit_stderr().allow_tcp(false).allow_udp(false);
        if let Some(clock) = &self.shared.options.clock {
            wasi.wall_clock(SharedClock(clock.clone()));
        }
        let state = State {
            shared: self.shared.clone(),
            table: ResourceTable::new(),
            client: None,
            gate: None,
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            hooks: NoOutboundHttp,
            memory_bytes: 0,
        };
        let mut store = wasmtime::Store::new(self.pre.engine(), state);
        store.limiter(|state| state);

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
        let proxy = self.pre.instantiate_async(&mut store).await?;
        Ok(Box::new(Instance { store, proxy, compute }))
    }
}

pub struct Instance {
    store: wasmtime::Store<State>,
    proxy: Proxy,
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
    pub fn memory_bytes(&self) -> usize {
        self.store.data().memory_bytes
    }

    pub async fn handle<B>(
        &mut self,
        request: Request<B>,
        Reply { respond, client, gate }: Reply,
    ) -> Result<()>
    where
        B: Body<Data = Bytes, Error = Error> + Send + 'static,
    {
        let state = self.store.data_mut();
        (state.client, state.gate) = (Some(client), Some(gate));
        let request = state.http().new_incoming_request(Scheme::Http, request)?;
        let outparam = state.http().new_response_outparam(respond)?;
        self.store.set_epoch_deadline(1);

        let outcome = {
            let mut call =
                pin!(self.proxy.wasi_http_incoming_handler().call_handle(&mut self.store, request, outparam));
            std::future::poll_fn(|context| {
                let polled = call.as_mut().poll(context);
                // A guest that stops without being made to is waiting, and so has not run away.
                if !self.compute.yielded.swap(false, Relaxed) {
                    self.compute.ticks.store(0, Relaxed);
                }
                polled
            })
            .await
        };
        self.store.data_mut().gate = None;
        if let Some(client) = self.store.data_mut().client.take().filter(|_| outcome.is_err()) {
            _ = client.send(Trapped);
        }
        outcome
    }
}

pub struct State {
    pub shared: Arc<Shared>,
    pub table: ResourceTable,
    /// Closed once the current request's client has left.
    pub client: Option<oneshot::Sender<Trapped>>,
    /// The current request's.
    pub gate: Option<Arc<Gate>>,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: NoOutboundHttp,
    memory_bytes: usize,
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        if desired > limits::INSTANCE_MEMORY_BYTES {
            wasmtime::bail!("it asked for over {} bytes of memory", limits::INSTANCE_MEMORY_BYTES);
        }
        self.memory_bytes += desired - current;
        self.shared.memory_bytes.fetch_add(desired - current, Relaxed);
        Ok(true)
    }

    fn table_growing(&mut self, _current: usize, _desired: usize, _maximum: Option<usize>) -> Result<bool> {
        Ok(true)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.shared.memory_bytes.fetch_sub(self.memory_bytes, Relaxed);
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}

struct NoOutboundHttp;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for NoOutboundHttp {
    fn send_request(
        &mut self,
        _request: Request<WasiBody>,
        _options: Option<RequestOptions>,
        _outcome: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}

struct SharedClock(Arc<dyn HostWallClock + Sync>);

impl HostWallClock for SharedClock {
    fn resolution(&self) -> Duration {
        self.0.resolution()
    }

    fn now(&self) -> Duration {
        self.0.now()
    }
}
