//! The process that runs a database server: `harness/keeper.py`. It cleans up once its input closes, even if this
//! one is killed.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};

pub struct Keeper {
    process: Child,
    answers: Mutex<BufReader<ChildStdout>>,
}

impl Keeper {
    /// Runs a Python module, and returns the server's port and folder too. If the server is not installed: `None`
    /// and a loud line on standard error, or with `CI=true` a panic.
    pub fn start(module_and_arguments: &[&str]) -> Option<(Self, u16, PathBuf)> {
        let mut process = Command::new("python3")
            .arg("-m")
            .args(module_and_arguments)
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3 starts database servers for the tests");
        let keeper = Self { answers: Mutex::new(BufReader::new(process.stdout.take().unwrap())), process };
        let (port, folder) = serde_json::from_value::<Option<_>>(keeper.exchange(None)).unwrap()?;
        Some((keeper, port, folder))
    }

    /// Calls a method of the server, and panics if that fails.
    pub fn call(&self, call: &[&str]) -> String {
        let (succeeded, output): (bool, String) = serde_json::from_value(self.exchange(Some(call))).unwrap();
        assert!(succeeded, "{call:?} failed: {output}");
        output
    }

    fn exchange(&self, call: Option<&[&str]>) -> Value {
        let (mut answers, mut line) = (self.answers.lock().unwrap(), String::new());
        if let Some(call) = call {
            writeln!(self.process.stdin.as_ref().unwrap(), "{}", json!(call)).unwrap();
        }
        answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the database server could not be run: standard error says why")
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.process.wait();
    }
}
