//! A PostgreSQL server of the tests' own, on a free loopback port. It syncs as a real one does.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Cleans up once its input closes, so nothing is left behind even if this process is killed.
const JANITOR: &str = r#"read -r _; "$0" stop -s -w -m immediate -D data; cd / && rm -rf "$1""#;

pub struct Postgres {
    programs: PathBuf,
    folder: PathBuf,
    as_nobody: bool,
    port: u16,
    databases: AtomicU32,
    janitor: Option<Child>,
}

impl Postgres {
    /// `None`, and a loud line on standard error, if PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        let Some(programs) = find_programs() else {
            // Unlike `eprintln!`, this is not captured.
            _ = std::io::stderr()
                .write_all(b"\n!!! POSTGRESQL IS NOT INSTALLED: its store was not tested !!!\n");
            return None;
        };
        let folder = tempfile::Builder::new().prefix("tailrace-postgres-").tempdir().unwrap().keep();
        let as_nobody = fs::metadata(&folder).unwrap().uid() == 0;
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server =
            Self { programs, folder, as_nobody, port, databases: AtomicU32::new(0), janitor: None };
        if as_nobody {
            std::os::unix::fs::chown(&server.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut janitor = server.command("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(server.programs.join("pg_ctl")).arg(&server.folder);
        janitor.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        server.janitor = Some(janitor.spawn().unwrap());
        server.run("initdb", &["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]);
        server.restart();
        Some(server)
    }

    /// Creates an empty database and returns its URL.
    pub fn new_database(&self) -> String {
        let name = format!("tailrace_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.run("createdb", &["-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", "postgres", &name]);
        format!("postgres://postgres@127.0.0.1:{}/{name}?sslmode=disable", self.port)
    }

    /// Runs SQL with `psql`, and returns its rows as lines.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        self.run("psql", &["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url]).trim().to_owned()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Ends it with no checkpoint, so that `restart` has to recover.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "-w", "-D", "data", "-m", "immediate"]);
    }

    pub fn restart(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k '' -c max_connections=300", self.port);
        self.run("pg_ctl", &["start", "-w", "-D", "data", "-l", "log", "-o", &options]);
    }

    /// A command that runs as the server's user, in the folder that holds `data`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("HOME", &self.folder);
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(self.programs.join(program)).args(args).output().unwrap();
        assert!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.janitor.take().map(|mut janitor| janitor.wait());
    }
}

/// Debian keeps the server's programs off `PATH`.
fn find_programs() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = versions.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let initdb = folders.find_map(|folder| folder.join("initdb").canonicalize().ok())?;
    initdb.parent().map(Path::to_owned)
}
