//! The tests' PostgreSQL server, for Rust. `__init__.py` runs it, and `__main__.py` takes these calls.

mod keeper;

use std::path::{Path, PathBuf};

pub use keeper::Keeper;

pub struct Postgres {
    keeper: Keeper,
    port: u16,
    folder: PathBuf,
}

impl Postgres {
    /// If PostgreSQL is not installed: `None` and a loud line on standard error, or with `CI=true` a panic.
    pub fn start() -> Option<Self> {
        Keeper::start(&["harness.postgres"]).map(|(keeper, port, folder)| Self { keeper, port, folder })
    }

    /// Creates an empty database and returns its URL.
    pub fn new_database(&self) -> String {
        self.keeper.call(&["new_database"])
    }

    /// Runs SQL with `psql`, and returns its rows as lines.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        self.keeper.call(&["sql", url, sql])
    }

    /// Runs a script as the server's user, in `folder`.
    pub fn shell(&self, script: &str) {
        self.keeper.call(&["shell", script]);
    }

    /// Ends it with no checkpoint, so that `restart` has to recover.
    pub fn crash(&self) {
        self.keeper.call(&["crash"]);
    }

    pub fn restart(&self) {
        self.keeper.call(&["start"]);
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The folder that holds `data`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
