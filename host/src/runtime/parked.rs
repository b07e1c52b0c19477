//! A request between its steps. It has no instance: only the handler's state, and what that waits for.

use std::sync::Arc;
use std::time::Duration;

use tailrace_front::Refusal;
use tokio::time::{sleep, timeout};

use super::guest::Guest;
use super::guest::steps::{self, Change, Ending, Step, Until, Wait, Wake};
use super::input::{Input, RequestBody};
use super::lot::Place;
use super::output::{Output, Outputs, Sender};
use crate::limits;
use crate::metrics::Raised;

pub struct Parked<B: RequestBody> {
    pub guest: Arc<Guest>,
    pub input: Input<B>,
    pub place: Place,
    pub outputs: Outputs,
    pub _under_way: Raised,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Follows,
    CatchesUp,
    Writes,
}

impl<B: RequestBody> Parked<B> {
    /// Takes the steps of a response whose head has gone, until it ends or its client leaves.
    ///
    /// A step is taken only once there is room for its output, so a client that does not read holds little.
    pub async fn stream(mut self, mut wait: Wait, mut sender: Sender) {
        loop {
            let (mut wake, kind) = tokio::select! {
                biased;
                () = sender.client_left() => return,
                woken = self.wait(wait) => woken,
            };
            if !sender.has_room() {
                let Ok(()) = timeout(limits::SEND_STALL, sender.room()).await else { return };
                // It may be old by now.
                wake.value = None;
            }
            let Ok(Step { output, wait: next, .. }) = self.resume(wake, kind).await else { return };
            let output = self.output(output);
            let Some(next) = next else { return sender.finish(output) };
            (wait, sender) = (next, sender.send(output));
        }
    }

    pub fn output(&mut self, data: Vec<u8>) -> Output {
        self.outputs.of(data, &self.guest.shared.memory, &self.place.peer)
    }

    pub async fn next_step(&mut self, wait: Wait) -> Result<Step, Refusal> {
        let (wake, kind) = self.wait(wait).await;
        self.resume(wake, kind).await
    }

    /// Returns what the next step needs, and what kind of step that is.
    async fn wait(&mut self, Wait { until, timeout_ms, state }: Wait) -> (Wake, Kind) {
        let (shared, patience) = (&self.guest.shared, Duration::from_millis(timeout_ms));
        let mut wake = Wake { state, value: None, input: Vec::new(), ending: Ending::More };
        match until {
            Until::Sent => return (wake, Kind::CatchesUp),
            Until::Changed(Change { key, seen }) => tokio::select! {
                biased;
                // After a failure the step reads the key itself, and so has an error to answer with.
                value = shared.options.store.watch(&key, Some(&seen)) => wake.value = value.ok(),
                () = shared.draining.cancelled() => {}
                () = sleep(patience) => {}
            },
            Until::Input(steps::Input { taken_bytes, min_bytes }) => {
                self.input.forget(taken_bytes as usize);
                // Boxed, so that a follower's task has no room set aside for it.
                _ = Box::pin(timeout(
                    patience,
                    self.input.take_for_session(min_bytes as usize, shared, &self.place.peer),
                ))
                .await;
                return (
                    Wake { input: std::mem::take(&mut self.input.data), ending: self.input.ending, ..wake },
                    Kind::Writes,
                );
            }
        }
        (wake, Kind::Follows)
    }

    async fn resume(&mut self, wake: Wake, kind: Kind) -> Result<Step, Refusal> {
        if kind != Kind::Writes {
            return self.guest.resume_in_group(wake, kind == Kind::CatchesUp).await;
        }
        let (step, wake) = Box::pin(self.guest.resume(wake)).await?;
        self.input.data = wake.input;
        Ok(step)
    }
}
