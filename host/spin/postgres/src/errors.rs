//! What Spin's errors mean. It passes on only text: of a statement the debug form, and of a connection the message.

use spin_sdk::pg3::PgError;
use tailrace_schema::{READ_ONLY, is_retryable, proves_rollback};
use tailrace_spin_provider::Error;

use crate::address::PRIVATE_AUTHORITY;

/// What Spin, its client, PostgreSQL and PgBouncer say when connecting again would not help.
const LASTING: [&str; 12] = [
    "is not permitted",
    "Unix sockets are not supported",
    "invalid connection string",
    "invalid configuration",
    "server does not support TLS",
    "authentication failed",
    "authentication error",
    "pg_hba.conf",
    "does not exist",
    "permission denied for database",
    "no such database",
    "no such user",
];

/// The SQLSTATEs of a prepared statement that is missing, or is there already.
const SHARED_SESSION: [&str; 2] = ["26000", "42P05"];

/// Spin may repeat the URL in an error, password and all, and clients see our errors.
pub fn not_connected(error: PgError, url: &str) -> Error {
    let text = text(error).replace(url, "`database_url`");
    let text =
        format!("cannot connect to PostgreSQL: {}", text.split_whitespace().collect::<Vec<_>>().join(" "));
    if text.contains("TLS handshake") && text.contains("certificate") {
        Error::Failed(format!("{text}. {PRIVATE_AUTHORITY}"))
    } else if LASTING.iter().any(|sign| text.contains(sign)) {
        Error::Failed(text)
    } else {
        classify(text, true)
    }
}

/// Waiting may help, unless the server has objected to something lasting.
pub fn nothing_written(error: PgError) -> Error {
    classify(text(error), true)
}

/// Only an `ERROR` can prove a rollback: a connection may end after the commit.
pub fn maybe_written(error: PgError) -> Error {
    let text = text(error);
    let is_undone = matches!(server_error(&text), Some(("Error", sqlstate)) if proves_rollback(sqlstate));
    classify(text, is_undone)
}

pub fn is_read_only(error: &PgError) -> bool {
    matches!(error, PgError::QueryFailed(text) if server_error(text).is_some_and(|(_, code)| code == READ_ONLY))
}

fn classify(text: String, is_undone: bool) -> Error {
    match server_error(&text) {
        Some((_, sqlstate)) if SHARED_SESSION.contains(&sqlstate) => {
            Error::Failed(format!("a pooler is sharing sessions; set its `pool_mode` to `session`: {text}"))
        }
        Some((_, sqlstate)) if !is_retryable(sqlstate) => Error::Failed(text),
        _ if is_undone => Error::Busy(text),
        _ => Error::Failed(text),
    }
}

/// The severity and the SQLSTATE.
fn server_error(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.split_once("parsed_severity: Some(")?;
    let (severity, rest) = rest.split_once("), code: SqlState(")?;
    let (code, _) = rest.split_once(')')?;
    Some((severity, code.strip_prefix('E').unwrap_or(code)))
}

fn text(error: PgError) -> String {
    use PgError::{BadParameter, ConnectionFailed, Other, QueryFailed, ValueConversionFailed};
    let (ConnectionFailed(text)
    | BadParameter(text)
    | QueryFailed(text)
    | ValueConversionFailed(text)
    | Other(text)) = error;
    text
}
