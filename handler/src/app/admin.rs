//! The routes that belong to neither protocol: health, Prometheus metrics and `/_tailrace/*`.

use std::fmt::Write;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::verify::{self, Cursor};
use super::{damage, sweep};
use crate::api::http::bearer;
use crate::api::http::exchange::{Body, Request, Response, read_body};
use crate::api::s2::control::apply;
use crate::base::format::Format;
use crate::base::store::StoreError;
use crate::base::{Env, limits, usage};

/// The test clock stays below the year 9000, so that every time can be written as a date.
const LATEST_TEST_TIME_MS: u64 = 221_845_392_000_000;

pub fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    let path = request.path.as_str();
    if (path == "/metrics" || path.starts_with("/_tailrace/")) && !bearer::is_root(env.settings, request) {
        let message = "this route needs the root token, as `Authorization: Bearer <token>`";
        return Response::problem(StatusCode::UNAUTHORIZED, "authn", message);
    }
    let outcome = match (&request.method, path) {
        (&Method::GET | &Method::HEAD, "/health" | "/ping") => health(env),
        (&Method::GET, "/metrics") => metrics(env),
        (&Method::POST, "/_tailrace/sweep") => sweep::run(env).map(|more| ok(&json!({ "more": more }))),
        (&Method::POST, "/_tailrace/verify") => verify(env, body),
        (&Method::POST, "/_tailrace/clock") => advance_clock(env, body),
        (&Method::POST, "/_tailrace/apply") => Ok(apply::apply(env, body)),
        (method, _) => Ok(Response::problem(
            StatusCode::NOT_FOUND,
            "not_found",
            &format!("no route for {method} {path}"),
        )),
    };
    outcome.unwrap_or_else(|error| {
        Response::problem(StatusCode::SERVICE_UNAVAILABLE, "unavailable", &error.to_string())
    })
}

fn health(env: &Env) -> Result<Response<'static>, StoreError> {
    // This is a scan, which no host answers from its cache. It also fails on data that is too new.
    Format::load(env.store)?;
    Ok(Response::whole(StatusCode::OK, "text/plain", "OK"))
}

/// The server's totals named `requests/<api>/<operation>`, as one Prometheus counter, and the data's health.
fn metrics(env: &Env) -> Result<Response<'static>, StoreError> {
    let mut text = String::from(
        "# HELP tailrace_operations_total API calls, over the life of the database.\n\
         # TYPE tailrace_operations_total counter\n",
    );
    let totals = usage::totals(env, usage::SERVER)?;
    for (name, count) in &totals {
        if let Some((api, operation)) = name.strip_prefix("requests/").and_then(|name| name.split_once('/')) {
            let _ =
                writeln!(text, r#"tailrace_operations_total{{api="{api}",operation="{operation}"}} {count}"#);
        }
    }
    let total =
        |wanted| totals.iter().find(|(name, _)| name == wanted).map_or(0.0, |(_, count)| *count as f64);
    let backlog = sweep::backlog(env)?;
    for (name, help, value) in [
        ("damage_total", "Times that a request or the sweep met damaged data.", total(damage::COUNTER)),
        ("sweep_failures_total", "Times that a task of the sweep failed.", total(sweep::FAILURES)),
        ("sweep_due_tasks", "Tasks of the sweep that are due.", backlog.tasks as f64),
        (
            "sweep_lag_seconds",
            "How long the oldest task of the sweep has been due.",
            backlog.lag_ms as f64 / 1e3,
        ),
        (
            "upgrading",
            "1 while the data is being upgraded to a new format.",
            f64::from(!backlog.format.is_current()),
        ),
    ] {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(
            text,
            "# HELP tailrace_{name} {help}\n# TYPE tailrace_{name} {kind}\ntailrace_{name} {value}"
        );
    }
    Ok(Response::whole(StatusCode::OK, "text/plain; version=0.0.4", text))
}

fn verify(env: &Env, body: &mut dyn Body) -> Result<Response<'static>, StoreError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Input {
        after: Option<String>,
    }

    let cursor = read_json::<Input>(env, body).and_then(|Input { after }| match after {
        Some(after) => Cursor::decode(&after).ok_or("`after` is not the `next` of an earlier answer".into()),
        None => Ok(Cursor::start()),
    });
    Ok(match cursor {
        Ok(cursor) => ok(&json!(verify::page(env, cursor)?)),
        Err(error) => Response::problem(StatusCode::BAD_REQUEST, "bad_json", &error),
    })
}

fn read_json<T: DeserializeOwned>(env: &Env, body: &mut dyn Body) -> Result<T, String> {
    let body = read_body(env, body, limits::S2_BODY_BYTES).map_err(|error| error.to_string())?;
    serde_json::from_slice(&body).map_err(|error| error.to_string())
}

fn advance_clock(env: &Env, body: &mut dyn Body) -> Result<Response<'static>, StoreError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Advance {
        advance_ms: u64,
    }

    if !env.settings.test_clock {
        let message = "the clock can only be moved with `--test-clock` (the setting `test_clock`)";
        return Ok(Response::problem(StatusCode::NOT_FOUND, "not_found", message));
    }
    Ok(match read_json(env, body) {
        Err(error) => Response::problem(StatusCode::BAD_REQUEST, "bad_json", &error),
        Ok(Advance { advance_ms }) if env.now_ms().saturating_add(advance_ms) > LATEST_TEST_TIME_MS => {
            Response::problem(StatusCode::UNPROCESSABLE_ENTITY, "invalid", "that would pass the year 9000")
        }
        Ok(Advance { advance_ms }) => {
            env.advance_clock(advance_ms)?;
            ok(&json!({ "now_ms": env.now_ms() }))
        }
    })
}

fn ok(body: &serde_json::Value) -> Response<'static> {
    Response::whole(StatusCode::OK, "application/json", body.to_string())
}
