//! The export `tailrace:steps`, by which our host takes requests through their steps.

use tailrace_front::header_lines;

use self::bindings::exports::tailrace::steps::steps as wit;
use super::{env, settings};
use crate::api::http::exchange::{Arrival, Body, BodyError, Request};
use crate::api::http::step::{Step, Until, Wait, Wake};
use crate::app::steps::{self, Parked};
use crate::base::limits;

pub(super) mod bindings {
    wit_bindgen::generate!({ path: "../wit/steps", world: "stepped" });
}

pub(super) struct Export;

bindings::export!(Export with_types_in bindings);

impl wit::Guest for Export {
    fn begin(request: wit::Request) -> wit::Opening {
        let (env, request, mut body) = match open(request) {
            Ok((request, body)) => (env(), request, body),
            Err(refusal) => return wit::Opening::Step(refusal),
        };
        let step = steps::begin(&env, &request, &mut body);
        let Some((max_bytes, timeout_ms)) = body.unmet else { return wit::Opening::Step(step.into()) };
        // The request will be counted when it comes again.
        env.usage.take();
        let is_authenticated = !request.protocol().is_signed() || env.settings.root_token.is_none();
        wit::Opening::NeedsBody(wit::BodyNeed { max_bytes: max_bytes as u32, timeout_ms, is_authenticated })
    }

    fn begin_together(requests: Vec<wit::Request>) -> Vec<wit::Step> {
        let mut opened: Vec<_> = requests.into_iter().map(open).collect();
        let valid = opened.iter_mut().flatten().map(|(request, body)| (&*request, body as &mut dyn Body));
        let steps = if settings().is_ok() { steps::begin_together(&env(), valid) } else { Vec::new() };
        let mut steps = steps.into_iter().map(wit::Step::from);
        opened.into_iter().filter_map(|opened| opened.err().or_else(|| steps.next())).collect()
    }

    fn resume(wakes: Vec<wit::Wake>) -> Vec<wit::Step> {
        let (env, mut steps, mut output_bytes) = (env(), Vec::with_capacity(wakes.len()), 0);
        for wit::Wake { state, value, input, ending } in wakes {
            let parked = Parked::decode(&state).expect("the host hands back the state that it was given");
            let ending = (ending != wit::Ending::More).then(|| arrival(ending));
            let step = steps::resume(&env, parked, Wake { value, input: &input, ending });
            output_bytes += step.output.len();
            steps.push(step.into());
            if output_bytes >= limits::RESUME_OUTPUT_BYTES {
                break;
            }
        }
        steps
    }
}

fn open(request: wit::Request) -> Result<(Request, HeldBody), wit::Step> {
    let wit::Request { method, authority, target, headers, body, ending } = request;
    let head = method.parse().ok().zip(header_lines::parse(headers.into()));
    let request = head.map(|(method, headers)| Request::new(method, authority, &target, headers));
    let request = super::accept(request).map_err(Step::<Parked>::from)?;
    Ok((request, HeldBody { data: body, ending, unmet: None }))
}

/// As much of a request body as the host has.
struct HeldBody {
    data: Vec<u8>,
    ending: wit::Ending,
    /// The bounds within which the whole body was asked for, if the host has yet to fetch it.
    unmet: Option<(usize, u64)>,
}

impl Body for HeldBody {
    fn read(&mut self, buffer: &mut Vec<u8>, _timeout_ms: u64) -> Arrival {
        if self.data.is_empty() {
            return arrival(self.ending);
        }
        if buffer.is_empty() {
            std::mem::swap(buffer, &mut self.data);
        }
        buffer.append(&mut self.data);
        Arrival::Data
    }

    fn announce(&mut self, max_bytes: usize, timeout_ms: u64) -> Result<(), BodyError> {
        self.unmet = (self.ending == wit::Ending::More).then_some((max_bytes, timeout_ms));
        if self.ending == wit::Ending::TooLarge { Err(BodyError::TooLarge { max_bytes }) } else { Ok(()) }
    }
}

fn arrival(ending: wit::Ending) -> Arrival {
    match ending {
        wit::Ending::More | wit::Ending::Late => Arrival::Nothing,
        wit::Ending::End => Arrival::End,
        wit::Ending::Broken | wit::Ending::TooLarge => Arrival::Broken,
    }
}

impl From<Step<Parked>> for wit::Step {
    fn from(Step { head, output, next }: Step<Parked>) -> Self {
        let head = head.map(|head| wit::Head {
            status: head.status.as_u16(),
            headers: header_lines::join(&head.headers),
        });
        let wait = next.map(|(Wait { until, timeout_ms }, parked)| {
            let until = match until {
                Until::Sent => wit::Until::Sent,
                Until::Changed { key, seen } => wit::Until::Changed(wit::Change { key, seen }),
                Until::Input { taken_bytes, min_bytes } => wit::Until::Input(wit::Input {
                    taken_bytes: taken_bytes as u32,
                    min_bytes: min_bytes as u32,
                }),
            };
            wit::Wait { until, timeout_ms, state: parked.encode() }
        });
        Self { head, output, wait }
    }
}
