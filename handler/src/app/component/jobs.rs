//! The export `tailrace:steps/jobs`, by which our host delivers to functions.

use tailrace_front::header_lines;

use super::env;
use super::steps::Export;
use super::steps::bindings::exports::tailrace::steps::jobs as wit;
use crate::api::lambda::delivery::{self, Invocation, Outcome, Reply, Roster, Turn, Watch, Worker};
use crate::app::damage;
use crate::base::store::StoreError;
use crate::base::{Env, limits};

impl wit::Guest for Export {
    fn list_jobs() -> Result<wit::Roster, String> {
        let Roster { jobs, watch } = reporting(delivery::roster)?;
        Ok(wit::Roster { jobs, watch: watch.into() })
    }

    fn take_turn(job: String, worker: wit::Worker) -> Result<Option<wit::Turn>, String> {
        let wit::Worker { id, outcomes, pending, is_leaving } = worker;
        let worker =
            Worker { id, outcomes: outcomes.into_iter().map(Outcome::from).collect(), pending, is_leaving };
        Ok(reporting(|env| delivery::turn(env, &job, &worker))?.map(wit::Turn::from))
    }
}

fn reporting<T>(work: impl FnOnce(&Env) -> Result<T, StoreError>) -> Result<T, String> {
    let env = env();
    let outcome = work(&env);
    damage::report(&env);
    outcome.map_err(|error| error.to_string())
}

impl From<Watch> for wit::Watch {
    fn from(Watch { key, seen }: Watch) -> Self {
        Self { key, seen }
    }
}

impl From<wit::Outcome> for Outcome {
    fn from(wit::Outcome { ticket, reply }: wit::Outcome) -> Self {
        let reply = match reply {
            wit::Reply::Answered(wit::Answer { status, headers, body }) => Reply::Answered {
                status,
                headers: header_lines::parse(headers.into()).unwrap_or_default(),
                body,
            },
            wit::Reply::Overran => Reply::Overran,
            wit::Reply::Cut => Reply::Cut,
            wit::Reply::Lost(reason) => Reply::Lost(reason),
        };
        Self { ticket, reply }
    }
}

impl From<Turn> for wit::Turn {
    fn from(Turn { invocations, watches, timeout_ms }: Turn) -> Self {
        let call = |Invocation { ticket, url, body }| {
            let (timeout_ms, max_answer_bytes) = (limits::INVOCATION_MS, limits::INVOCATION_BYTES as u32);
            wit::Call { ticket, url, body, timeout_ms, max_answer_bytes }
        };
        let watches = watches.into_iter().map(wit::Watch::from).collect();
        Self { calls: invocations.into_iter().map(call).collect(), watches, timeout_ms }
    }
}
