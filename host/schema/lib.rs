//! What the stores of both hosts agree on: the schemas, how older ones are upgraded, and which errors to wait out.

mod url;

pub use url::Url;

/// The version that both schemas record in the view `tailrace_format`.
///
/// It also rises when the handler starts to write what older ones cannot read, since it is what keeps them out.
pub const FORMAT_VERSION: i64 = 2;

/// Sets an empty database up.
pub const SQLITE: &str = include_str!("sqlite.sql");
/// Sets an empty database up, upgrades an older one, and leaves any other alone.
pub const POSTGRES: &str = include_str!("postgres.sql");

/// The script that leads on from each older version. None may take time that grows with the data.
const SQLITE_UPGRADES: [&str; FORMAT_VERSION as usize - 1] =
    ["DROP VIEW tailrace_format; CREATE VIEW tailrace_format AS SELECT 2 AS version"];

/// Whether a database of this version is ours, and must be upgraded before anything is written to it.
pub fn is_older(version: i64) -> bool {
    (1..FORMAT_VERSION).contains(&version)
}

/// The scripts that upgrade a SQLite database, if it is older. Run them in the transaction that read `version`.
pub fn sqlite_upgrades(version: i64) -> &'static [&'static str] {
    if is_older(version) { &SQLITE_UPGRADES[version as usize - 1..] } else { &[] }
}

/// The SQLSTATE of a write on a server that takes none, and of any call on a standby.
pub const READ_ONLY: &str = "25006";

/// SQLSTATEs, or their classes: connection trouble, a deadlock, a lack of resources, a lock timeout,
/// a restart, and a standby.
const RETRYABLE: [&str; 6] = ["08", "40", "53", "55P03", "57", READ_ONLY];

/// Whether waiting may cure the error that PostgreSQL reports with this SQLSTATE.
pub fn is_retryable(sqlstate: &str) -> bool {
    RETRYABLE.iter().any(|start| sqlstate.starts_with(start))
}

/// Whether a write that met an `ERROR` with this SQLSTATE is known to have rolled back. A pooler may report
/// the loss of its own connection so, and 40003 is `statement_completion_unknown`.
pub fn proves_rollback(sqlstate: &str) -> bool {
    !sqlstate.starts_with("08") && sqlstate != "40003"
}
