//! What a guest has of WASI: clocks, random numbers and standard error. It has no files, sockets or environment,
//! and its outgoing HTTP reaches only the archive.

use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use tailrace_front::ARCHIVE_AUTHORITY;
use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::gate::Gate;
use super::instance::State;
use crate::archive::Archive;

pub struct Wasi {
    context: WasiCtx,
    http: WasiHttpCtx,
    hooks: ToArchive,
}

impl Wasi {
    pub fn new(wall_clock: Option<Arc<dyn HostWallClock + Sync>>) -> Self {
        let mut context = WasiCtx::builder();
        context.inherit_stderr().allow_tcp(false).allow_udp(false).monotonic_clock(ProcessClock);
        if let Some(clock) = wall_clock {
            context.wall_clock(SharedClock(clock));
        }
        Self { context: context.build(), http: WasiHttpCtx::new(), hooks: ToArchive(None) }
    }

    pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
        wasmtime_wasi::p2::add_to_linker_async(linker)?;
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
        self.wasi.hooks =
            ToArchive(self.shared.options.archive.clone().zip(self.gate.as_ref().map(Arc::downgrade)));
        WasiHttpCtxView { ctx: &mut self.wasi.http, table: &mut self.table, hooks: &mut self.wasi.hooks }
    }
}

/// The gate is the current call's, and must end with it.
struct ToArchive(Option<(Arc<Archive>, Weak<Gate>)>);

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for ToArchive {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _options: Option<RequestOptions>,
        _outcome: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let target = self.0.as_ref().filter(|_| request.uri().host() == Some(ARCHIVE_AUTHORITY));
        let target = target.and_then(|(archive, gate)| Some((archive.clone(), gate.upgrade()?)));
        Box::new(async move {
            let (archive, gate) = target.ok_or(Error::HttpRequestDenied)?;
            // An object must not be written or deleted on the strength of a commit that may yet fail.
            gate.settle().await.map_err(|_| Error::HttpRequestDenied)?;
            let (head, body) = request.into_parts();
            let response = archive.answer(head, body.collect().await?.to_bytes()).await;
            let response =
                response.map(|body| Full::new(body).map_err(|never| match never {}).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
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
