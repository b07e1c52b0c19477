// A table's stream as a timeline. An open one is read over S2, which can wait for a change and has its
// millisecond. A closed one is offered only by the Streams API, a shard at a time.

import { utf8 } from "../text/bytes.js";
import { ApiError } from "./http.js";
import { CHANGES_BASIN, Stream, names } from "./s2.js";
import { listShards, logsOf, readShard, seqOf } from "./shards.js";
import { Timeline } from "./timeline.js";

/** @import { Extent, LogRecord, ReadQuery } from "./s2.js" */
/** @import { Change, ChangeStream, Shard } from "./shards.js" */

/** @type {(change: Change) => LogRecord} */
const asRecord = (change) => ({
  seq: seqOf(change.dynamodb.SequenceNumber),
  time: BigInt(change.dynamodb.ApproximateCreationDateTime) * 1000n,
  headers: [],
  body: utf8(JSON.stringify(change)),
});

/** One log of a closed stream, put together from its shards. */
class ClosedLog {
  #tail = /** @type {Extent["tail"] | undefined} */ (undefined);

  /**
   * @param {string} arn
   * @param {Shard[]} shards
   * @param {AbortSignal} signal
   */
  constructor(arn, shards, signal) {
    this.arn = arn;
    this.signal = signal;
    this.end = shards.reduce((highest, { end = 0 }) => Math.max(highest, end), 0);
    const filled = shards.filter(({ start, end }) => end !== start);
    /** Shards that were open together start at the same number. */
    this.generations = [...Map.groupBy(filled, ({ start }) => start).values()];
  }

  /** @returns {Promise<Extent>} */
  async measure() {
    const [oldest] = await this.read({ seq_num: 0, count: 1 });
    if (!this.#tail) {
      const [newest] = oldest ? await this.read({ seq_num: this.end - 1, count: 1 }) : [];
      this.#tail = { seq: this.end, time: newest?.time ?? 0n };
    }
    return { oldest, tail: this.#tail };
  }

  /** @param {ReadQuery} query */
  async read(query) {
    const { seq_num = 0, timestamp = 0n, count } = query;
    // The API refuses a time in the future.
    if (this.#tail && timestamp >= this.#tail.time + 1000n) return [];
    const records = [];
    for (const [index, generation] of this.generations.entries()) {
      if (this.generations[index + 1]?.[0].openedAt < timestamp) continue;
      const shards = generation.filter(({ end = 0 }) => end > seq_num);
      const reads = await Promise.all(shards.map((shard) => readShard(this.arn, shard, query, this.signal)));
      const pages = reads.map(({ changes }) => changes.map(asRecord));
      // What a shard has beyond its page may come before the later records of its siblings.
      const limit = Math.min(
        ...pages.map((page, at) => (reads[at].isAll ? Infinity : page[page.length - 1].seq)),
      );
      records.push(...pages.flat().filter(({ seq }) => seq <= limit));
      if (records.length >= count || limit < Infinity) break;
    }
    return records.sort((one, other) => one.seq - other.seq).slice(0, count);
  }
}

/**
 * The S2 streams that have a table's changes. There are none unless its stream is open.
 * @type {(table: string, signal: AbortSignal) => Promise<string[]>}
 */
async function feedNames(table, signal) {
  const several = await Array.fromAsync(names({ basin: CHANGES_BASIN, prefix: `${table}/`, signal }));
  if (several.length) return several.map((_, index) => `${table}/${index}`);
  const first = await names({ basin: CHANGES_BASIN, prefix: table, limit: 1, signal }).next();
  return first.value === table ? [table] : [];
}

/** @type {(stream: ChangeStream, signal: AbortSignal) => Promise<Timeline>} */
export async function timelineOf({ StreamArn, StreamStatus, TableName }, signal) {
  if (StreamStatus === "ENABLED") {
    const feeds = (await feedNames(TableName, signal)).map((name) => new Stream(CHANGES_BASIN, name, signal));
    if (feeds.length === 0) throw new ApiError("stream_not_found", "This stream has just closed");
    return new Timeline(feeds, signal);
  }
  const shards = await listShards(StreamArn, signal);
  const logs = logsOf(shards).map((log) => shards.filter((shard) => shard.log === log));
  return new Timeline(
    logs.map((shards) => new ClosedLog(StreamArn, shards, signal)),
    signal,
    true,
  );
}
