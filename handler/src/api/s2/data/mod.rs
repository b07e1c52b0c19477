//! The operations on records. They are the only ones that wait, or that share a commit.

pub mod append;
pub mod read;

use serde::{Deserialize, Serialize};

use self::append::{Append, AppendSession, Opened};
use self::read::WaitingRead;
use super::call::Call;
use super::wire::error::Result;
use crate::api::http::exchange::{Body, Response};
use crate::api::http::step::{Step, Wake};
use crate::base::Env;

/// How far a request gets by itself.
pub enum Begun {
    Step(Step<Waiting>),
    /// See `append::commit_together`.
    Append(Append),
}

/// A request between two steps.
#[derive(Serialize, Deserialize)]
pub enum Waiting {
    Read(WaitingRead),
    Append(AppendSession),
}

impl From<Response<'_>> for Begun {
    fn from(response: Response) -> Self {
        Self::Step(response.into())
    }
}

pub fn begin_append(call: Call, body: &mut dyn Body) -> Result<Begun> {
    Ok(match append::open(call, body)? {
        Opened::Unary(append) => Begun::Append(append),
        Opened::Session(step) => Begun::Step(step.map(Waiting::Append)),
    })
}

pub fn begin_read(call: Call, _: &mut dyn Body) -> Result<Begun> {
    Ok(Begun::Step(read::read(call)?.map(Waiting::Read)))
}

impl Waiting {
    pub fn resume(self, env: &Env, wake: Wake) -> Step<Self> {
        match self {
            Self::Read(read) => read.resume(env, wake).map(Self::Read),
            Self::Append(session) => session.resume(env, &wake).map(Self::Append),
        }
    }
}
