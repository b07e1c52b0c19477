//! What a turn and its worker tell each other. `wit/steps/jobs.wit` has the same types.

use crate::base::Env;
use crate::base::keyspace::Key;
use crate::base::store::{StoreError, Value};

pub struct Roster {
    pub jobs: Vec<String>,
    pub watch: Watch,
}

/// A key, and its value as the store had it.
pub struct Watch {
    pub key: Vec<u8>,
    pub seen: Value,
}

impl Watch {
    pub(super) fn of(env: &Env, key: Key) -> Result<Self, StoreError> {
        Ok(Self { seen: env.store.get(&key)?, key: key.into() })
    }
}

#[derive(Default)]
pub struct Worker {
    /// No other worker has the same.
    pub id: u64,
    /// The invocations that have ended since its last turn.
    pub outcomes: Vec<Outcome>,
    /// The tickets of those that have not.
    pub pending: Vec<Vec<u8>>,
    /// It starts no more, and lets go of the mapping once none is pending.
    pub is_leaving: bool,
}

pub struct Turn {
    pub invocations: Vec<Invocation>,
    /// The next turn is due once an invocation ends, one of these changes, or the time is up.
    pub watches: Vec<Watch>,
    pub timeout_ms: u64,
}

impl Turn {
    pub(super) fn wake_within(&mut self, timeout_ms: u64) {
        self.timeout_ms = self.timeout_ms.min(timeout_ms);
    }
}

/// A POST of JSON.
pub struct Invocation {
    pub ticket: Vec<u8>,
    pub url: String,
    pub body: Vec<u8>,
}

pub struct Outcome {
    pub ticket: Vec<u8>,
    pub reply: Reply,
}

pub enum Reply {
    Answered {
        status: u16,
        headers: http::HeaderMap,
        body: Vec<u8>,
    },
    /// It took longer than `INVOCATION_MS`, or answered with more than `INVOCATION_BYTES`.
    Overran,
    /// The connection broke once the event was on its way, as when the function crashes.
    Cut,
    /// It could not be sent, for this reason.
    Lost(String),
}
