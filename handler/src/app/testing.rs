//! The handler run natively, on the in-memory store and a set clock, for tests and fuzzing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use http::HeaderValue;

use crate::api::http::exchange::{Content, Request};
use crate::base::store::{MemoryStore, StoreError, Tx};
use crate::base::{Clock, Env, Settings};

/// A wall clock that stands still until it is moved. Waits take real time.
pub struct SetClock {
    wall_ms: AtomicU64,
    started: Instant,
}

impl SetClock {
    /// Where it starts: 2026-10-23T14:00:00Z.
    pub const START_MS: u64 = 1_792_764_000_000;

    pub fn set(&self, wall_ms: u64) {
        self.wall_ms.store(wall_ms, Ordering::SeqCst);
    }

    pub fn advance(&self, duration_ms: u64) {
        self.wall_ms.fetch_add(duration_ms, Ordering::SeqCst);
    }
}

impl Default for SetClock {
    fn default() -> Self {
        Self { wall_ms: Self::START_MS.into(), started: Instant::now() }
    }
}

impl Clock for SetClock {
    fn wall_ms(&self) -> u64 {
        self.wall_ms.load(Ordering::SeqCst)
    }

    fn monotonic_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn sleep(&self, duration_ms: u64) {
        std::thread::sleep(std::time::Duration::from_millis(duration_ms));
    }
}

/// A whole server in memory. It sweeps only when asked to.
pub struct Native {
    pub store: MemoryStore,
    pub clock: SetClock,
    pub settings: Settings,
}

impl Default for Native {
    fn default() -> Self {
        let settings = Settings { sweep_on_request: false, ..Settings::default() };
        Self { store: MemoryStore::default(), clock: SetClock::default(), settings }
    }
}

impl Native {
    pub fn env(&self) -> Env<'_> {
        Env::new(&self.store, &self.clock, &self.settings)
    }

    /// Runs a transaction that cannot fail.
    pub fn commit<T>(&self, mut work: impl FnMut(&mut Tx) -> T) -> T {
        self.env().transact(|tx| Ok::<_, StoreError>(work(tx))).expect("the in-memory store does not fail")
    }

    pub fn call<B: AsRef<[u8]>>(&self, request: http::Request<B>) -> http::Response<Vec<u8>> {
        call(&self.env(), request)
    }
}

/// Makes a request as a client on this machine would, and runs any session to its end.
pub fn call<B: AsRef<[u8]>>(env: &Env, request: http::Request<B>) -> http::Response<Vec<u8>> {
    let (mut parts, body) = request.into_parts();
    parts.headers.append("spin-client-addr", HeaderValue::from_static("127.0.0.1:1"));
    let authority = parts.uri.authority().map_or("localhost", |authority| authority.as_str()).to_owned();
    let path = parts.uri.path_and_query().map_or("/", |path| path.as_str());
    let (request, mut body) = (Request::new(parts.method, authority, path, parts.headers), body.as_ref());

    let response = super::blocking::handle(env, &request, &mut body);
    let mut answer = http::Response::new(Vec::new());
    (*answer.status_mut(), *answer.headers_mut()) = (response.status, response.headers);
    match response.content {
        Content::Whole(content) => *answer.body_mut() = content,
        Content::Streamed(session) => session(&mut body, answer.body_mut()),
    }
    answer
}
