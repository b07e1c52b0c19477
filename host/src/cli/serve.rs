//! The flags of `tailrace serve`.

use std::path::PathBuf;

use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{Args, ValueEnum};
use tailrace::limits;

use super::archive::ArchiveAddress;
use super::secrets::{Database, RootToken};

#[derive(Args)]
pub struct Serve {
    /// The address to listen on. Beyond loopback it needs `--root-token` or `--no-auth`.
    #[arg(long, env = "TAILRACE_LISTEN", default_value = "127.0.0.1:3000", value_name = "HOST:PORT")]
    pub listen: String,
    #[command(flatten)]
    pub database: Database,
    /// Basins, streams and tables to ensure at start: the JSON format of `s2 apply`, with `tables` added.
    #[arg(long, env = "TAILRACE_INIT_FILE", value_name = "FILE")]
    pub init_file: Option<PathBuf>,

    #[command(flatten)]
    pub archive: ArchiveAddress,
    /// How long records stay in the database, once merged, before they move to the archive [default: 3600].
    #[arg(long, env = "TAILRACE_ARCHIVE_AFTER_SECS", requires = "archive", value_name = "SECS")]
    pub archive_after_secs: Option<String>,
    /// Which unused objects are deleted: this database's `own`, `all`, or `none` [default: own].
    #[arg(long, env = "TAILRACE_ARCHIVE_DELETES", requires = "archive", value_name = "WHICH")]
    pub archive_deletes: Option<String>,

    #[command(flatten)]
    pub root_token: RootToken,
    /// Serve everyone, with no credentials.
    #[arg(long, env = "TAILRACE_NO_AUTH", value_parser = BoolishValueParser::new())]
    pub no_auth: bool,
    /// Origins of browser applications to admit, with commas between, or `*`.
    #[arg(long, env = "TAILRACE_CORS_ORIGINS", value_name = "ORIGINS")]
    pub cors_origins: Option<String>,
    /// Serve every route under this path too, such as /tailrace, for a proxy that passes paths as they are.
    #[arg(long, env = "TAILRACE_BASE_PATH", value_name = "PATH")]
    pub base_path: Option<String>,
    /// Serve HTTPS with this PEM certificate chain. SIGHUP reads it and its key again.
    #[arg(long, env = "TAILRACE_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM private key of `--tls-cert`.
    #[arg(long, env = "TAILRACE_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// The AWS region in ARNs and signatures [default: us-east-1].
    #[arg(long, env = "TAILRACE_REGION")]
    pub region: Option<String>,
    /// The shards that a table's new stream gets, 1 to 16 [default: 1].
    #[arg(long, env = "TAILRACE_STREAM_SHARDS", value_name = "N")]
    pub stream_shards: Option<String>,
    /// The names of S2 locations, with commas between [default: local].
    #[arg(long, env = "TAILRACE_LOCATIONS", value_name = "NAMES")]
    pub locations: Option<String>,
    /// End sessions and long polls within this time, in a way that clients resume from.
    #[arg(long, env = "TAILRACE_MAX_REQUEST_SECS", value_name = "SECS")]
    pub max_request_secs: Option<String>,
    /// Let `POST /_tailrace/clock` move time forward. For tests only: it expires data.
    #[arg(long, env = "TAILRACE_TEST_CLOCK", value_parser = BoolishValueParser::new())]
    pub test_clock: bool,
    /// Serve the routes that reset data, close shards and cause faults. It implies `--test-clock`.
    #[arg(long, env = "TAILRACE_TEST_MODE", value_parser = BoolishValueParser::new())]
    pub test_mode: bool,
    /// Close each shard of a table's stream after this long. 0 is never [default: 0, or 4 hours in test mode].
    #[arg(long, env = "TAILRACE_SHARD_ROLL_SECS", value_name = "SECS")]
    pub shard_roll_secs: Option<String>,
    /// Where event source mappings invoke functions, such as http://127.0.0.1:3001.
    #[arg(long, env = "TAILRACE_LAMBDA_ENDPOINT", value_name = "URL")]
    pub lambda_endpoint: Option<String>,

    /// Open connections, past which new ones get a retryable error.
    #[arg(long, env = "TAILRACE_MAX_CONNECTIONS", default_value_t = limits::CONNECTIONS, value_name = "N")]
    #[arg(value_parser = positive::<usize>())]
    pub max_connections: usize,
    /// Followers, long polls and append sessions, past which new ones get a retryable error.
    #[arg(long, env = "TAILRACE_MAX_PARKED", default_value_t = limits::PARKED, value_name = "N")]
    #[arg(value_parser = positive::<usize>())]
    pub max_parked: usize,
    /// The memory for requests, bodies and write buffers, such as 512MiB or 2GB [default: 512MiB]. Past it,
    /// callers wait or get a retryable error.
    #[arg(long, env = "TAILRACE_MAX_MEMORY", value_name = "SIZE", value_parser = memory_size)]
    pub max_memory: Option<usize>,
    /// Instances of the handler at work at once. A request that waits for a record has none.
    #[arg(long, env = "TAILRACE_MAX_INSTANCES", default_value_t = limits::INSTANCES, value_name = "N")]
    #[arg(value_parser = positive::<usize>())]
    pub max_instances: usize,
    /// Close a connection that has had no request for this long.
    #[arg(long, env = "TAILRACE_IDLE_SECS", default_value_t = limits::IDLE_SECS, value_name = "SECS")]
    #[arg(value_parser = positive::<u64>())]
    pub idle_secs: u64,

    /// The least severe entries to log: error, warn, info, or debug for every request.
    #[arg(long, env = "TAILRACE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: tracing::Level,
    /// The form of the log, which goes to standard error.
    #[arg(long, env = "TAILRACE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
    /// Log each request with its operation, basin, status, duration, token and id, whatever `--log-level` is.
    #[arg(long, env = "TAILRACE_ACCESS_LOG", value_parser = BoolishValueParser::new())]
    pub access_log: bool,

    /// Variables that look like ours, and that nothing reads.
    #[arg(skip)]
    pub unknown_variables: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn positive<T: TryFrom<u64> + Clone + Send + Sync>() -> RangedU64ValueParser<T> {
    (1..=u64::from(u32::MAX)).into()
}

fn memory_size(text: &str) -> Result<usize, String> {
    let size: bytesize::ByteSize = text.parse().map_err(|_| "expected a size such as 512MiB or 2GB")?;
    let bytes = usize::try_from(size.as_u64()).unwrap_or(usize::MAX);
    let least = || {
        format!("it must be at least {}MiB; a number alone is bytes", limits::MIN_TOTAL_MEMORY_BYTES >> 20)
    };
    (bytes >= limits::MIN_TOTAL_MEMORY_BYTES).then_some(bytes).ok_or_else(least)
}

impl Serve {
    /// The handler's settings, which it validates itself.
    pub fn settings(&self, root_token: Option<String>) -> Vec<(String, String)> {
        [
            ("root_token", root_token),
            ("no_auth", Some(self.no_auth.to_string())),
            ("cors_origins", self.cors_origins.clone()),
            ("base_path", self.base_path.clone()),
            ("region", self.region.clone()),
            ("stream_shards", self.stream_shards.clone()),
            ("locations", self.locations.clone()),
            ("max_request_secs", self.max_request_secs.clone()),
            ("test_clock", Some(self.test_clock.to_string())),
            ("test_mode", Some(self.test_mode.to_string())),
            ("shard_roll_secs", self.shard_roll_secs.clone()),
            ("lambda_endpoint", self.lambda_endpoint.clone()),
            ("archive_after_secs", self.archive_after_secs.clone()),
            ("archive_deletes", self.archive_deletes.clone()),
            ("sweep_on_request", Some(false.to_string())),
            ("name_callers", Some(self.access_log.to_string())),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
    }
}
