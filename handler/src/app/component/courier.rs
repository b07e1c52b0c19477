//! `wasi:http`'s outgoing calls as a `Courier`. No call waits for another, even if its peer reads nothing.

use wasip2::http::types::Method;
use wasip2::io::poll::poll;

use super::outgoing::Call;
use super::{WasiClock, timer};
use crate::api::lambda::delivery::Reply;
use crate::app::blocking::round::Courier;
use crate::base::Clock;

#[derive(Default)]
pub struct WasiCourier {
    calls: Vec<(u64, Call)>,
    ended: Vec<(u64, Reply)>,
}

impl Courier for WasiCourier {
    fn send(&mut self, id: u64, url: &str, body: Vec<u8>) {
        match Call::start(&Method::Post, url, &[("content-type", "application/json")], body) {
            Ok(call) => self.calls.push((id, call)),
            Err(reason) => self.ended.push((id, Reply::Lost(reason))),
        }
    }

    fn receive(&mut self, timeout_ms: u64) -> Vec<(u64, Reply)> {
        let deadline_ms = WasiClock.monotonic_ms() + timeout_ms;
        loop {
            self.calls
                .retain_mut(|(id, call)| call.advance().map(|reply| self.ended.push((*id, reply))).is_none());
            let left_ms = deadline_ms.saturating_sub(WasiClock.monotonic_ms());
            if !self.ended.is_empty() || left_ms == 0 {
                return std::mem::take(&mut self.ended);
            }
            let events: Vec<_> =
                self.calls.iter().flat_map(|(_, call)| call.events()).chain([timer(left_ms)]).collect();
            poll(&Vec::from_iter(&events));
        }
    }
}
