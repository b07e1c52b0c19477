//! Answers requests with the handler. A request has an instance only while one of its steps is being taken.

mod guest;
mod input;
mod jobs;
mod lot;
pub(crate) mod memory;
mod output;
mod parked;
mod peer;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Body;
pub use output::ResponseBody;
pub use peer::Peer;
use tailrace_front::hints::{self, Hint};
use tailrace_front::{Protocol, Refusal, base_path, header_lines};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wasmtime::component::Component;
use wasmtime::{Config, Engine};
pub use wasmtime_wasi::HostWallClock;

use self::guest::steps::{self, Ending, Head, Opening, Step, Until};
use self::guest::{Guest, Shared};
use self::input::{Input, RequestBody};
use self::lot::Lot;
use self::memory::{Memory, short_of_memory};
use self::output::Outputs;
use self::parked::Parked;
use crate::archive::Archive;
use crate::limits;
use crate::metrics::{Limit, METRICS, Raised};
use crate::store::Store;

pub struct Options {
    pub store: Arc<dyn Store>,
    pub archive: Option<Arc<Archive>>,
    /// What `wasi:config` shows the handler, until `Runtime::change_settings`.
    pub settings: Vec<(String, String)>,
    /// Stands in for the system's wall clock.
    pub clock: Option<Arc<dyn HostWallClock + Sync>>,
    pub max_instances: usize,
    pub max_compute: Duration,
    pub max_parked: usize,
    /// The server's limit, some of which parked requests leave to others.
    pub max_connections: usize,
    pub max_memory_bytes: usize,
}

impl Options {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            archive: None,
            settings: Vec::new(),
            clock: None,
            max_instances: limits::INSTANCES,
            max_compute: limits::COMPUTE,
            max_parked: limits::PARKED,
            max_connections: limits::CONNECTIONS,
            max_memory_bytes: limits::TOTAL_MEMORY_BYTES,
        }
    }
}

pub struct Runtime {
    guest: Arc<Guest>,
    lot: Arc<Lot>,
    base_path: String,
}

/// An engine that loads what `tailrace-precompile` produces.
pub fn engine() -> Result<Engine> {
    Ok(Engine::new(Config::new().epoch_interruption(true))?)
}

/// A component that is ready to run. Any number of runtimes can share one.
pub struct Handler(Component);

impl Handler {
    /// `precompiled` is a component that a build script of this workspace compiled, such as `HANDLER`.
    pub fn load(precompiled: &'static [u8]) -> Result<Self> {
        #[allow(unsafe_code, reason = "the machine code is our own build's, and part of this binary")]
        let component = unsafe { Component::deserialize(&engine()?, precompiled)? };
        Ok(Self(component))
    }
}

/// Marks a response whose request was parked before it had a head.
#[derive(Clone)]
pub struct Waited;

impl Runtime {
    pub fn new(precompiled: &'static [u8], options: Options) -> Result<Arc<Self>> {
        Self::of(&Handler::load(precompiled)?, options)
    }

    pub fn of(Handler(component): &Handler, mut options: Options) -> Result<Arc<Self>> {
        let settings = std::mem::take(&mut options.settings).into();
        let (lot, memory) =
            (Lot::new(options.max_parked, options.max_connections), Memory::new(options.max_memory_bytes));
        options.store.limit_buffer(memory.write_buffer_bytes);
        let (draining, instance_bytes, overdraft) = Default::default();
        let shared = Arc::new(Shared { options, settings, draining, memory, instance_bytes, overdraft });
        let base_path = shared.setting("base_path").unwrap_or_default();
        let base_path = base_path::parse(&base_path).unwrap_or_default().to_owned();
        Ok(Arc::new(Self { guest: Guest::new(component, shared)?, lot, base_path }))
    }

    /// A request's path, less the setting `base_path`.
    pub fn route<'a>(&self, path: &'a str) -> &'a str {
        base_path::route(&self.base_path, path)
    }

    pub fn setting(&self, name: &str) -> Option<String> {
        self.guest.shared.setting(name)
    }

    /// Calls into the guest that begin after this see the new settings. Parked requests go on.
    pub fn change_settings(&self, settings: Vec<(String, String)>) {
        self.guest.change_settings(settings);
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.guest.shared.options.store
    }

    /// Starts to deliver to functions, until the runtime drains.
    pub fn start_jobs(&self) -> Result<()> {
        jobs::Jobs::start(self.guest.clone())
    }

    /// Once this is cancelled, sessions wind up and waiting request bodies end.
    pub fn draining(&self) -> &CancellationToken {
        &self.guest.shared.draining
    }

    /// The memory of all the instances that exist.
    pub fn memory_bytes(&self) -> usize {
        self.guest.shared.instance_bytes.load(Relaxed)
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.guest.shared.memory
    }

    /// Waits for the sessions that are still open, and for the calls whose clients have left.
    pub async fn finished(&self) {
        self.guest.tasks.close();
        self.guest.tasks.wait().await;
    }

    pub async fn call<B>(&self, request: Request<B>, peer: Arc<Peer>) -> Response<ResponseBody>
    where
        B: Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let protocol = Protocol::of(request.method(), self.route(request.uri().path()));
        self.answer(request, peer).await.unwrap_or_else(|refusal| refusal.response(protocol).map(Into::into))
    }

    async fn answer<B: RequestBody>(
        &self,
        request: Request<B>,
        peer: Arc<Peer>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let under_way = Raised::new(&METRICS.requests);
        let (parts, body) = request.into_parts();
        let mut input = Input::new(body, parts.version);
        let step = self.begin(parts, &mut input, &peer).await?;
        let Some(wait) = &step.wait else {
            return respond(
                step.head,
                ResponseBody::whole(Outputs::default().of(step.output, self.memory(), &peer)),
            );
        };
        let Some(place) = self.lot.admit(peer, matches!(wait.until, Until::Input(_))) else {
            METRICS.count_refusals(Limit::Parked, 1);
            return Err(Refusal::TooManyParked);
        };
        // Boxed, so that a request that does not wait has no room set aside for it.
        Box::pin(self.park(
            Parked {
                guest: self.guest.clone(),
                input,
                place,
                outputs: Outputs::default(),
                _under_way: under_way,
            },
            step,
        ))
        .await
    }

    /// Takes a request's first step, with as much of its body as that needs.
    async fn begin<B: RequestBody>(
        &self,
        parts: Parts,
        input: &mut Input<B>,
        peer: &Peer,
    ) -> Result<Step, Refusal> {
        let hint = hints::of_route(&parts, self.route(parts.uri.path()));
        // A client may leave its side of a read open, and that must not delay the answer.
        let needs_body = hint != Hint::AppendSession && parts.method != Method::GET;
        let mut request = lower(parts, peer)?;
        if needs_body {
            input.take_if_small().await;
        }
        if hint == Hint::Append && input.ending == Ending::End {
            // The input stays, in case this turns out to be a session.
            (request.body, request.ending) = (input.data.clone(), Ending::End);
            return self.guest.begin_in_group(request).await;
        }
        Box::pin(self.begin_alone(request, input, hint, peer)).await
    }

    async fn begin_alone<B: RequestBody>(
        &self,
        mut request: steps::Request,
        input: &mut Input<B>,
        hint: Hint,
        peer: &Peer,
    ) -> Result<Step, Refusal> {
        loop {
            if hint == Hint::Read {
                timeout(limits::ADMISSION, self.memory().outputs.room())
                    .await
                    .map_err(|_| short_of_memory())?;
            }
            request.ending = input.ending;
            if input.ending == Ending::End {
                request.body = std::mem::take(&mut input.data);
            }
            let opening;
            (opening, request) = self.guest.begin(request).await?;
            match opening {
                Opening::Step(step) => {
                    // A session takes its input from the start, however much had arrived when it opened.
                    if step.wait.is_some() && input.data.is_empty() {
                        input.data = request.body;
                    }
                    return Ok(step);
                }
                Opening::NeedsBody(need) if input.ending == Ending::More => {
                    input.take_whole(&need, &self.guest.shared, peer).await?
                }
                Opening::NeedsBody(_) => return Err(Refusal::HandlerFailed),
            }
        }
    }

    /// Takes steps until the response has its head. If there are more, they go on in a task of their own.
    async fn park<B: RequestBody>(
        &self,
        mut parked: Parked<B>,
        mut step: Step,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let has_waited = step.head.is_none();
        while step.head.is_none() {
            step = parked.next_step(step.wait.ok_or(Refusal::HandlerFailed)?).await?;
        }
        let output = parked.output(step.output);
        let body = match step.wait {
            None => ResponseBody::whole(output),
            Some(wait) => {
                let (body, sender) = ResponseBody::streamed(output);
                self.guest.tasks.spawn(parked.stream(wait, sender));
                body
            }
        };
        let mut response = respond(step.head, body)?;
        if has_waited {
            response.extensions_mut().insert(Waited);
        }
        Ok(response)
    }
}

/// The request's head as the guest takes it. This lets go of the connection's read buffer, which the head is in.
fn lower(parts: Parts, peer: &Peer) -> Result<steps::Request, Refusal> {
    let host = || parts.headers.get(http::header::HOST)?.to_str().ok();
    let authority =
        parts.uri.authority().map(|authority| authority.as_str()).or_else(host).ok_or(Refusal::NoHost)?;
    let mut headers = header_lines::join(&parts.headers);
    header_lines::push(&mut headers, "spin-client-addr", &peer.address);
    Ok(steps::Request {
        method: parts.method.as_str().into(),
        authority: authority.into(),
        target: parts.uri.path_and_query().map_or("", |target| target.as_str()).into(),
        headers,
        body: Vec::new(),
        ending: Ending::More,
    })
}

fn respond(head: Option<Head>, body: ResponseBody) -> Result<Response<ResponseBody>, Refusal> {
    let parse =
        |Head { status, headers }| StatusCode::from_u16(status).ok().zip(header_lines::parse(headers.into()));
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = head.and_then(parse).ok_or(Refusal::HandlerFailed)?;
    Ok(response)
}
