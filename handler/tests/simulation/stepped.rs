//! A client as our host serves it: its appends go in together, and its sessions are parked between steps.

use handler::exchange::{Body, Request};
use handler::steps::{self, Step, Until, Wake};
use handler::store::Store;
use serde_json::{Value, json};

use crate::client::{BASIN, Client, LOGS, TABLE};
use crate::model::{Append, Before, Content, Outcome, Page};
use crate::world::Call;

/// What the host keeps of this client's waiting requests. Their states are only bytes to it.
#[derive(Default)]
pub struct Parked {
    follower: Option<Follower>,
    /// An append session's log and state.
    session: Option<(usize, Vec<u8>)>,
}

struct Follower {
    log: usize,
    next_seq_num: u64,
    until: Until,
    state: Vec<u8>,
}

fn request(method: &str, (basin, stream): (&str, &str), query: &str, header: (&str, &str)) -> Request {
    let headers = [("s2-basin", basin), ("s2-format", "base64"), ("spin-client-addr", "127.0.0.1:1"), header];
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Request::new(
        method.parse().unwrap(),
        "localhost".into(),
        &format!("/v1/streams/{stream}/records{query}"),
        headers,
    )
}

fn status<S>(step: &Step<S>) -> u16 {
    step.head.as_ref().map_or(200, |head| head.status.as_u16())
}

impl Client<'_> {
    pub fn take_a_step(&mut self) {
        match self.rng.u32(..4) {
            0 => self.append_together(),
            1 => self.append_in_session(),
            _ => self.follow(),
        }
    }

    fn append_together(&mut self) {
        let (mut appends, mut calls) = (Vec::new(), Vec::new());
        for _ in 0..self.rng.u32(2..6) {
            let log = self.rng.usize(..TABLE);
            let (append, body) = self.some_append(log);
            let (stream, body, refusal) = match self.rng.u32(..8) {
                0 => (LOGS[log].1, json!({ "records": [] }), Some(422)),
                1 => ("missing", body, Some(404)),
                _ => (LOGS[log].1, body, None),
            };
            appends.extend(refusal.is_none().then_some(append));
            calls.push((
                request("POST", (BASIN, stream), "", ("content-type", "application/json")),
                body.to_string(),
                refusal,
            ));
        }
        let mut bodies: Vec<_> = calls.iter().map(|(_, body, _)| body.as_bytes()).collect();
        let requests =
            calls.iter().zip(&mut bodies).map(|((request, ..), body)| (request, body as &mut dyn Body));
        let (steps, call) = self.call("appends together", appends, |env| {
            self.world.state().call(self.seat).is_group = true;
            steps::begin_together(env, requests)
        });

        assert_eq!(steps.len(), calls.len());
        let mut outcomes = call.outcomes.iter();
        for (step, (_, _, refusal)) in steps.iter().zip(&calls) {
            match (status(step), refusal) {
                (500.., _) => assert!(call.met_fault, "the server failed by itself"),
                (status, Some(refusal)) => assert_eq!(status, *refusal),
                (status, None) => {
                    self.check_append(
                        status,
                        &serde_json::from_slice(&step.output).unwrap(),
                        outcomes.next(),
                    );
                    self.world.state().count("append answered in a group");
                }
            }
        }
    }

    /// Sends one frame in two pieces, or else opens the session.
    fn append_in_session(&mut self) {
        let Some((log, state)) = self.parked.session.take() else {
            let log = self.rng.usize(..TABLE);
            let request = request("POST", (BASIN, LOGS[log].1), "", ("content-type", "s2s/proto"));
            let (step, call) =
                self.call("opens a session", Vec::new(), |env| steps::begin(env, &request, &mut &[][..]));
            assert!(step.next.is_some() || call.met_fault);
            self.parked.session = step.next.map(|(_, parked)| (log, parked.encode()));
            return;
        };
        let label = self.label();
        let frame = [&[0, 0, 21, 0, 0x0a, 18, 0x1a, 16], label.as_bytes()].concat();
        let part = &frame[..self.rng.usize(..frame.len())];
        let (step, _) = self.resume(&state, Vec::new(), Wake { input: part, ..Wake::default() });
        let (wait, parked) = step.next.expect("part of a frame needs no store");
        assert!(step.output.is_empty());
        assert!(matches!(wait.until, Until::Input { taken_bytes: 0, min_bytes } if min_bytes > part.len()));

        let append = Append { log, records: vec![(Content::Data(label), None)], ..Append::default() };
        let (step, call) =
            self.resume(&parked.encode(), vec![append], Wake { input: &frame, ..Wake::default() });
        let Some((wait, parked)) = step.next else {
            return assert!(call.met_fault, "the session ended by itself");
        };
        assert!(matches!(wait.until, Until::Input { taken_bytes, .. } if taken_bytes == frame.len()));
        assert!(!step.output.is_empty() && matches!(call.outcomes[..], [Outcome::Appended { .. }]));
        self.world.state().count("append acknowledged in a parked session");
        self.parked.session = Some((log, parked.encode()));
    }

    fn follow(&mut self) {
        let Some(Follower { log, next_seq_num, until, state }) = self.parked.follower.take() else {
            let log = self.rng.usize(..LOGS.len());
            let before = self.world.state().logs[log].before();
            let (from, (basin, stream, _)) = (self.rng.u64(..=before.tail), LOGS[log]);
            let request =
                request("GET", (basin, stream), &format!("?seq_num={from}"), ("accept", "text/event-stream"));
            let (step, call) =
                self.call("follows", Vec::new(), |env| steps::begin(env, &request, &mut &[][..]));
            return self.check_delivery(log, from, before, step, &call);
        };
        let before = self.world.state().logs[log].before();
        let mut value = None;
        if let Until::Changed { key, seen } = until {
            let now = self.world.durable.get(&key).unwrap();
            if now.as_ref() == Some(&seen) {
                // Nothing wakes it, so nothing may be left for it.
                let rest = next_seq_num..=next_seq_num;
                let page = Page {
                    before,
                    start: rest,
                    records: Vec::new(),
                    is_last: true,
                    skips_commands: false,
                    earliest_ms: 0,
                };
                let state = self.world.state();
                state.logs[log].check(&page, state.peak_wall_ms);
            }
            // The host has the value after a change, but not after a time-out.
            value = self.rng.bool().then_some(now);
        }
        let (step, call) = self.resume(&state, Vec::new(), Wake { value, ..Wake::default() });
        self.check_delivery(log, next_seq_num, before, step, &call);
    }

    /// A step goes on from where the last one ended, and waits for a change only at the tail.
    fn check_delivery(
        &mut self,
        log: usize,
        from: u64,
        before: Before,
        step: Step<steps::Parked>,
        call: &Call,
    ) {
        let text = str::from_utf8(&step.output).unwrap();
        let events =
            text.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
        let events: Vec<_> = events.collect();
        let records: Vec<_> = events
            .iter()
            .flat_map(|batch| self.records_of(log, batch, "record delivered to a parked follower"))
            .collect();
        let is_last = step.next.as_ref().is_some_and(|(wait, _)| matches!(wait.until, Until::Changed { .. }));
        let next_seq_num = records.last().map_or(from, |(seq_num, _)| seq_num + 1);
        let page = Page {
            before,
            start: from..=from,
            records,
            is_last,
            skips_commands: false,
            earliest_ms: call.earliest_ms,
        };
        let state = self.world.state();
        state.logs[log].check(&page, state.peak_wall_ms);
        assert!(step.next.is_some() || call.met_fault, "the follower ended by itself: {text}");
        self.parked.follower = step.next.map(|(wait, parked)| Follower {
            log,
            next_seq_num,
            until: wait.until,
            state: parked.encode(),
        });
    }

    fn resume(&self, state: &[u8], appends: Vec<Append>, wake: Wake) -> (Step<steps::Parked>, Call) {
        self.call("resumes", appends, |env| steps::resume(env, steps::Parked::decode(state).unwrap(), wake))
    }
}
