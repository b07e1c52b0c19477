//! What the stores of both hosts agree on: the schemas, their version, and which errors to wait out.

/// The version that both schemas record in the view `tailrace_format`.
pub const FORMAT_VERSION: i64 = 1;

pub const SQLITE: &str = include_str!("sqlite.sql");
pub const POSTGRES: &str = include_str!("postgres.sql");

/// SQLSTATEs, or their classes: connection trouble, a deadlock, a lack of resources, a lock timeout,
/// a restart, and a standby.
const RETRYABLE: [&str; 6] = ["08", "40", "53", "55P03", "57", "25006"];

/// Whether waiting may cure the error that PostgreSQL reports with this SQLSTATE.
pub fn is_retryable(sqlstate: &str) -> bool {
    RETRYABLE.iter().any(|start| sqlstate.starts_with(start))
}

/// Whether a write that met an `ERROR` with this SQLSTATE is known to have rolled back. A pooler may report
/// the loss of its own connection so, and 40003 is `statement_completion_unknown`.
pub fn proves_rollback(sqlstate: &str) -> bool {
    !sqlstate.starts_with("08") && sqlstate != "40003"
}
