//! The tests' PostgreSQL server, for Rust. `__init__.py` runs it, and `__main__.py` takes these calls.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

pub struct Postgres {
    keeper: Mutex<Keeper>,
    port: u16,
    folder: PathBuf,
}

/// The process that runs the server. It cleans up once its input closes, even if this one is killed.
struct Keeper {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Keeper {
    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("PostgreSQL could not be run: standard error says why")
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.process.wait();
    }
}

impl Postgres {
    /// If PostgreSQL is not installed: `None` and a loud line on standard error, or with `CI=true` a panic.
    pub fn start() -> Option<Self> {
        let mut process = Command::new("python3")
            .args(["-m", "harness.postgres"])
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3 starts PostgreSQL for the tests");
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut keeper = Keeper { process, answers };
        let (port, folder) = serde_json::from_value::<Option<_>>(keeper.answer()).unwrap()?;
        Some(Self { keeper: Mutex::new(keeper), port, folder })
    }

    /// Creates an empty database and returns its URL.
    pub fn new_database(&self) -> String {
        self.call(&["new_database"])
    }

    /// Runs SQL with `psql`, and returns its rows as lines.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        self.call(&["sql", url, sql])
    }

    /// Runs a script as the server's user, in `folder`.
    pub fn shell(&self, script: &str) {
        self.call(&["shell", script]);
    }

    /// Ends it with no checkpoint, so that `restart` has to recover.
    pub fn crash(&self) {
        self.call(&["crash"]);
    }

    pub fn restart(&self) {
        self.call(&["start"]);
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The folder that holds `data`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Panics if the call fails.
    fn call(&self, call: &[&str]) -> String {
        let answer = {
            let mut keeper = self.keeper.lock().unwrap();
            writeln!(keeper.process.stdin.as_ref().unwrap(), "{}", json!(call)).unwrap();
            keeper.answer()
        };
        let (succeeded, output): (bool, String) = serde_json::from_value(answer).unwrap();
        assert!(succeeded, "{call:?} failed: {output}");
        output
    }
}
