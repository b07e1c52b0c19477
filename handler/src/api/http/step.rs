//! A wait as a value. A request is answered in steps, and between two of them it is only a small state.

use http::{HeaderMap, StatusCode};

use super::exchange::{Arrival, Content, Response};
use crate::base::store::Value;

pub struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

/// What to send now, and how to go on.
pub struct Step<S> {
    /// Exactly one step of a request has this, and none before it has output.
    pub head: Option<Head>,
    pub output: Vec<u8>,
    /// Without this, the response is complete.
    pub next: Option<(Wait, S)>,
}

pub struct Wait {
    pub until: Until,
    /// The next step is due after this long in any case.
    pub timeout_ms: u64,
}

pub enum Until {
    /// Only that the output is on its way.
    Sent,
    /// The durable value of `key` differs from `seen`, or the host is draining.
    Changed { key: Vec<u8>, seen: Vec<u8> },
    /// With `taken_bytes` dropped from its front, the input has `min_bytes`, or the request body has ended.
    Input { taken_bytes: usize, min_bytes: usize },
}

/// What came of a wait.
#[derive(Default)]
pub struct Wake<'a> {
    /// The value that ended `Until::Changed`. Without it, the step reads the key itself.
    pub value: Option<Value>,
    /// All of the request body that has arrived and has not been taken.
    pub input: &'a [u8],
    /// How the request body ended, once it has.
    pub ending: Option<Arrival>,
}

impl<S> Step<S> {
    pub fn last(output: Vec<u8>) -> Self {
        Self { head: None, output, next: None }
    }

    pub fn then(output: Vec<u8>, wait: Wait, state: S) -> Self {
        Self { head: None, output, next: Some((wait, state)) }
    }

    /// Starts the response, with the status and the headers of `response`.
    pub fn headed(self, Response { status, headers, .. }: Response) -> Self {
        Self { head: Some(Head { status, headers }), ..self }
    }

    pub fn map<T>(self, wrap: impl FnOnce(S) -> T) -> Step<T> {
        Step {
            head: self.head,
            output: self.output,
            next: self.next.map(|(wait, state)| (wait, wrap(state))),
        }
    }
}

impl<S> From<Response<'_>> for Step<S> {
    fn from(Response { status, headers, content }: Response) -> Self {
        let mut output = Vec::new();
        match content {
            Content::Whole(whole) => output = whole,
            Content::Streamed(session) => session(&mut &[][..], &mut output),
        }
        Self { head: Some(Head { status, headers }), output, next: None }
    }
}
