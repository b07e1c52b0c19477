//! Makes one call at a time, blocking, and tries again after a failure that may pass.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::http_client::{self, HttpClient};
use crate::limits;
use crate::progress::Tally;

pub struct Client {
    connections: Connections,
    tally: Tally,
    /// Until the server has answered once, silence more likely means a wrong address than a restart.
    has_answered: Cell<bool>,
    /// How long one call is retried.
    pub patience: Duration,
}

pub struct Connections {
    http: HttpClient,
    tokio: Runtime,
}

/// An answer that is not a success, in either protocol.
#[derive(Debug, thiserror::Error)]
pub struct Refused {
    pub status: StatusCode,
    pub body: Value,
}

/// The waits between the tries of one call.
pub struct Backoff {
    began: Instant,
    next: Duration,
}

impl Client {
    pub fn new(tally: &Tally) -> Result<Self> {
        let connections = Connections::new(http_client::new()?)?;
        Ok(Self {
            connections,
            tally: tally.clone(),
            has_answered: false.into(),
            patience: limits::COMMAND_RETRY,
        })
    }

    /// The request must be safe to repeat. It is built anew for each try, since a signature has a date.
    pub fn call<T: DeserializeOwned>(&self, request: impl Fn() -> Result<Request<Bytes>>) -> Result<T> {
        let (mut backoff, mut is_first) = (Backoff::start(), true);
        loop {
            let error = match self.connections.send(request()?, limits::COMMAND_CALL) {
                Ok(body) => {
                    self.has_answered.set(true);
                    return serde_json::from_slice(&body)
                        .context("the answer is not the API's; check the endpoint");
                }
                Err(error) => error,
            };
            self.has_answered.set(self.has_answered.get() || error.is::<Refused>());
            let may_pass = error.downcast_ref().map_or(self.has_answered.get(), Refused::may_pass);
            if may_pass && std::mem::take(&mut is_first) {
                self.tally.note(&format!("warning: {error:#}; trying again"));
            }
            if !may_pass || !backoff.wait(self.patience) {
                return Err(error);
            }
        }
    }
}

impl Connections {
    pub fn new(http: HttpClient) -> Result<Self> {
        // A worker notices that a connection has been closed while this thread is busy with a file.
        Ok(Self { http, tokio: Builder::new_multi_thread().worker_threads(1).enable_all().build()? })
    }

    /// One try. It gives the body of a success, and `Refused` for any other answer.
    pub fn send(&self, request: Request<Bytes>, timeout: Duration) -> Result<Bytes> {
        let authority = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let exchange = async {
            let (head, body) = self.http.request(request.map(Full::new)).await?.into_parts();
            let body = Limited::new(body, limits::COMMAND_ANSWER_BYTES).collect().await;
            anyhow::Ok((head.status, body.map_err(|error| anyhow!(error))?.to_bytes()))
        };
        let outcome = self.tokio.block_on(async { tokio::time::timeout(timeout, exchange).await });
        let (status, body) = outcome
            .unwrap_or_else(|_| Err(anyhow!("{} s have passed", timeout.as_secs())))
            .map_err(|error| anyhow!("no answer from {authority}: {}", error.root_cause()))?;
        if !status.is_success() {
            return Err(Refused { status, body: serde_json::from_slice(&body).unwrap_or_default() }.into());
        }
        Ok(body)
    }
}

impl Refused {
    /// S2's `code`, or the name of an AWS error's class. It is empty in an answer that a proxy made.
    pub fn code(&self) -> &str {
        let code = self.body["code"].as_str().or(self.body["__type"].as_str()).unwrap_or_default();
        code.rsplit('#').next().unwrap_or(code)
    }

    fn may_pass(&self) -> bool {
        const CODES: [&str; 6] = [
            "transaction_conflict",
            "LimitExceededException",
            "ProvisionedThroughputExceededException",
            "RequestLimitExceeded",
            "ThrottlingException",
            "TransactionConflictException",
        ];
        matches!(self.status.as_u16(), 408 | 429 | 499 | 500 | 502..=504) || CODES.contains(&self.code())
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.body["message"].as_str().or(self.body["Message"].as_str()), self.code()) {
            (None, "") => write!(out, "the server answered {}", self.status),
            (None, code) => write!(out, "{code}"),
            (Some(message), code) => write!(out, "{code}: {}", message.replace(char::is_control, " ")),
        }
    }
}

pub fn has_code(error: &anyhow::Error, codes: &[&str]) -> bool {
    error.downcast_ref().is_some_and(|refused: &Refused| codes.contains(&refused.code()))
}

/// Turns a refusal with one of these codes into `None`.
pub fn unless<T>(outcome: Result<T>, codes: &[&str]) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if has_code(&error, codes) { Ok(None) } else { Err(error) })
}

impl Backoff {
    pub fn start() -> Self {
        Self { began: Instant::now(), next: limits::COMMAND_BACKOFF / 32 }
    }

    /// Returns false, at once, if the tries have gone on for `patience`.
    pub fn wait(&mut self, patience: Duration) -> bool {
        let goes_on = self.began.elapsed() < patience;
        if goes_on {
            thread::sleep(self.next);
            self.next = limits::COMMAND_BACKOFF.min(self.next * 2);
        }
        goes_on
    }
}
