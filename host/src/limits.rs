//! The host's bounds that a client or an operator can meet, and the sizes of its work. `docs/limits.md` mirrors
//! this file.
//!
//! A bound that concerns only one module, such as the wait for a turn in `store/turns.rs`, stands in that module.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Open connections, unless `--max-connections` says otherwise.
pub const CONNECTIONS: usize = PARKED + 10_000;
/// Open files that are set aside for all but connections.
pub const OTHER_FILES: usize = 64;
/// Followers, long polls and append sessions, unless `--max-parked` says otherwise.
pub const PARKED: usize = 100_000;
/// Append sessions that are admitted beyond that.
pub const SPARE_APPEND_SESSIONS: usize = 1024;
/// Connections that followers leave to others, or a quarter of all if that is fewer. Append sessions leave half.
pub const SPARE_CONNECTIONS: usize = 512;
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
pub const H2_CONNECTION_WINDOW_BYTES: u32 = 4 * MIB as u32;
/// Both windows of a connection that opens when the memory for windows is spent.
pub const H2_SMALL_WINDOW_BYTES: u32 = 128 * KIB as u32;
pub const H2_FRAME_BYTES: u32 = 256 * KIB as u32;
/// What is queued for one HTTP/2 response before its next step waits.
pub const H2_SEND_BUFFER_BYTES: usize = 32 * KIB;
/// How long a shutdown waits for more of a request body.
pub const DRAIN_BODY: Duration = Duration::from_millis(500);
/// How long a shutdown waits for requests to finish.
pub const DRAIN: Duration = Duration::from_secs(20);
/// A file that holds the root token or the database's URL.
pub const SECRET_FILE_BYTES: usize = 16 * KIB;
/// An `x-request-id` that is taken over from the client, and a text in the access log.
pub const REQUEST_ID_BYTES: usize = 64;
pub const LOGGED_TEXT_BYTES: usize = 2 * KIB;
/// Operations that get a histogram of their own once they have succeeded, besides those that the host knows.
pub const LEARNT_OPERATIONS: usize = 128;
/// How long `/metrics` waits for the database's size.
pub const SIZE_QUERY: Duration = Duration::from_secs(2);

/// A body up to this size crosses into the guest with its request's head, if it arrives within this time.
pub const SMALL_BODY_BYTES: usize = 16 * KIB;
pub const SMALL_BODY_WAIT: Duration = Duration::from_millis(200);
/// An output up to this size does not count against `--max-memory`.
pub const SMALL_OUTPUT_BYTES: usize = 16 * KIB;
/// How much of an append session is read ahead.
pub const SESSION_INPUT_BYTES: usize = 4 * MIB;
/// How long a frame of an append session may take to arrive.
pub const FRAME_ARRIVAL: Duration = Duration::from_secs(60);
/// How much of the rest of a body is thrown away once its request has an answer, and the longest gap in it.
pub const LINGER_BYTES: usize = 32 * MIB;
pub const LINGER: Duration = Duration::from_secs(1);
/// Over HTTP/2, the time for all of that rest.
pub const H2_LINGER: Duration = Duration::from_secs(30);
/// How long a client may take over one output of a session before it is given up.
pub const SEND_STALL: Duration = Duration::from_secs(60);
/// How long a client may sit on memory that others wait for.
pub const DAWDLE: Duration = Duration::from_secs(1);
/// How long a new request waits for memory, or for an instance, before it is refused.
pub const ADMISSION: Duration = Duration::from_secs(5);
/// Requests that cross into the guest in one call.
pub const GROUP_REQUESTS: usize = 128;

/// Calls into the guest at once, each of which has an instance, unless `--max-instances` says otherwise.
pub const INSTANCES: usize = 128;
/// The memory of one instance.
pub const INSTANCE_MEMORY_BYTES: usize = 256 * MIB;
/// The memory for requests, bodies and write buffers, unless `--max-memory` says otherwise, and the least for that.
pub const TOTAL_MEMORY_BYTES: usize = 512 * MIB;
pub const MIN_TOTAL_MEMORY_BYTES: usize = 64 * MIB;
/// How long an instance may compute without once waiting.
pub const COMPUTE: Duration = Duration::from_secs(10);
#[deprecated(note = "all that an instance has grown by counts, however little")]
pub const GROWN_INSTANCE_BYTES: usize = 0;
/// What the instances that are kept for reuse have grown by. It follows `--max-memory`.
pub const GROWN_IDLE_BYTES: usize = TOTAL_MEMORY_BYTES / 16;
/// An instance that is not used for this long is dropped.
pub const INSTANCE_IDLE: Duration = Duration::from_secs(10);

/// Past this many bytes of commits waiting to be written, the store is busy. It follows `--max-memory`.
pub const WRITE_BUFFER_BYTES: usize = TOTAL_MEMORY_BYTES / 8;
/// The least time from one sync of SQLite to the next, while many write and no worker is idle.
pub const BUSY_SYNC_INTERVAL: Duration = Duration::from_millis(2);
/// How long a write waits for another program's lock on the SQLite file before the store is busy.
pub const SQLITE_LOCK: Duration = Duration::from_secs(5);
/// SQLite's log is cut back to this whenever it starts over.
pub const SQLITE_LOG_BYTES: usize = 64 * MIB;
/// Space in a SQLite file, or in its log, that stays unused for this long goes back to the file system.
pub const SHRINK_AFTER: Duration = Duration::from_secs(3);
/// What each of the two may keep.
pub const SHRINK_SPARE_BYTES: usize = 256 * KIB;
/// One step of shrinking, which a commit may have to wait for, ends at this size or after this time.
pub const SHRINK_STEP_BYTES: usize = 512 * KIB;
pub const SHRINK_STEP: Duration = Duration::from_millis(2);
/// The file is cut each time that steps have freed this much of its end.
pub const SHRINK_CUT_BYTES: usize = 4 * MIB;
/// Damaged places in a SQLite file that are remembered, so that writes to them fail alone.
pub const DAMAGED_PLACES: usize = 256;
/// The cache of durable values, and the largest value that it holds.
pub const CACHE_BYTES: usize = 16 * MIB;
pub const CACHED_VALUE_BYTES: usize = 8 * KIB;
/// Connections to PostgreSQL for reads. A node has two more: one commits and one listens.
pub const POSTGRES_READERS: usize = 8;
/// How long connecting to one PostgreSQL host may take, unless the URL has `connect_timeout`.
pub const POSTGRES_CONNECT: Duration = Duration::from_secs(5);
/// How long PostgreSQL may take to answer before the connection counts as lost.
pub const POSTGRES_CALL: Duration = Duration::from_secs(30);
/// How long a watcher waits before it reads again, in case another node's notification never comes.
pub const POSTGRES_RECHECK: Duration = Duration::from_secs(5);
/// The changed keys that may wait to be announced to other nodes. Beyond that, all their watchers are woken.
pub const POSTGRES_UNANNOUNCED_KEYS: usize = 10_000;
/// The certificates between PostgreSQL's own and a trusted one.
pub const POSTGRES_INTERMEDIATES: usize = 6;
/// The longest key that is sure to fit in PostgreSQL's index.
pub const POSTGRES_KEY_BYTES: usize = 2600;
/// On MongoDB and Cassandra: the longest key and value, and the most that waits to be committed as one batch.
pub const BATCH_KEY_BYTES: usize = 2600;
pub const BATCH_VALUE_BYTES: usize = 8 * MIB;
pub const BATCH_BYTES: usize = 16 * MIB;
/// How often watchers read again while a commit of unknown outcome may yet become durable there.
pub const DOUBT_RECHECK: Duration = Duration::from_secs(1);
/// Connections to each MongoDB host, unless the URL has `maxPoolSize`.
pub const MONGODB_CONNECTIONS: u32 = 16;
/// How long connecting, and finding a primary, may take, unless the URL says otherwise.
pub const MONGODB_CONNECT: Duration = Duration::from_secs(5);
/// How long MongoDB may take to answer, and how long a commit waits for those of other nodes.
pub const MONGODB_CALL: Duration = Duration::from_secs(30);
/// How long a node may leave its transaction idle before one that waits for it ends it.
pub const MONGODB_IDLE_TRANSACTION: Duration = Duration::from_secs(3);
/// How long other nodes wait for a transaction that has a turn.
pub const MONGODB_TURN: Duration = Duration::from_secs(1);
/// The changed keys that a commit lists for other nodes. Beyond that, all their watchers are woken.
pub const MONGODB_ANNOUNCED_BYTES: usize = 256 * KIB;
/// How long Cassandra may take to answer.
pub const CASSANDRA_CALL: Duration = Duration::from_secs(10);
/// The length of the lease, unless the URL has `lease_secs`, and the most for that.
pub const CASSANDRA_LEASE: Duration = Duration::from_secs(10);
pub const CASSANDRA_LONGEST_LEASE: Duration = Duration::from_secs(300);
/// How long `tailrace copy` waits for the lease on its target.
pub const CASSANDRA_COPY_WAIT: Duration = Duration::from_secs(30);
/// How often a node that stands by looks at the lease, at least.
pub const CASSANDRA_POLL: Duration = Duration::from_millis(500);
/// The journal is applied to the tree once it has this many groups, bytes or keys.
pub const CASSANDRA_JOURNAL_GROUPS: usize = 64;
pub const CASSANDRA_JOURNAL_BYTES: usize = 8 * MIB;
pub const CASSANDRA_JOURNAL_KEYS: usize = 2000;
/// How often it is applied in any case, and how long garbage is left for the reads that are under way.
pub const CASSANDRA_TIDY: Duration = Duration::from_secs(5);
/// Lists of garbage that may wait to be deleted before the store is busy.
pub const CASSANDRA_GARBAGE_LISTS: usize = 1024;
/// The size at which a page of the tree is split, and the largest value that is kept in one.
pub const CASSANDRA_PAGE_BYTES: usize = 16 * KIB;
pub const CASSANDRA_INLINE_BYTES: usize = 2 * KIB;
/// The cache of pages.
pub const CASSANDRA_CACHE_BYTES: usize = 32 * MIB;
/// How long usage counts wait in memory.
pub const COUNT_FLUSH: Duration = Duration::from_secs(2);
/// How often the sweep is called.
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

/// How long the host's own HTTP client may take to connect.
pub const HTTP_CONNECT: Duration = Duration::from_secs(10);
/// How long `tailrace health` waits for its answer.
pub const HEALTH_CALL: Duration = Duration::from_secs(5);
/// One call of `export`, `import` or `tail`, and its answer.
pub const COMMAND_CALL: Duration = Duration::from_secs(60);
pub const COMMAND_ANSWER_BYTES: usize = 64 * MIB;
/// How long a call that fails is tried again, and the longest wait between two tries.
pub const COMMAND_RETRY: Duration = Duration::from_secs(60);
pub const COMMAND_BACKOFF: Duration = Duration::from_secs(2);
/// A line of a file to import, and the JSON of a batch that has more than one.
pub const IMPORT_LINE_BYTES: usize = 16 * MIB;
pub const IMPORT_BATCH_BYTES: usize = MIB;
/// How far ahead of this machine's clock an imported timestamp may be, unless its stream is uncapped.
pub const IMPORT_CLOCK_SKEW: Duration = Duration::from_secs(60);
/// How often progress is printed where there is no terminal.
pub const PROGRESS_LINE: Duration = Duration::from_secs(5);
/// How often `tailrace tail` asks idle shards for records, and looks for new shards.
pub const TAIL_POLL: Duration = Duration::from_millis(250);
pub const TAIL_DESCRIBE: Duration = Duration::from_secs(10);

/// The wait before a job whose turn has failed takes another.
pub const JOB_RETRY: Duration = Duration::from_secs(1);
/// How long a shutdown waits for functions that are running.
pub const DRAIN_JOB: Duration = Duration::from_secs(2);

/// The parts of archived objects that are kept in memory.
pub const ARCHIVE_CACHE_BYTES: usize = 32 * 1024 * 1024;
/// How far a read of the archive reads ahead, and how many may do so at once.
pub const ARCHIVE_AHEAD_BYTES: u64 = 5 * 1024 * 1024;
pub const ARCHIVE_READS_AHEAD: usize = 6;
/// Objects that are fetched in the background, for readers who are still in the one before.
pub const ARCHIVE_UPCOMING_OBJECTS: usize = 4;
/// The time for a read of the archive, and for a write or a deletion.
pub const ARCHIVE_READ: Duration = Duration::from_secs(10);
pub const ARCHIVE_WRITE: Duration = Duration::from_secs(120);
