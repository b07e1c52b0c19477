//! Runs the handler: each request has an instance to itself, and instances are reused.

mod bodies;
mod gate;
mod imports;
mod instance;
mod pool;

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::Result;
pub use bodies::ResponseBody;
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use hyper::body::Body;
use tailrace_front::{Protocol, Refusal};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wasmtime::component::Component;
use wasmtime::{Config, Engine};
pub use wasmtime_wasi::HostWallClock;

use self::bodies::RequestBody;
use self::gate::Gate;
use self::instance::{Reply, Template};
use self::pool::Pool;
use crate::limits;
use crate::metrics::{METRICS, Raised};
use crate::store::Store;

/// How often running guests are interrupted, to give way to others and to be charged for their time.
const TICK: Duration = Duration::from_millis(20);

pub struct Options {
    pub store: Arc<dyn Store>,
    /// What `wasi:config` shows the handler.
    pub settings: Vec<(String, String)>,
    /// Stands in for the system's wall clock.
    pub clock: Option<Arc<dyn HostWallClock + Sync>>,
    pub max_instances: usize,
    pub max_compute: Duration,
}

impl Options {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            settings: Vec::new(),
            clock: None,
            max_instances: limits::INSTANCES,
            max_compute: limits::COMPUTE,
        }
    }
}

/// The other end of a connection. A request holds a clone until it is answered and its guest has ended.
pub struct Peer {
    address: HeaderValue,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        let address = HeaderValue::try_from(address.to_string()).unwrap_or(HeaderValue::from_static(""));
        Arc::new(Self { address })
    }
}

pub struct Runtime {
    pool: Arc<Pool>,
    store: Arc<dyn Store>,
    draining: CancellationToken,
    /// Guests that run on after their response has started, or their client has left.
    detached: TaskTracker,
}

/// An engine that loads what `tailrace-precompile` produces.
pub fn engine() -> Result<Engine> {
    Ok(Engine::new(Config::new().epoch_interruption(true))?)
}

impl Runtime {
    /// `precompiled` is a component that a build script of this workspace compiled, such as `HANDLER`.
    pub fn new(precompiled: &'static [u8], options: Options) -> Result<Arc<Self>> {
        let engine = engine()?;
        #[allow(unsafe_code, reason = "the machine code is our own build's, and part of this binary")]
        let component = unsafe { Component::deserialize(&engine, precompiled)? };
        let draining = CancellationToken::new();
        let (max_instances, store) = (options.max_instances, options.store.clone());
        let pool = Arc::new(Pool::new(Template::new(&component, options, draining.clone())?, max_instances));

        // A thread, since a task would not run while guests occupy every worker.
        let weak_pool = Arc::downgrade(&pool);
        std::thread::Builder::new().name("ticker".into()).spawn(move || {
            while let Some(pool) = weak_pool.upgrade() {
                engine.increment_epoch();
                pool.drop_idle();
                drop(pool);
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Arc::new(Self { pool, store, draining, detached: TaskTracker::new() }))
    }

    /// Once this is cancelled, sessions wind up and waiting request bodies end.
    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }

    /// The memory of all the instances that exist.
    pub fn memory_bytes(&self) -> usize {
        self.pool.memory_bytes()
    }

    /// Waits for the guests that are still running.
    pub async fn finished(&self) {
        self.detached.close();
        self.detached.wait().await;
    }

    pub async fn call<B>(&self, request: Request<B>, peer: Arc<Peer>) -> Response<ResponseBody>
    where
        B: Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let protocol = Protocol::of(request.method(), request.uri().path());
        self.try_call(request, peer)
            .await
            .unwrap_or_else(|refusal| refusal.response(protocol).map(Into::into))
    }

    async fn try_call<B>(
        &self,
        request: Request<B>,
        peer: Arc<Peer>,
    ) -> Result<Response<ResponseBody>, Refusal>
    where
        B: Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let host = request.headers().get(http::header::HOST);
        if request.uri().authority().is_none() && host.is_none_or(|host| host.to_str().is_err()) {
            return Err(Refusal::NoHost);
        }
        let lease = self.pool.lease().ok_or(Refusal::TooManyRequests)?;
        let mut request = request.map(|body| RequestBody::new(body, self.draining.clone()));
        request.headers_mut().append("spin-client-addr", peer.address.clone());

        let (respond, mut response) = oneshot::channel();
        let (client, presence) = oneshot::channel();
        let gate = Gate::new(self.store.clone());
        let (reply, guests_peer) = (Reply { respond, client, gate: gate.clone() }, peer.clone());
        let guest = async move {
            let _held = (guests_peer, Raised::new(&METRICS.requests));
            lease.run(request, reply).await;
        };
        // The guest runs in this task, which saves a hand-over. For most requests it ends here too.
        let mut guest = Detachable { guest: Some(Box::pin(guest)), tracker: &self.detached };
        let response = std::future::poll_fn(|context| {
            guest.advance(context);
            Pin::new(&mut response).poll(context)
        });
        let Ok(Ok(response)) = response.await else { return Err(Refusal::HandlerFailed) };
        drop(guest);
        gate.open().await.map_err(|error| Refusal::StoreFailed(error.to_string()))?;
        Ok(response.map(|body| ResponseBody::from_guest(body, presence)))
    }
}

/// A running guest. Dropping this does not cut it off: it goes on in a task of its own.
struct Detachable<'a> {
    guest: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    tracker: &'a TaskTracker,
}

impl Detachable<'_> {
    fn advance(&mut self, context: &mut Context) {
        if self.guest.as_mut().is_some_and(|guest| guest.as_mut().poll(context) == Poll::Ready(())) {
            self.guest = None;
        }
    }
}

impl Drop for Detachable<'_> {
    fn drop(&mut self) {
        if let (Some(guest), Ok(tokio)) = (self.guest.take(), tokio::runtime::Handle::try_current()) {
            self.tracker.spawn_on(guest, &tokio);
        }
    }
}
