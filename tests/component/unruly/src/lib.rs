//! A handler that misbehaves in the way that the request's query names, and otherwise answers `fine`.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, reason = "the generated bindings need it")]

use std::hint::black_box;

use exports::tailrace::steps::jobs;
use exports::tailrace::steps::steps::{Guest, Head, Opening, Request, Step, Until, Wait, Wake};

wit_bindgen::generate!({ path: "../../../wit/steps", world: "stepped" });

struct Unruly;

export!(Unruly);

impl Guest for Unruly {
    fn begin(request: Request) -> Opening {
        Opening::Step(answer(&request, 1))
    }

    fn begin_together(requests: Vec<Request>) -> Vec<Step> {
        requests.iter().map(|request| answer(request, requests.len())).collect()
    }

    fn resume(wakes: Vec<Wake>) -> Vec<Step> {
        if wakes.iter().any(|wake| wake.state == b"trap-late") {
            std::process::abort();
        }
        wakes.iter().map(|_| Step { head: None, output: b" still".into(), wait: None }).collect()
    }
}

impl jobs::Guest for Unruly {
    fn list_jobs() -> Result<jobs::Roster, String> {
        Err("it has no jobs".into())
    }

    fn take_turn(_job: String, _worker: jobs::Worker) -> Result<Option<jobs::Turn>, String> {
        Ok(None)
    }
}

fn answer(request: &Request, in_call: usize) -> Step {
    let how = request.target.split_once('?').map_or("", |(_, query)| query);
    let mut step =
        Step { head: Some(Head { status: 200, headers: Vec::new() }), output: b"fine".into(), wait: None };
    match how {
        "trap" => std::process::abort(),
        "spin" => while black_box(true) {},
        "hoard" => loop {
            black_box(Vec::<u8>::with_capacity(1 << 24)).leak();
        },
        "recurse" => _ = recurse(0),
        "silent" => step.head = None,
        "count" => step.output = in_call.to_string().into(),
        "late" | "trap-late" => {
            step.wait = Some(Wait { until: Until::Sent, timeout_ms: 0, state: how.into() })
        }
        _ => {}
    }
    step
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
