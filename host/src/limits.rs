//! Every bound that the host sets. `docs/limits.md` mirrors this file.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Open connections, unless `--max-connections` says otherwise.
pub const CONNECTIONS: usize = 10_000;
/// Connections past the limit that are kept just long enough to be told so.
pub const REFUSED_CONNECTIONS: usize = 256;
/// A connection with no request for this long is closed, unless `--idle-secs` says otherwise.
pub const IDLE_SECS: u64 = 120;
/// How long a TLS handshake may take, and how long a refused or idle connection has to finish.
pub const CONNECTION_GRACE: Duration = Duration::from_secs(5);
/// A request line and its headers.
pub const HEAD_BYTES: usize = 64 * KIB;
/// Requests at once on one HTTP/2 connection.
pub const H2_STREAMS: u32 = 1024;
/// Request bytes that an HTTP/2 client may send ahead, on one stream and on one connection.
pub const H2_STREAM_WINDOW_BYTES: u32 = 4 * MIB as u32;
pub const H2_CONNECTION_WINDOW_BYTES: u32 = 16 * MIB as u32;
pub const H2_FRAME_BYTES: u32 = 256 * KIB as u32;
/// How long a shutdown waits for more of a request body.
pub const DRAIN_BODY: Duration = Duration::from_millis(500);
/// How long a shutdown waits for requests to finish.
pub const DRAIN: Duration = Duration::from_secs(20);

/// Requests at once, each of which has an instance, unless `--max-instances` says otherwise.
pub const INSTANCES: usize = 4096;
/// The memory of one instance.
pub const INSTANCE_MEMORY_BYTES: usize = 256 * MIB;
/// While all instances together have more memory than this, new requests are refused.
pub const TOTAL_MEMORY_BYTES: usize = 8 * 1024 * MIB;
/// How long an instance may compute without once waiting.
pub const COMPUTE: Duration = Duration::from_secs(10);
/// Memory never shrinks. Only a few instances that have grown past this are kept for reuse.
pub const GROWN_INSTANCE_BYTES: usize = 2 * MIB;
/// The memory of all the grown instances that are kept.
pub const GROWN_IDLE_BYTES: usize = 32 * MIB;
/// An instance that is not used for this long is dropped.
pub const INSTANCE_IDLE: Duration = Duration::from_secs(10);

/// Past this many bytes of commits waiting to be written, the store is busy.
pub const WRITE_BUFFER_BYTES: usize = 64 * MIB;
/// The least time from one sync of SQLite to the next, while many write and no worker is idle.
pub const BUSY_SYNC_INTERVAL: Duration = Duration::from_millis(2);
/// The cache of durable values, and the largest value that it holds.
pub const CACHE_BYTES: usize = 16 * MIB;
pub const CACHED_VALUE_BYTES: usize = 8 * KIB;
/// Connections to PostgreSQL for reads. A node has two more: one commits and one listens.
pub const POSTGRES_READERS: usize = 8;
/// How long connecting to PostgreSQL may take, unless the URL has `connect_timeout`.
pub const POSTGRES_CONNECT: Duration = Duration::from_secs(5);
/// How long PostgreSQL may take to answer before the connection counts as lost.
pub const POSTGRES_CALL: Duration = Duration::from_secs(30);
/// The longest key that is sure to fit in PostgreSQL's index.
pub const POSTGRES_KEY_BYTES: usize = 2600;
/// How long usage counts wait in memory.
pub const COUNT_FLUSH: Duration = Duration::from_secs(2);
/// How often the sweep is called.
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
