//! Takes a request through its steps by blocking in each wait, as `wasi:http` has it.

pub mod round;
mod seat;
#[cfg(any(test, target_arch = "wasm32"))]
pub mod visit;

use tailrace_front::Refusal;

use self::seat::Seat;
use super::router;
use super::steps::{self, Parked};
use crate::api::http::cors;
use crate::api::http::exchange::{Arrival, Body, ClientGone, Content, Request, Response, Sink};
use crate::api::http::step::{Head, Step, Until, Wait, Wake};
use crate::base::{Env, limits};

/// Answers one request. The caller sends the response, runs its session if it has one, and drops `env`.
pub fn handle<'a>(env: &'a Env<'a>, request: &'a Request, body: &mut dyn Body) -> Response<'a> {
    let mut waiter = Waiter { env, input: Vec::new(), ending: None, counts_due_ms: 0, seat: None };
    let mut step = steps::begin(env, request, body);
    if let (Some((wait, _)), Some(seats)) = (&step.next, env.settings.max_parked) {
        // Nothing of a refused request's first step is sent, or counted.
        let usage = env.usage.take();
        waiter.seat = Seat::take(env, seats, matches!(wait.until, Until::Input { .. }));
        if waiter.seat.is_none() {
            return refuse(env, request);
        }
        env.add_usage(usage);
    }
    let Head { status, headers } = loop {
        if let Some(head) = step.head.take() {
            break head;
        }
        let (wait, parked) = step.next.expect("a request does not end without a head");
        step = waiter.take(wait, parked, body);
    };
    let content = match step.next {
        None => Content::Whole(step.output),
        Some(_) => Content::Streamed(Box::new(move |body, sink| waiter.stream(step, body, sink))),
    };
    Response { status, headers, content }
}

fn refuse(env: &Env, request: &Request) -> Response<'static> {
    let mut refusal = router::refuse(Refusal::TooManyParked, request.protocol());
    if let Some(origin) = cors::admitted_origin(env.settings, request) {
        cors::share(origin.clone(), &mut refusal.headers);
    }
    refusal
}

struct Waiter<'a> {
    env: &'a Env<'a>,
    /// What has arrived of the request body and has not been taken.
    input: Vec<u8>,
    ending: Option<Arrival>,
    /// When usage is next handed to the store, by the monotonic clock.
    counts_due_ms: u64,
    seat: Option<Seat<'a>>,
}

impl Waiter<'_> {
    fn stream(&mut self, mut step: Step<Parked>, body: &mut dyn Body, sink: &mut dyn Sink) {
        while step.output.is_empty() || self.send(&step.output, sink).is_ok() {
            let Some((wait, parked)) = step.next else { return };
            drop(step.output);
            let at_ms = self.env.clock.monotonic_ms();
            if self.counts_due_ms <= at_ms {
                self.env.flush_usage();
                self.counts_due_ms = at_ms + limits::HEARTBEAT_MS;
            }
            step = self.take(wait, parked, body);
        }
    }

    /// A slow client holds the instance too, so the seat is kept meanwhile.
    fn send(&mut self, output: &[u8], sink: &mut dyn Sink) -> Result<(), ClientGone> {
        sink.send_with_pauses(output, &mut || self.keep_seat())
    }

    /// Returns how long the request may block before it must call this again.
    fn keep_seat(&mut self) -> u64 {
        self.seat.as_mut().map_or(u64::MAX, Seat::keep)
    }

    /// Waits, and takes the next step.
    fn take(
        &mut self,
        Wait { until, timeout_ms }: Wait,
        parked: Parked,
        body: &mut dyn Body,
    ) -> Step<Parked> {
        let (mut value, timeout_ms) = (None, timeout_ms.min(self.keep_seat()));
        match until {
            Until::Sent => {}
            // After a failure the step reads the key itself, and so has an error to answer with.
            Until::Changed { key, seen } => {
                value =
                    self.env.store.watch(&key, Some(&seen), timeout_ms.try_into().unwrap_or(u32::MAX)).ok();
            }
            Until::Input { taken_bytes, min_bytes } => {
                self.input.drain(..taken_bytes);
                self.receive(body, if self.input.len() < min_bytes { timeout_ms } else { 0 });
            }
        }
        steps::resume(self.env, parked, Wake { value, input: &self.input, ending: self.ending })
    }

    /// Takes in what has arrived, up to a bound. It waits at most `timeout_ms` for the first of it.
    fn receive(&mut self, body: &mut dyn Body, mut timeout_ms: u64) {
        while self.ending.is_none() && self.input.len() < limits::APPEND_GROUP_BYTES {
            match body.read(&mut self.input, std::mem::take(&mut timeout_ms)) {
                Arrival::Data => {}
                Arrival::Nothing => break,
                ending => self.ending = Some(ending),
            }
        }
    }
}
