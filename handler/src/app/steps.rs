//! Answers requests in steps, none of which waits for a client or for a record.

use http::HeaderValue;
use serde::{Deserialize, Serialize};

use super::{damage, router, sweep};
use crate::api::http::exchange::{Body, Request};
use crate::api::http::step::{Step, Wake};
use crate::api::http::{cors, naming};
use crate::api::s2::{self, Begun, Waiting};
use crate::base::Env;

/// All that there is of a request while it waits.
#[derive(Serialize, Deserialize)]
pub struct Parked {
    waiting: Waiting,
    wind_up_at_ms: Option<u64>,
    extras: Extras,
}

/// What the response's head gains, until that has gone.
#[derive(Default, Serialize, Deserialize)]
struct Extras {
    /// The origin that may read the response.
    origin: Option<Vec<u8>>,
    named: String,
}

impl Parked {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a state has no sequence of unknown length")
    }

    /// `None` for anything that `encode` did not make.
    pub fn decode(state: &[u8]) -> Option<Self> {
        postcard::from_bytes(state).ok()
    }
}

/// The first step of a request.
pub fn begin(env: &Env, request: &Request, body: &mut dyn Body) -> Step<Parked> {
    begin_together(env, [(request, body as &mut dyn Body)]).swap_remove(0)
}

/// The first step of each request, in order. The appends among them share one commit, which comes last.
pub fn begin_together<'r>(
    env: &Env,
    requests: impl IntoIterator<Item = (&'r Request, &'r mut dyn Body)>,
) -> Vec<Step<Parked>> {
    let (mut begun, mut appends) = (Vec::new(), Vec::new());
    for (request, body) in requests {
        let origin = cors::admitted_origin(env.settings, request).map(|origin| origin.as_bytes().to_vec());
        let routed = router::route(env, request, body);
        let extras = Extras { origin, named: env.named.take() };
        match routed {
            Begun::Step(step) => begun.push((Some(step), extras)),
            Begun::Append(append) => {
                appends.push(append);
                begun.push((None, extras));
            }
        }
    }
    let mut answers = s2::commit_together(env, &appends).into_iter().map(Step::from);
    begun
        .into_iter()
        .filter_map(|(step, extras)| Some(park(env, step.or_else(|| answers.next())?, extras)))
        .collect()
}

/// The next step of a request whose wait is over. One `env` may serve several requests in turn.
pub fn resume(env: &Env, Parked { waiting, wind_up_at_ms, extras }: Parked, wake: Wake) -> Step<Parked> {
    env.wind_up_at_ms.set(wind_up_at_ms);
    let step = waiting.resume(env, wake);
    // One append session may be all that a server sees for days, and must free space as it fills it.
    if matches!(step.next, Some((_, Waiting::Append(_)))) {
        sweep::in_passing(env);
    }
    park(env, step, extras)
}

fn park(env: &Env, mut step: Step<Waiting>, mut extras: Extras) -> Step<Parked> {
    damage::report(env);
    if let Some(head) = &mut step.head {
        let Extras { origin, named } = std::mem::take(&mut extras);
        if let Some(Ok(origin)) = origin.map(HeaderValue::try_from) {
            cors::share(origin, &mut head.headers);
        }
        naming::attach(named, &mut head.headers);
    }
    step.map(|waiting| Parked { waiting, wind_up_at_ms: env.wind_up_at_ms.get(), extras })
}
