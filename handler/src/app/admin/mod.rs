//! The routes that belong to no protocol: health, Prometheus metrics and `/_tailrace/*`.

mod answer;
mod init;
mod keys;
mod metrics;
mod testing;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use self::answer::{Answer, Problem, ok, read_json};
use super::sweep;
use super::verify::{self, Cursor};
use crate::api::http::exchange::{Body, Request, Response};
use crate::api::http::{bearer, naming};
use crate::base::Env;
use crate::base::format::Format;
use crate::log::archive;

const KEY_PATH: &str = "/_tailrace/keys/";

pub fn handle(env: &Env, request: &Request, body: &mut dyn Body) -> Response<'static> {
    let path = request.path.as_str();
    if bearer::is_root(env.settings, request) {
        naming::token(env, naming::ROOT_ID);
    } else if path == "/metrics" || path.starts_with("/_tailrace/") {
        let message = "this route needs the root token, as `Authorization: Bearer <token>`";
        return Response::problem(StatusCode::UNAUTHORIZED, "authn", message);
    }
    route(env, request, body).unwrap_or_else(Problem::response)
}

fn route(env: &Env, request: &Request, body: &mut dyn Body) -> Answer {
    match (&request.method, request.path.as_str()) {
        (&Method::GET | &Method::HEAD, "/health" | "/ping") => health(env),
        (&Method::GET, "/metrics") => metrics::report(env),
        (&Method::POST, sweep::PATH) => run_sweep(env, &request.query),
        (&Method::GET, "/_tailrace/archive") => check_archive(env),
        (&Method::POST, "/_tailrace/verify") => verify(env, body),
        (&Method::POST, "/_tailrace/apply") => init::apply(env, request, body),
        (&Method::POST, "/_tailrace/keys") => keys::issue(env, body),
        (&Method::GET, "/_tailrace/keys") => keys::list(env, &request.query),
        (&Method::DELETE, path) if path.starts_with(KEY_PATH) => keys::revoke(env, &path[KEY_PATH.len()..]),
        (&Method::POST, "/_tailrace/clock") => testing::advance_clock(env, body),
        (_, path @ ("/_tailrace/shards" | "/_tailrace/faults" | "/_tailrace/reset"))
            if !env.settings.test_mode =>
        {
            Err(Problem::not_found(format!(
                "{path} is only served with `--test-mode` (the setting `test_mode`)"
            )))
        }
        (&Method::POST, "/_tailrace/shards") => testing::close_shards(env, body),
        (&Method::POST, "/_tailrace/faults") => testing::add_fault(env, body),
        (&Method::GET, "/_tailrace/faults") => testing::list_faults(env),
        (&Method::DELETE, "/_tailrace/faults") => testing::clear_faults(env),
        (&Method::POST, "/_tailrace/reset") => init::reset(env),
        (
            &Method::GET,
            path @ (sweep::PATH | "/_tailrace/reset" | "/_tailrace/shards" | "/_tailrace/clock"),
        ) => Err(Problem::not_found(format!("no route for GET {path}; use POST"))),
        (method, path) => Err(Problem::not_found(format!("no route for {method} {path}"))),
    }
}

fn health(env: &Env) -> Answer {
    // This is a scan, which no host answers from its cache. It also fails on data that is too new.
    Format::load(env.store)?;
    if archive::lacks_archive(env)? {
        return Err(Problem(StatusCode::SERVICE_UNAVAILABLE, "unavailable", archive::NO_ARCHIVE.into()));
    }
    Ok(Response::whole(StatusCode::OK, "text/plain", "OK"))
}

fn run_sweep(env: &Env, query: &str) -> Answer {
    let is_more_due = match query {
        "only=database" => sweep::run(env)?,
        "only=archive" => sweep::run_archive(env)?,
        _ => sweep::run(env)? || sweep::run_archive(env)?,
    };
    ok(&json!({ "more": is_more_due }))
}

fn check_archive(env: &Env) -> Answer {
    match archive::fault(env)? {
        Some(fault) => Err(Problem(StatusCode::CONFLICT, "wrong_archive", fault.into())),
        None => ok(&json!({ "enabled": env.archive().is_some() })),
    }
}

fn verify(env: &Env, body: &mut dyn Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Input {
        after: Option<String>,
    }

    let cursor =
        read_json::<Input>(env, body)?.after.map_or(Some(Cursor::start()), |after| Cursor::decode(&after));
    let cursor = cursor.ok_or_else(|| Problem::bad_json("`after` is not the `next` of an earlier answer"))?;
    ok(&json!(verify::page(env, cursor)?))
}
