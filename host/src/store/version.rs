//! Which versions of the schema this host takes.

use anyhow::{Context, Result, ensure};
use tailrace_schema::{FORMAT_VERSION, is_older};

/// Accepts the version that a database records, if it is ours or an older one.
pub fn readable(recorded: Option<i64>) -> Result<i64> {
    let version = recorded.context("it is not a Tailrace database; it has been left untouched")?;
    ensure!(
        version == FORMAT_VERSION || is_older(version),
        "it has format version {version}, and this Tailrace knows only versions up to {FORMAT_VERSION}; \
         it has been left untouched, so use a newer Tailrace"
    );
    Ok(version)
}
