//! The two settings that may be secret, and so may come from a file: the root token and the database.
//!
//! No error repeats a value. Nor does it repeat a path, which may be a value that was given to the wrong flag.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tailrace::limits;
use tailrace::store::location;

const DEFAULT_DB: &str = "tailrace.db";

#[derive(Args)]
pub struct Database {
    /// A SQLite file, or a postgres://, mongodb:// or cassandra:// URL [default: tailrace.db]. `serve` creates the
    /// file if need be, and with :memory: keeps nothing.
    #[arg(long, env = "TAILRACE_DB", hide_env_values = true)]
    db: Option<String>,
    /// A text file that holds the value of `--db`, such as a URL with a password.
    #[arg(long, env = "TAILRACE_DB_FILE", hide_env_values = true, value_name = "FILE")]
    db_file: Option<PathBuf>,
}

#[derive(Args, Clone)]
pub struct RootToken {
    /// Require credentials: this S2 bearer token, or SigV4 with the access key id `tailrace` and this
    /// secret. Prefer the variable or the file, since other users can see a command line.
    #[arg(long, env = "TAILRACE_ROOT_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    root_token: Option<String>,
    /// A text file that holds the root token. SIGHUP reads it again.
    #[arg(long, env = "TAILRACE_ROOT_TOKEN_FILE", hide_env_values = true, value_name = "FILE")]
    root_token_file: Option<PathBuf>,
}

enum Source<'a> {
    Value(&'a str),
    File(&'a Path),
}

impl Database {
    pub fn location(&self) -> Result<String> {
        match source("TAILRACE_DB", self.db.as_deref(), self.db_file.as_deref())? {
            None => Ok(DEFAULT_DB.into()),
            Some(Source::Value(db)) => {
                location::check(db).context("cannot use --db (TAILRACE_DB)")?;
                Ok(db.into())
            }
            Some(Source::File(path)) => {
                read_location(path).context("cannot use --db-file (TAILRACE_DB_FILE)")
            }
        }
    }
}

fn read_location(path: &Path) -> Result<String> {
    let db = read_line(path)?;
    location::check(&db)?;
    // A password alone would become the name of a database, and be logged as that.
    let is_path =
        db.starts_with(['/', '.']) || [".db", ".sqlite", ".sqlite3"].iter().any(|end| db.ends_with(end));
    ensure!(
        is_path || location::Kind::of(&db).is_some() || db == location::MEMORY,
        "it must hold a whole URL, or a path that starts with `/` or `./`"
    );
    Ok(db)
}

impl RootToken {
    fn source(&self) -> Result<Option<Source<'_>>> {
        source("TAILRACE_ROOT_TOKEN", self.root_token.as_deref(), self.root_token_file.as_deref())
    }

    /// The file that it comes from, if it does.
    pub fn file(&self) -> Option<&Path> {
        if let Ok(Some(Source::File(path))) = self.source() { Some(path) } else { None }
    }

    /// The handler checks its characters.
    pub fn read(&self) -> Result<Option<String>> {
        match self.source()? {
            None => Ok(None),
            Some(Source::Value("")) => bail!(
                "--root-token (TAILRACE_ROOT_TOKEN) is empty, as when it is given a shell variable that is not set; \
                 set TAILRACE_ROOT_TOKEN to a secret, or unset it to serve without one"
            ),
            Some(Source::Value(token)) => Ok(Some(token.into())),
            Some(Source::File(path)) => {
                read_line(path).map(Some).context("cannot use --root-token-file (TAILRACE_ROOT_TOKEN_FILE)")
            }
        }
    }
}

/// A flag comes before a variable, as with any setting. Two flags, or two variables, are a mistake.
fn source<'a>(variable: &str, value: Option<&'a str>, file: Option<&'a Path>) -> Result<Option<Source<'a>>> {
    let (Some(value), Some(file)) = (value, file) else {
        return Ok(value.map(Source::Value).or(file.map(Source::File)));
    };
    let is_flag = |variable: &str, given: &OsStr| std::env::var_os(variable).is_none_or(|set| set != given);
    match (is_flag(variable, value.as_ref()), is_flag(&format!("{variable}_FILE"), file.as_ref())) {
        (true, false) => Ok(Some(Source::Value(value))),
        (false, true) => Ok(Some(Source::File(file))),
        _ => {
            let flag = variable.replace("TAILRACE", "-").replace('_', "-").to_lowercase();
            bail!("{flag} ({variable}) and {flag}-file ({variable}_FILE) are both set; keep one")
        }
    }
}

/// The one line of a text file, without the space around it.
fn read_line(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(limits::SECRET_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.context("the file that it names cannot be read")?;
    ensure!(
        !bytes.starts_with(b"SQLite format"),
        "it names a database and not a text file; that is for --db"
    );
    ensure!(bytes.len() <= limits::SECRET_FILE_BYTES, "the file is over {} bytes", limits::SECRET_FILE_BYTES);
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let line = text.context("the file is not UTF-8 text; save it as that, and not as UTF-16")?;
    let line = line.trim_start_matches('\u{feff}').trim();
    ensure!(!line.is_empty(), "the file is empty");
    ensure!(!line.contains(['\n', '\r']), "the file has more than one line; it must hold the value alone");
    let is_assignment = line.trim_start_matches("export ").starts_with("TAILRACE_") && line.contains('=');
    let is_quoted = ['"', '\''].iter().any(|quote| line.starts_with(*quote) && line.ends_with(*quote));
    ensure!(
        !is_assignment && !is_quoted,
        "the file must hold the value alone, with no name before it and no quotes"
    );
    Ok(line.into())
}
