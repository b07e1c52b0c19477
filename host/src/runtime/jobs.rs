//! Gives each of the handler's jobs a worker, which makes its calls and waits for it without an instance.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Request;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use ring::rand::{SystemRandom, generate};
use tailrace_front::{Refusal, header_lines};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::guest::Guest;
use super::guest::steps::ListJobs;
use super::guest::steps::jobs::{Answer, Call, Outcome, Reply, Watch, Worker};
use crate::http_client::{self, HttpClient};
use crate::limits;

#[derive(Clone)]
pub struct Jobs {
    guest: Arc<Guest>,
    client: HttpClient,
    worker_id: u64,
}

impl Jobs {
    pub fn start(guest: Arc<Guest>) -> Result<()> {
        let random = generate(&SystemRandom::new()).map_err(|_| anyhow::anyhow!("there is no randomness"))?;
        let jobs =
            Self { guest, client: http_client::new()?, worker_id: u64::from_be_bytes(random.expose()) };
        jobs.guest.tasks.spawn(jobs.clone().supervise());
        Ok(())
    }

    async fn supervise(self) {
        let (mut workers, mut failure) = (HashMap::<String, JoinHandle<()>>::new(), Failure::default());
        while !self.guest.shared.draining.is_cancelled() {
            let Some(roster) = failure.note("listing the mappings", self.guest.call(ListJobs).await) else {
                self.wait(&[], limits::JOB_RETRY).await;
                continue;
            };
            workers.retain(|_, worker| !worker.is_finished());
            for job in roster.jobs {
                workers.entry(job.clone()).or_insert_with(|| self.guest.tasks.spawn(self.clone().work(job)));
            }
            self.wait(&[roster.watch], Duration::MAX).await;
        }
    }

    async fn work(self, job: String) {
        let draining = &self.guest.shared.draining;
        let mut worker =
            Worker { id: self.worker_id, outcomes: Vec::new(), pending: Vec::new(), is_leaving: false };
        let (mut calls, mut failure) = (JoinSet::new(), Failure::default());
        while !draining.is_cancelled() {
            let (watches, patience) = match failure.note(&job, self.guest.call((job.as_str(), &worker)).await)
            {
                None => (Vec::new(), limits::JOB_RETRY),
                Some(None) => return,
                Some(Some(turn)) => {
                    worker.outcomes.clear();
                    for call in turn.calls {
                        worker.pending.push(call.ticket.clone());
                        calls.spawn(make(self.client.clone(), call));
                    }
                    (turn.watches, Duration::from_millis(turn.timeout_ms))
                }
            };
            tokio::select! {
                Some(Ok(outcome)) = calls.join_next() => take_in(&mut worker, outcome),
                () = self.wait(&watches, patience) => {}
            }
            while let Some(Ok(outcome)) = calls.try_join_next() {
                take_in(&mut worker, outcome);
            }
        }
        // A call that does not end in time is made again by whoever has the job next.
        _ = timeout(limits::DRAIN_JOB, async {
            while let Some(Ok(outcome)) = calls.join_next().await {
                take_in(&mut worker, outcome);
            }
        })
        .await;
        let worker = Worker { pending: Vec::new(), is_leaving: true, ..worker };
        failure.note(&job, self.guest.call((job.as_str(), &worker)).await);
    }

    /// Waits until a watch is met, the time is up, or the server drains.
    async fn wait(&self, watches: &[Watch], patience: Duration) {
        let shared = &self.guest.shared;
        let watch = |Watch { key, seen }: &Watch| {
            let (key, seen) = (key.clone(), seen.clone());
            async move {
                if shared.options.store.watch(&key, seen.as_deref()).await.is_err() {
                    sleep(limits::JOB_RETRY).await;
                }
            }
        };
        let mut watches: FuturesUnordered<_> = watches.iter().map(watch).collect();
        tokio::select! {
            Some(()) = watches.next() => {}
            () = shared.draining.cancelled() => {}
            () = sleep(patience) => {}
        }
    }
}

fn take_in(worker: &mut Worker, outcome: Outcome) {
    worker.pending.retain(|ticket| *ticket != outcome.ticket);
    worker.outcomes.push(outcome);
}

/// Logs only the first of the failures in a row.
#[derive(Default)]
struct Failure(bool);

impl Failure {
    fn note<T>(&mut self, job: &str, outcome: Result<Result<T, String>, Refusal>) -> Option<T> {
        let outcome = outcome.unwrap_or_else(|_| Err("the handler failed".into()));
        if let (Err(error), false) = (&outcome, self.0) {
            tracing::warn!(job, error, "delivering to functions failed, and will keep trying");
        }
        self.0 = outcome.is_err();
        outcome.ok()
    }
}

async fn make(client: HttpClient, Call { ticket, url, body, timeout_ms, max_answer_bytes }: Call) -> Outcome {
    let exchange = async {
        let request = Request::post(url).header(CONTENT_TYPE, "application/json").body(Full::from(body))?;
        let (head, body) = match client.request(request).await {
            Err(error) if !error.is_connect() => return Ok(Reply::Cut),
            outcome => outcome?.into_parts(),
        };
        let body = match Limited::new(body, max_answer_bytes as usize).collect().await {
            Err(error) if error.is::<LengthLimitError>() => return Ok(Reply::Overran),
            Err(_) => return Ok(Reply::Cut),
            Ok(body) => body.to_bytes().into(),
        };
        let headers = header_lines::join(&head.headers);
        anyhow::Ok(Reply::Answered(Answer { status: head.status.as_u16(), headers, body }))
    };
    let reply = timeout(Duration::from_millis(timeout_ms), exchange).await.unwrap_or(Ok(Reply::Overran));
    Outcome { ticket, reply: reply.unwrap_or_else(|error| Reply::Lost(error.root_cause().to_string())) }
}
