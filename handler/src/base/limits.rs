//! The handler's bounds that a client or an operator can meet, and the sizes of its work. `docs/limits.md`
//! mirrors this file.
//!
//! Limits that a protocol defines, such as 1,000 records in a batch, stand with that protocol's types. A bound
//! that concerns only one module stands in that module.
//! So do the bounds of the expression parser.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The longest key that every store takes.
pub const KEY_BYTES: usize = 2400;
/// The largest value that every store takes.
pub const VALUE_BYTES: usize = 8 * MIB;

/// An S2 request body, both as sent and once decompressed. JSON escapes inflate a 1 MiB batch.
pub const S2_BODY_BYTES: usize = 8 * MIB;
/// A DynamoDB request body.
pub const DYNAMODB_BODY_BYTES: usize = 16 * MIB;
/// The largest window that a zstd body or frame may ask for, as HTTP has it.
pub const ZSTD_WINDOW_BYTES: u64 = 8 * MIB as u64;
/// How much of an append session is read ahead, and about how much of it shares one commit.
pub const APPEND_GROUP_BYTES: usize = 4 * MIB;
/// The output after which one call that resumes many requests leaves the rest to the next.
pub const RESUME_OUTPUT_BYTES: usize = MIB;
/// Streams of an init file that share one commit.
pub const APPLY_GROUP_STREAMS: usize = 128;
/// How long an idle session goes without checking its token and, if it is a read, sending a heartbeat.
pub const HEARTBEAT_MS: u64 = 10_000;
/// How long a request body, other than a session's, may take to arrive.
pub const BODY_TIMEOUT_MS: u64 = 60_000;
/// How long the rest of a request body is still taken, and thrown away, once the request has its answer.
pub const LINGER_MS: u64 = 1_000;
/// How long a client may take none of a response before it is given up.
pub const SEND_STALL_MS: u64 = 60_000;

/// How long a transaction is retried before the answer is "busy".
pub const TRANSACTION_RETRY_MS: u64 = 15_000;
/// How long before `max_request_secs` sessions and long polls wind up, at most.
pub const WIND_UP_MS: u64 = 2_000;
/// How long an append session that must end goes on, with acks that advise the client to reconnect.
pub const HAND_OVER_MS: u64 = 500;
/// How often a request that waits in an instance of its own renews its seat.
pub const SEAT_RENEWAL_MS: u64 = 10_000;
/// How long a seat lasts at most if it is not renewed, as after a crash.
pub const SEAT_LAPSE_MS: u64 = 20_000;
/// One in this many seats is kept for append sessions.
pub const SEATS_PER_APPEND_SEAT: u32 = 8;

/// A chunk is sealed by the record that brings it to this size.
pub const CHUNK_BYTES: usize = 64 * KIB;
/// The newest records stay in the log's head until they pass this size. PostgreSQL would store a head of
/// 2 KB outside its row.
pub const OPEN_CHUNK_BYTES: usize = 1536;
/// How long a chunk is left as it was written, before the sweep merges it into a segment.
pub const COLD_MS: u64 = 2 * 60 * 1000;
/// A segment is full at either size: as stored, which a seek fetches, or as the chunks that it was made of.
pub const SEGMENT_BYTES: usize = 128 * KIB;
pub const SEGMENT_RAW_BYTES: usize = MIB;
/// The payloads in one block of a segment, which is the least that a read unpacks.
pub const SEGMENT_BLOCK_BYTES: usize = 32 * KIB;
/// An object in the archive is full at this size.
pub const ARCHIVE_OBJECT_BYTES: usize = 4 * MIB;
/// The least that is worth an object: of a log that is being written, and of one that has stood still for a day.
pub const ARCHIVE_MIN_BYTES: usize = 16 * KIB;
pub const ARCHIVE_IDLE_MIN_BYTES: usize = KIB;
/// How long an upload may take before any node may give it up, and the wait after work on the archive has failed.
pub const ARCHIVE_UPLOAD_MS: u64 = 10 * 60 * 1000;
pub const ARCHIVE_RETRY_MS: u64 = 5_000;
/// The most that one scan for records asks for.
pub const READ_SCAN_BYTES: usize = MIB;

/// What one batch or transaction on tables may write, index entries and change records included.
pub const TABLE_WRITE_BYTES: usize = 32 * MIB;
/// An item as JSON. Two must fit in a change record. Only numbers such as 1e125 take a legal item this far.
pub const TABLE_ITEM_JSON_BYTES: usize = 4_000_000;
/// JSON values in a request about items, and in one about a table. See `dynamodb::tables::wire::value_count`.
pub const TABLE_ITEMS_VALUES: usize = 1_200_000;
pub const TABLE_DEFINITION_VALUES: usize = 10_000;
/// How long Query and Scan filter before they end the page early.
pub const TABLE_FILTER_MS: u64 = 5_000;
/// Items that BatchGetItem asks the store for at a time.
pub const TABLE_READ_ITEMS: usize = 25;
/// Items that Query and Scan ask the store for at a time.
pub const TABLE_SCAN_ITEMS: u32 = 4096;

/// How long an access token that has expired is still listed, and its id taken.
pub const EXPIRED_TOKEN_MS: u64 = 30 * 24 * 60 * 60 * 1000;
/// How long an access key is still listed after it has expired.
pub const EXPIRED_KEY_MS: u64 = 30 * 24 * 60 * 60 * 1000;
/// The least size of an answer that is compressed for a DynamoDB client that asks.
pub const COMPRESSED_ANSWER_BYTES: usize = 8 * KIB;
/// How often the shards of a table's stream can be split.
pub const SHARD_SPLITS: u8 = 6;
/// Faults that can be pending in test mode, and the longest delay that one can cause.
pub const PENDING_FAULTS: usize = 100;
pub const FAULT_DELAY_MS: u64 = 60_000;

/// Event source mappings.
pub const MAPPINGS: usize = 1000;
/// The body of a request about a mapping.
pub const MAPPING_BODY_BYTES: usize = 256 * KIB;
/// An event for a function, and its answer, as the service has them.
pub const INVOCATION_BYTES: usize = 6 * MIB;
/// How long a function may take. It is the longest time-out that the service offers.
pub const INVOCATION_MS: u64 = 15 * 60 * 1000;
/// The first and the longest wait before a batch is tried again. It doubles each time.
pub const INVOCATION_RETRY_MS: u64 = 500;
pub const INVOCATION_RETRY_MAX_MS: u64 = 16_000;
/// How long a mapping stays with the node that last invoked its function. It is renewed after a third of that.
pub const MAPPING_LEASE_MS: u64 = 6_000;
/// How often a batch that waits for its window is looked at again.
pub const BATCH_WINDOW_LOOK_MS: u64 = 250;
/// The records that one batch passes over, as other shards' or filtered out, before it ends.
pub const BATCH_SKIPPED_BYTES: u64 = 8 * MIB as u64;
/// Batches that a mapping gives up in one commit.
pub const ABANDONED_BATCHES: usize = 16;
/// Through `wasi:http`: how long a sweep waits for a function before it answers, and goes on delivering after that.
pub const DELIVERY_PATIENCE_MS: u64 = 1_000;
pub const DELIVERY_LINGER_MS: u64 = 60_000;

/// Tasks in one slice of the sweep.
pub const SWEEP_SLICE_TASKS: u32 = 32;
/// Where requests drive the sweep, one in this many appends does a slice.
pub const SWEEP_APPENDS: u32 = 8;
/// How long a slice goes on taking tasks.
pub const SWEEP_SLICE_MS: u64 = 25;
/// What a slice reads and writes before it takes no more tasks.
pub const SWEEP_SLICE_BYTES: usize = MIB;
/// A slice takes one more share of tasks, time and bytes for each second that it is late, up to this.
pub const SWEEP_SHARES: u32 = 32;
/// Chunks, and their metered bytes, that one task frees in one slice.
pub const SWEEP_TASK_CHUNKS: u32 = 128;
pub const SWEEP_TASK_BYTES: u64 = 8 * MIB as u64;
/// The most that it frees beyond that, to keep up with the writers of the same log.
pub const SWEEP_CATCH_UP_BYTES: u64 = 256 * MIB as u64;
/// The first and the longest wait before a task that has failed is tried again. It doubles each time.
pub const SWEEP_RETRY_MS: u64 = 1_000;
pub const SWEEP_RETRY_MAX_MS: u64 = 60 * 60 * 1000;
/// How many due tasks `/metrics` counts.
pub const SWEEP_COUNTED_TASKS: u32 = 10_000;
/// Entries that an upgrade visits in one slice.
pub const UPGRADE_SLICE_ENTRIES: u32 = 1024;
/// How long one `POST /_tailrace/verify` goes on, and the entries and problems after which it ends sooner.
pub const VERIFY_PAGE_MS: u64 = 500;
pub const VERIFY_PAGE_ENTRIES: u64 = 20_000;
pub const VERIFY_PAGE_PROBLEMS: usize = 100;
/// How long a request that has met damage looks for the name of its stream or table, to log it.
pub const DAMAGE_NAMING_MS: u64 = 250;
/// Streams of a deleted basin that one task removes in one slice.
pub const SWEEP_TASK_STREAMS: u32 = 128;
/// Items that a backfill or a purge visits in one slice.
pub const SWEEP_TASK_ITEMS: u32 = 128;
/// How long one `POST /_tailrace/sweep` goes on before it answers that more is due.
pub const SWEEP_REQUEST_MS: u64 = 5_000;

/// How long usage counts are kept.
pub const USAGE_DAYS: u64 = 40;
/// How long the totals of a deleted table, index or basin are kept, so that their last counts can arrive.
pub const USAGE_SETTLE_MS: u64 = 60 * 60 * 1000;
/// The longest range that `/v1/metrics` takes.
pub const METRICS_RANGE_DAYS: u64 = 31;
