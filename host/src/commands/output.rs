//! Writes JSON Lines, to standard output or to a new file that gets its name only once it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

pub struct Output {
    writer: BufWriter<Box<dyn Write>>,
    draft: Option<Draft>,
}

/// A file under a temporary name, which goes if it is dropped.
struct Draft {
    file: File,
    partial: PathBuf,
    destination: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("the output is no longer read")]
pub struct ReaderLeft;

impl Output {
    pub fn stdout() -> Self {
        Self { writer: BufWriter::new(Box::new(io::stdout())), draft: None }
    }

    pub fn create(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdout());
        }
        ensure!(!path.try_exists()?, "{} already exists", path.display());
        let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
        let file = File::create_new(&partial).with_context(|| format!("cannot write {}", path.display()))?;
        let draft = Draft { file, partial, destination: path.into() };
        Ok(Self { writer: BufWriter::new(Box::new(draft.file.try_clone()?)), draft: Some(draft) })
    }

    pub fn is_terminal(&self) -> bool {
        self.draft.is_none() && io::stdout().is_terminal()
    }

    /// A line end in JSON can only be white space, so one that a server sent is left out.
    pub fn line(&mut self, json: &str) -> Result<()> {
        let mut parts = json.split(['\n', '\r']).chain(["\n"]);
        parts.try_for_each(|part| self.writer.write_all(part.as_bytes())).map_err(failure)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(failure)
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Some(Draft { file, partial, destination }) = &self.draft else { return Ok(()) };
        let publish = || {
            file.sync_all()?;
            fs::rename(partial, destination)?;
            File::open(std::path::absolute(destination)?.parent().unwrap_or(destination))?.sync_all()
        };
        publish().map_err(failure)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.partial);
    }
}

fn failure(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::BrokenPipe => ReaderLeft.into(),
        _ => anyhow!(error).context("cannot write the output"),
    }
}
