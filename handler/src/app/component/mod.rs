//! The only place with WebAssembly bindings: it turns WASI and the store import into the handler's traits.

#![allow(unsafe_code, reason = "the generated bindings need it")]

mod archive;
mod courier;
mod jobs;
mod outgoing;
mod steps;
mod store;
mod transport;

use std::sync::OnceLock;

use tailrace_front::{Protocol, Refusal};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::http::types::{IncomingRequest, ResponseOutparam};

use self::courier::WasiCourier;
use super::blocking::round::Round;
use super::blocking::visit::Visit;
use super::{blocking, router};
use crate::api::http::exchange::{Request, Response};
use crate::base::{Clock, Env, Settings};

mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "handler",
        generate_all,
        ownership: Borrowing { duplicate_if_necessary: true },
    });
}

struct Component;

wasip2::http::proxy::export!(Component);

impl wasip2::exports::http::incoming_handler::Guest for Component {
    fn handle(incoming: IncomingRequest, outparam: ResponseOutparam) {
        let (request, mut body) = transport::receive(incoming);
        match accept(request) {
            Ok(request) => {
                let visit = Visit::new(env());
                let env = visit.env();
                let mut response = blocking::handle(&env, &request, &mut body);
                let round = Round::of_sweep(&env, &request, &mut response, WasiCourier::default());
                transport::respond(outparam, response, &mut body);
                drop(body);
                round.into_iter().for_each(Round::finish);
                drop(env);
                visit.finish();
            }
            Err(refusal) => transport::respond(outparam, refusal, &mut body),
        }
    }
}

/// Passes a request that is valid HTTP, provided that the settings are valid too.
fn accept(request: Option<Request>) -> Result<Request, Response<'static>> {
    let base_path = settings().as_ref().map_or("", |settings| &settings.base_path);
    let request = request.map(|request| request.below(base_path));
    let protocol = request.as_ref().map_or(Protocol::Own, Request::protocol);
    let request = match settings() {
        Ok(_) => request.ok_or(Refusal::BadHead),
        Err(error) => Err(Refusal::BadSettings(error.clone())),
    };
    request.map_err(|refusal| router::refuse(refusal, protocol))
}

fn env() -> Env<'static> {
    Env::new(&store::Imported, &WasiClock, settings().as_ref().expect("`accept` has passed the settings"))
}

fn settings() -> &'static Result<Settings, String> {
    static SETTINGS: OnceLock<Result<Settings, String>> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let pairs = bindings::wasi::config::store::get_all()
            .map_err(|error| format!("the settings cannot be read: {error:?}"))?;
        Settings::parse(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .map_err(|error| error.to_string())
    })
}

const NANOS_PER_MS: u64 = 1_000_000;

struct WasiClock;

impl Clock for WasiClock {
    fn wall_ms(&self) -> u64 {
        let now = wall_clock::now();
        now.seconds.saturating_mul(1000).saturating_add(u64::from(now.nanoseconds) / NANOS_PER_MS)
    }

    fn monotonic_ms(&self) -> u64 {
        monotonic_clock::now() / NANOS_PER_MS
    }

    fn sleep(&self, duration_ms: u64) {
        timer(duration_ms).block();
    }
}

fn timer(duration_ms: u64) -> wasip2::io::poll::Pollable {
    monotonic_clock::subscribe_duration(duration_ms.saturating_mul(NANOS_PER_MS))
}
