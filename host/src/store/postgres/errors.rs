//! What the errors of PostgreSQL and its client mean: whether anything was written, and whether to wait.

use std::error::Error as _;

use futures_util::TryFutureExt;
use tailrace_schema::{is_retryable, proves_rollback};
use tokio::time::timeout;
use tokio_postgres::error::Severity;

use crate::limits;
use crate::store::{Error, Result};

pub type Answer<T> = std::result::Result<T, tokio_postgres::Error>;

pub const SILENT: &str = "PostgreSQL did not answer in time";

/// Runs a call that changes no entry. Waiting may help, unless the server has objected to something lasting.
pub async fn run_read<T>(call: impl Future<Output = Answer<T>>) -> Result<T> {
    let call = call.map_err(nothing_written);
    timeout(limits::POSTGRES_CALL, call).await.unwrap_or_else(|_| Err(Error::Busy(SILENT.into())))
}

/// Runs a call that writes. Only an `ERROR` can prove a rollback: a connection may end after the commit.
pub async fn run_write<T>(call: impl Future<Output = Answer<T>>) -> Result<T> {
    let call = call.map_err(|error| match error.as_db_error() {
        Some(db) if db.parsed_severity() != Some(Severity::Error) => unknown(&describe(error)),
        Some(db) if !proves_rollback(db.code().code()) => unknown(&describe(error)),
        Some(_) => nothing_written(error),
        None => unknown(&describe(error)),
    });
    timeout(limits::POSTGRES_CALL, call).await.unwrap_or_else(|_| Err(unknown(SILENT)))
}

pub fn unknown(reason: &str) -> Error {
    Error::Failed(format!("the write may or may not have been applied: {reason}"))
}

/// The error of an attempt to connect.
pub fn not_connected(error: tokio_postgres::Error) -> Error {
    match (tls_error(&error), error.source().map(ToString::to_string).as_deref()) {
        (Some(rustls::Error::General(reason)), _) => Error::Failed(reason.clone()),
        (Some(_), _) | (_, Some("server does not support TLS")) => Error::Failed(describe(error)),
        (_, Some("password missing")) => {
            Error::Failed("PostgreSQL wants a password; put it in the URL or in PGPASSWORD".into())
        }
        _ => nothing_written(error),
    }
}

pub fn tls_error(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()
}

fn nothing_written(error: tokio_postgres::Error) -> Error {
    match error.code() {
        Some(code) if !is_retryable(code.code()) => Error::Failed(describe(error)),
        _ => Error::Busy(describe(error)),
    }
}

fn describe(error: tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(db) => format!("PostgreSQL says: {}", db.message()),
        None => format!("PostgreSQL: {:#}", anyhow::Error::new(error)),
    }
}
