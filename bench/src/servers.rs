//! Starts Tailrace and its peers, each with a new folder on the same disk.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::client::{Client, call};
use crate::network;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Spin compiles the components when it starts.
const START_PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tailrace,
    Spin,
    Lite,
    /// With the shortest flush interval that it takes.
    EagerLite,
    DurableStreams,
    Dynoxide,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Tailrace => "Tailrace",
            Self::Spin => "Tailrace under Spin",
            Self::Lite => "s2 lite",
            Self::EagerLite => "s2 lite, 1 ms flush",
            Self::DurableStreams => "durable-streams",
            Self::Dynoxide => "dynoxide",
        })
    }
}

impl Kind {
    /// The program's name, and the variable that may give its path.
    fn program_names(self) -> (&'static str, &'static str) {
        match self {
            Self::Tailrace => ("tailrace", "TAILRACE"),
            Self::Spin => ("spin", "SPIN"),
            Self::Lite | Self::EagerLite => ("s2", "S2"),
            Self::DurableStreams => ("durable-streams-server", "DURABLE_STREAMS"),
            Self::Dynoxide => ("dynoxide", "DYNOXIDE"),
        }
    }

    pub fn program(self) -> Option<PathBuf> {
        let (name, variable) = self.program_names();
        let built = Path::new(ROOT).join("target/release/tailrace");
        match self {
            Self::Tailrace => env::var_os(variable).map(PathBuf::from).or(built.is_file().then_some(built)),
            _ => find_program(name, variable),
        }
    }

    /// Why it cannot run here, if it cannot.
    pub fn obstacle(self) -> Option<String> {
        let (name, variable) = self.program_names();
        if self.program().is_none() {
            let remedy = if self == Self::Tailrace { "use `make bench`" } else { "put it on PATH" };
            return Some(format!("`{name}` is not installed; {remedy} or set {variable}"));
        }
        (name == "s2" && !network::is_isolated())
            .then(|| "it binds every interface, and `unshare` and `ip` gave no network namespace".into())
    }

    fn command(self, port: u16) -> Result<Command> {
        let mut command = Command::new(self.program().with_context(|| format!("{self} is not installed"))?);
        let (listen, port) = (format!("127.0.0.1:{port}"), port.to_string());
        match self {
            Self::Tailrace => command.args(["serve", "--listen", &listen]),
            Self::Spin => command.args(["up", "--listen", &listen, "--state-dir", ".", "--from", ROOT]),
            Self::Lite | Self::EagerLite => command.args(["lite", "--port", &port, "--local-root", "data"]),
            Self::DurableStreams => command.args(["--port", &port, "--data-dir", "data"]),
            Self::Dynoxide => command.args(["--port", &port, "--db-path", "data.db", "--log", "quiet"]),
        };
        if self == Self::EagerLite {
            command.env("SL8_FLUSH_INTERVAL", "1ms");
        }
        // A log line for each request would slow a peer down.
        command.env("RUST_LOG", "warn");
        // With this set, Spin takes a backtrace at the end of every request.
        command.env_remove("RUST_BACKTRACE");
        Ok(command)
    }
}

/// The program that a variable names, or else the one of this name on PATH.
pub fn find_program(name: &str, variable: &str) -> Option<PathBuf> {
    let on_path = || {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    env::var_os(variable).map(PathBuf::from).or_else(on_path)
}

/// Dropping it kills the server and removes its data.
pub struct Server {
    pub port: u16,
    /// From starting the process to its first answer.
    pub start_time: Duration,
    child: Child,
    folder: TempDir,
}

impl Server {
    pub async fn start(kind: Kind, flags: &[&str]) -> Result<Self> {
        Self::start_with(kind, flags, &[]).await
    }

    pub async fn start_with(kind: Kind, flags: &[&str], variables: &[(&str, &str)]) -> Result<Self> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let log = File::create(folder.path().join("log"))?;
        let mut command = kind.command(port)?;
        command
            .args(flags)
            .envs(variables.iter().copied())
            .current_dir(&folder)
            .process_group(0)
            .stdin(Stdio::null());
        let started = Instant::now();
        let child = command.stdout(log.try_clone()?).stderr(log).spawn()?;
        let mut server = Self { port, start_time: Duration::ZERO, child, folder };
        while !server.answers().await {
            let is_starting = server.child.try_wait()?.is_none() && started.elapsed() < START_PATIENCE;
            ensure!(is_starting, "{kind}: {}", fs::read_to_string(server.folder.path().join("log"))?);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        server.start_time = started.elapsed();
        Ok(server)
    }

    /// A node on Cassandra answers 503 until it has the lease.
    async fn answers(&self) -> bool {
        let answer = async { self.client().await?.send(call("GET", "/health", &[], "")).await };
        answer.await.is_ok_and(|answer| answer.status() != 503)
    }

    pub async fn client(&self) -> Result<Client> {
        Client::connect(self.port).await
    }

    /// Makes all that is stored cold. Tailrace must have been started with `--test-clock`.
    pub async fn cool(&self) -> Result<()> {
        let mut client = self.client().await?;
        client.ok(call("POST", "/_tailrace/clock", &[], r#"{"advance_ms":900000}"#)).await?;
        while client.json(call("POST", "/_tailrace/sweep", &[], "")).await?["more"] == true {}
        Ok(())
    }

    /// The size of Tailrace's database and its log.
    pub fn bytes_on_disk(&self) -> f64 {
        let size = |name| fs::metadata(self.folder.path().join(name)).map_or(0, |file| file.len());
        (size("tailrace.db") + size("tailrace.db-wal")) as f64
    }

    /// Has the system forget its copy of Tailrace's database. Returns whether `dd` could, as GNU's does.
    pub fn evict(&self) -> bool {
        let mut dd = Command::new("dd");
        dd.args(["if=tailrace.db", "iflag=nocache", "count=0"]).current_dir(&self.folder);
        dd.output().is_ok_and(|done| done.status.success())
    }

    /// The most resident memory that the process has had. Only Linux tells.
    pub fn peak_memory_mib(&self) -> f64 {
        self.memory_mib("status", "VmHWM:")
    }

    /// Its resident memory now.
    pub fn resident_mib(&self) -> f64 {
        self.memory_mib("status", "VmRSS:")
    }

    fn memory_mib(&self, file: &str, label: &str) -> f64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap_or_default();
        let kib = text.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
        kib.and_then(|kib| kib.trim().parse().ok()).unwrap_or(f64::NAN) / 1024.0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The whole group, since Spin serves from a child process.
        _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.child.id())]).status();
        _ = self.child.wait();
    }
}
