//! The flag that names an archive.

use anyhow::{Context, Result};
use clap::Args;
use tailrace::archive::Bucket;

pub const CANNOT_USE_ARCHIVE: &str = "cannot use --archive (TAILRACE_ARCHIVE)";

#[derive(Args)]
pub struct ArchiveAddress {
    /// Where cold records are kept: s3://BUCKET/PREFIX, with the usual AWS_ variables, or file:///FOLDER.
    #[arg(long, env = "TAILRACE_ARCHIVE", hide_env_values = true, value_name = "URL")]
    archive: Option<String>,
}

impl ArchiveAddress {
    pub fn open(&self) -> Result<Option<Bucket>> {
        self.archive.as_deref().map(Bucket::open).transpose().context(CANNOT_USE_ARCHIVE)
    }
}
