//! What a guest has of WASI: clocks, random numbers and standard error. It has no files, sockets or environment.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use http::{Request, Response};
use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::instance::State;

pub struct Wasi {
    context: WasiCtx,
    http: WasiHttpCtx,
    hooks: NoOutboundHttp,
}

impl Wasi {
    pub fn new(wall_clock: Option<Arc<dyn HostWallClock + Sync>>) -> Self {
        let mut context = WasiCtx::builder();
        context.inherit_stderr().allow_tcp(false).allow_udp(false).monotonic_clock(ProcessClock);
        if let Some(clock) = wall_clock {
            context.wall_clock(SharedClock(clock));
        }
        Self { context: context.build(), http: WasiHttpCtx::new(), hooks: NoOutboundHttp }
    }

    pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
        wasmtime_wasi::p2::add_to_linker_async(linker)?;
        // The handler imports this for its other export.
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.wasi.http, table: &mut self.table, hooks: &mut self.wasi.hooks }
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

/// The same for every instance, since a deadline that one sets may be met by another.
struct ProcessClock;

impl HostMonotonicClock for ProcessClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64
    }
}
