//! A seeded simulation of the handler: concurrent clients, a store that fails, a clock that steps back.
//!
//! Every answer is checked against `model`. `SIMULATION_SEEDS=0..5000` picks other seeds than the first
//! few, and `SIMULATION_SEEDS=17` replays one.

mod client;
mod consumer;
mod lineage;
mod model;
mod stepped;
mod store;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use client::Client;
use world::{State, World};

const QUICK_SEEDS: Range<u64> = 0..24;
const CLIENTS: usize = 5;
const STEPS_PER_CLIENT: usize = 60;
/// How much of a failing run's history is printed.
const SHOWN_CALLS: usize = 40;

/// What a few seeds must bring about between them, or the simulation has stopped testing it.
const EVENTS: [&str; 17] = [
    "append acknowledged",
    "append acknowledged in a parked session",
    "append answered in a group",
    "clock stepped back",
    "commit failed and was applied",
    "commit failed and was lost",
    "conflict",
    "iterator expired",
    "iterator trimmed",
    "read of a commit that was not durable",
    "record consumed",
    "record delivered to a parked follower",
    "record read",
    "refused for its fencing token",
    "refused for its sequence number",
    "seek into the middle",
    "segment written",
];

/// Every client's requests come alone and block, or else some share a call and some are parked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Host {
    Blocking,
    Parking,
}

fn simulate(seed: u64, host: Host) -> State {
    let world = World::new(seed);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let shards = Client::new(&world, 0).set_up();
        world.run(CLIENTS, |seat| {
            let mut client = Client::new(&world, seat);
            for _ in 0..STEPS_PER_CLIENT {
                client.step(&shards);
                if host == Host::Parking && client.rng.bool() {
                    client.take_a_step();
                }
            }
        });
        Client::new(&world, 0).audit(&shards);
    }));
    let state = world.into_state();
    let last_calls = &state.history[state.history.len().saturating_sub(SHOWN_CALLS)..];
    assert!(
        outcome.is_ok(),
        "{}\n\nseed {seed} failed after those calls. To replay it:\n\
         SIMULATION_SEEDS={seed} cargo test -p tailrace-handler --test simulation",
        last_calls.join("\n"),
    );
    state
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIMULATION_SEEDS") else { return QUICK_SEEDS };
    let number =
        |text: &str| text.parse::<u64>().expect("SIMULATION_SEEDS is a seed, or a range such as 0..5000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn the_handler_agrees_with_the_model() {
    let (seeds, mut events) = (seeds(), BTreeMap::<&str, u64>::new());
    assert!(!seeds.is_empty());
    for (seed, host) in seeds.clone().flat_map(|seed| [(seed, Host::Blocking), (seed, Host::Parking)]) {
        for (event, count) in simulate(seed, host).events {
            *events.entry(event).or_default() += count;
        }
    }
    println!("seeds {seeds:?}: {events:#?}");
    if seeds.count() >= QUICK_SEEDS.count() {
        assert_eq!(events.into_keys().collect::<Vec<_>>(), EVENTS);
    }
}

#[test]
fn a_stalled_request_or_a_clock_that_steps_back_leaks_no_chunk_and_skips_no_record() {
    // These seeds bring about races that the quick ones miss.
    for seed in [30, 65, 441] {
        simulate(seed, Host::Blocking);
    }
}

#[test]
fn a_seed_replays_call_for_call() {
    let history = simulate(1, Host::Parking).history;
    assert_eq!(simulate(1, Host::Parking).history, history);
    assert_ne!(simulate(2, Host::Parking).history, history);
}
