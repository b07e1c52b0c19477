//! A read from one step to the next.

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Place};
use super::encoding::Encoding;
use super::poll;
use super::session::{self, Timers};
use crate::api::http::exchange::Response;
use crate::api::http::step::{Step, Wake};
use crate::api::s2::access::Credential;
use crate::api::s2::wire::error::Error;
use crate::base::Env;

#[derive(Serialize, Deserialize)]
pub struct WaitingRead {
    credential: Credential,
    place: Place,
    timers: Timers,
}

impl WaitingRead {
    pub fn resume(self, env: &Env, wake: Wake) -> Step<Self> {
        let Self { credential, place, timers } = self;
        let encoding = place.encoding;
        match Cursor::reopen(env, place, wake.value).and_then(|cursor| credential.caller(env).map(|_| cursor))
        {
            Ok(cursor) => step(env, credential, cursor, timers, env.now_ms()),
            Err(error) => fail(encoding, Vec::new(), &error),
        }
    }
}

/// A unary read's last step has the head. A session's caller adds that to the first.
pub fn step(
    env: &Env,
    credential: Credential,
    mut cursor: Cursor,
    mut timers: Timers,
    now_ms: u64,
) -> Step<WaitingRead> {
    let (encoding, mut out) = (cursor.place.encoding, Vec::new());
    let advance = if encoding.is_session() { session::advance } else { poll::advance };
    match advance(env, &mut cursor, &mut timers, now_ms, &mut out) {
        Ok(Some(wait)) => Step::then(out, wait, WaitingRead { credential, place: cursor.place, timers }),
        Ok(None) if encoding.is_session() => {
            encoding.put_end(&mut out);
            Step::last(out)
        }
        Ok(None) => Response::whole(StatusCode::OK, encoding.content_type(), out).into(),
        Err(error) => fail(encoding, out, &error),
    }
}

fn fail(encoding: Encoding, mut out: Vec<u8>, error: &Error) -> Step<WaitingRead> {
    if !encoding.is_session() {
        return error.response().into();
    }
    encoding.put_error(&mut out, error);
    Step::last(out)
}
