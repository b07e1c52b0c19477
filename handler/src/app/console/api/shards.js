// A table's streams and their shards, as the DynamoDB Streams API gives them.

import { dynamodbStreams } from "./aws.js";
import { ignoring } from "./http.js";

/**
 * @typedef {object} Change A change record.
 * @property {"INSERT" | "MODIFY" | "REMOVE"} eventName
 * @property {object} [userIdentity] Present when the item's time to live ran out.
 * @property {object} dynamodb
 * @property {Item} dynamodb.Keys
 * @property {Item} [dynamodb.OldImage]
 * @property {Item} [dynamodb.NewImage]
 * @property {string} dynamodb.StreamViewType
 * @property {string} dynamodb.SequenceNumber
 * @property {number} dynamodb.ApproximateCreationDateTime
 *
 * @typedef {object} ChangeStream
 * @property {string} StreamArn
 * @property {string} StreamLabel
 * @property {string} TableName
 * @property {"ENABLED" | "DISABLED"} StreamStatus
 * @property {string} StreamViewType
 * @property {number} CreationRequestDateTime
 * @property {import("./dynamodb.js").KeySchema} KeySchema
 *
 * @typedef {object} Shard A range of one log's records, or after a split some of the keys in that range.
 * @property {string} id
 * @property {string} [parent]
 * @property {bigint} openedAt
 * @property {string} log
 * @property {number} start
 * @property {number} [end] Once it is closed, the number after its last record's.
 */
/** @import { Item } from "../text/value.js" */

/** A `SequenceNumber` is so many digits that name a log, and then one more than the record's number in it. */
export const LOG_DIGITS = 12;
export const RECORD_DIGITS = 16;

/** @type {(log: string, seq: number) => string} */
export const sequenceNumber = (log, seq) => log + String(seq + 1).padStart(RECORD_DIGITS, "0");

export const seqOf = (/** @type {string} */ number) => Number(number.slice(LOG_DIGITS)) - 1;

/** @type {(record: { body: Uint8Array }) => Change} */
export const changeOf = ({ body }) => JSON.parse(new TextDecoder().decode(body));

/**
 * Each table's streams together, the newest first.
 * @param {string | undefined} TableName
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Pick<ChangeStream, "StreamArn" | "StreamLabel" | "TableName">>}
 */
export async function* listStreams(TableName, signal) {
  for (let after; ;) {
    /** @type {{ Streams: ChangeStream[], LastEvaluatedStreamArn?: string }} */
    const page = await dynamodbStreams("ListStreams", { TableName, ExclusiveStartStreamArn: after }, signal);
    yield* page.Streams;
    if (!(after = page.LastEvaluatedStreamArn)) return;
  }
}

/** The tables that have a stream, open or closed. They may have been deleted. */
export async function* tablesWithStreams(/** @type {AbortSignal} */ signal) {
  for await (const { TableName } of listStreams(undefined, signal)) {
    // From here on the list has S2 streams.
    if (TableName.startsWith("s2.")) return;
    yield TableName;
  }
}

/** @type {(arn: string, signal: AbortSignal) => Promise<ChangeStream>} */
export const describeStream = async (StreamArn, signal) =>
  (await dynamodbStreams("DescribeStream", { StreamArn, Limit: 1 }, signal)).StreamDescription;

/**
 * Parents come before their children.
 * @type {(arn: string, signal: AbortSignal) => Promise<Shard[]>}
 */
export async function listShards(StreamArn, signal) {
  const shards = [];
  for (let after; ;) {
    /** @type {any} */
    const page = await dynamodbStreams("DescribeStream", { StreamArn, ExclusiveStartShardId: after }, signal);
    for (const { ShardId, ParentShardId, SequenceNumberRange } of page.StreamDescription.Shards) {
      const { StartingSequenceNumber: first, EndingSequenceNumber: last } = SequenceNumberRange;
      shards.push({
        id: ShardId,
        parent: ParentShardId,
        openedAt: BigInt(ShardId.split("-")[1]),
        log: first.slice(0, LOG_DIGITS),
        start: seqOf(first) + 1,
        end: last && seqOf(last) + 1,
      });
    }
    if (!(after = page.StreamDescription.LastEvaluatedShardId)) return shards;
  }
}

/** The logs that shards are of, in the order of a table's S2 streams. */
export const logsOf = (/** @type {Shard[]} */ shards) => [...new Set(shards.map(({ log }) => log))].sort();

/**
 * A shard's first changes from a number or a time on, and whether it has none after those.
 * @param {string} StreamArn
 * @param {Shard} shard
 * @param {import("./s2.js").ReadQuery} query
 * @param {AbortSignal} signal
 * @returns {Promise<{ changes: Change[], isAll: boolean }>}
 */
export async function readShard(StreamArn, shard, { seq_num = 0, timestamp, count }, signal) {
  /** @type {(ShardIteratorType: string, more?: object) => Promise<{ ShardIterator: string }>} */
  const open = (ShardIteratorType, more) =>
    dynamodbStreams("GetShardIterator", { StreamArn, ShardId: shard.id, ShardIteratorType, ...more }, signal);
  const opened = timestamp
    ? await open("AT_TIMESTAMP", { Timestamp: Number(timestamp) / 1000 })
    : seq_num > shard.start &&
      (await open("AT_SEQUENCE_NUMBER", { SequenceNumber: sequenceNumber(shard.log, seq_num) }).catch(
        ignoring("TrimmedDataAccessException"),
      ));
  let { ShardIterator } = opened || (await open("TRIM_HORIZON"));
  for (;;) {
    const page = await dynamodbStreams("GetRecords", { ShardIterator, Limit: count }, signal);
    ShardIterator = page.NextShardIterator;
    // A page may be empty though records follow, but on an open shard nothing tells that from the tail.
    if (page.Records.length || !ShardIterator || shard.end === undefined) {
      return { changes: page.Records, isAll: !ShardIterator };
    }
  }
}

/**
 * Gives a function that finds the shard of each change of one partition key.
 * Those must have been written before its first call.
 * @type {(arn: string, signal: AbortSignal) => (number: string) => Promise<Shard | undefined>}
 */
export function shardFinder(arn, signal) {
  let [shards, last] = /** @type {[Shard[]?, Shard?]} */ ([]);
  return async (number) => {
    shards ??= await listShards(arn, signal);
    const seq = seqOf(number);
    const candidates = shards.filter(
      ({ log, start, end = Infinity }) => number.startsWith(log) && start <= seq && seq < end,
    );
    if (last && candidates.includes(last)) return last;
    // After a split several shards span the number, and only reading them tells which has the key.
    for (const shard of candidates) {
      const read = candidates.length > 1 && (await readShard(arn, shard, { seq_num: seq, count: 1 }, signal));
      if (!read || read.changes[0]?.dynamodb.SequenceNumber === number) return (last = shard);
    }
  };
}
