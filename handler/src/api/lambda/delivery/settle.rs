//! What a function's answer means, and how it moves the lane that its batch came from.

use serde_json::Value;

use super::job::{Outcome, Reply};
use super::ticket::Ticket;
use crate::api::lambda::stored::mapping::Rules;
use crate::api::lambda::stored::progress::Progress;

enum Verdict {
    Done,
    /// The function ran, and the records from this index of the batch on have failed.
    Failed(usize, String),
    /// The function did not run, as far as anyone knows. That spends no retry.
    NotRun(String),
}

pub fn settle(progress: &mut Progress, rules: &Rules, outcome: &Outcome, now_ms: u64) {
    let (Some(ticket), Some(lanes)) = (Ticket::decode(&outcome.ticket), &mut progress.lanes) else { return };
    let Some(index) = lanes.iter().position(|lane| *lane == ticket.lane) else { return };
    let mut lane = lanes.remove(index);
    let problem = match judge(&outcome.reply, rules, &ticket) {
        Verdict::Done => {
            lane.pass(ticket.end);
            None
        }
        Verdict::NotRun(problem) => {
            lane.back_off(now_ms, false);
            Some(problem)
        }
        Verdict::Failed(from, problem) => {
            let failed = &ticket.seq_nums[from..];
            if lane.bounds.last() != Some(&ticket.end) {
                lane.bounds.push(ticket.end);
            }
            if from > 0 {
                lane.pass(failed[0]);
            }
            // Bisecting spends no retry. A function that names the failed record has done it already.
            match (rules.bisects && failed.len() > 1, from) {
                (true, 0) => lane.bounds.push(failed[failed.len() / 2]),
                (true, _) => {}
                (false, _) => lane.back_off(now_ms, true),
            }
            Some(problem)
        }
    };
    lanes.push(lane);
    progress.invocations += 1;
    progress.errors += u64::from(problem.is_some());
    if problem.is_some() || lanes.iter().all(|lane| lane.retry.is_none() && lane.bounds.is_empty()) {
        progress.problem = problem;
    }
}

fn judge(reply: &Reply, rules: &Rules, ticket: &Ticket) -> Verdict {
    let failed = |why: &str| Verdict::Failed(0, format!("Function call failed: {why:.200}"));
    let (status, headers, body) = match reply {
        Reply::Answered { status, headers, body } => (*status, headers, body.trim_ascii()),
        Reply::Overran => return failed("it took too long, or its answer is too large"),
        Reply::Cut => return failed("the connection broke before it had answered"),
        Reply::Lost(why) => {
            return Verdict::NotRun(format!("The Lambda endpoint did not answer: {why:.200}"));
        }
    };
    let json = if body.is_empty() { Some(Value::Null) } else { serde_json::from_slice(body).ok() };
    let member = |name| json.as_ref().and_then(|json| json.get(name)?.as_str());
    // AWS's runtime emulator sends no header. Its errors can only be told by their bodies.
    let error =
        member("errorType").zip(member("errorMessage")).map(|(kind, message)| format!("{kind}: {message}"));
    match (status, error) {
        (200..300 | 500 | 502, Some(error)) => failed(&error),
        _ if headers.contains_key("x-amz-function-error") => {
            failed(member("errorMessage").unwrap_or("Unhandled"))
        }
        (200..300, None) if body.starts_with(b"Task timed out after") => failed("it timed out"),
        (200..300, None) if !rules.reports_items => Verdict::Done,
        (200..300, None) => match json.as_ref().and_then(|json| first_failure(json, ticket)) {
            Some(index) if index == ticket.seq_nums.len() => Verdict::Done,
            Some(index) => Verdict::Failed(index, "Function call failed: it reported a failed record".into()),
            None => failed("its answer is not a list of batchItemFailures from this batch"),
        },
        (500, _) => failed("the endpoint answered with status 500"),
        (413, _) => failed("the event is too large for the endpoint"),
        _ => Verdict::NotRun(format!("The Lambda endpoint answered with status {status}")),
    }
}

/// The index of the first record that the answer names, or the batch's length. `None` if the answer is faulty.
fn first_failure(answer: &Value, Ticket { log, seq_nums, .. }: &Ticket) -> Option<usize> {
    let failures = match &answer["batchItemFailures"] {
        Value::Null => &[][..],
        failures => failures.as_array()?,
    };
    failures.iter().try_fold(seq_nums.len(), |first, failure| {
        let number: u128 = failure["itemIdentifier"].as_str()?.parse().ok()?;
        Some(first.min(seq_nums.binary_search_by_key(&number, |seq_num| log.number(*seq_num)).ok()?))
    })
}
