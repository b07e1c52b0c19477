// The calls of the S2 API that the console makes.

import { fromBase64, toBase64, utf8 } from "../text/bytes.js";
import { call } from "./bearer.js";
import { ApiError, hasCode, ignoring } from "./http.js";

/**
 * @typedef {{ seq: number, time: bigint }} Position
 * @typedef {[name: Uint8Array, value: Uint8Array]} Header
 * @typedef {Position & { headers: Header[], body: Uint8Array<ArrayBuffer> }} LogRecord
 * @typedef {{ headers: Header[], body: Uint8Array, time?: bigint }} NewRecord
 * @typedef {{ oldest?: Position, tail: Position }} Extent
 * @typedef {{ name: string, tail: Position, bytes: number }} Summary
 * @typedef {{ seq_num?: number, timestamp?: bigint, count: number, wait?: number }} ReadQuery
 * @typedef {{ age?: number, infinite?: {} }} Retention
 * @typedef {object} StreamConfig
 * @property {string | null} [storage_class]
 * @property {Retention | null} [retention_policy]
 * @property {{ mode?: string | null, uncapped?: boolean | null } | null} [timestamping]
 * @property {{ min_age_secs: number } | null} [delete_on_empty]
 * @typedef {object} BasinConfig
 * @property {StreamConfig | null} [default_stream_config]
 * @property {string | null} [stream_cipher]
 * @property {boolean} [create_stream_on_append]
 * @property {boolean} [create_stream_on_read]
 */

/** The read-only basin whose streams are the changes of tables. */
export const CHANGES_BASIN = "dynamodb-streams";

/** The codes that say that a stream is gone, or going. */
export const GONE = [
  "stream_not_found",
  "stream_deletion_pending",
  "basin_not_found",
  "basin_deletion_pending",
];

const unlessDenied = ignoring("permission_denied");

/**
 * The entries of a list, but for those that are being deleted.
 * @param {string} path
 * @param {{ basin?: string, prefix?: string, limit?: number, signal: AbortSignal }} options
 * @returns {AsyncGenerator<any>}
 */
async function* entries(path, { basin, prefix = "", limit = 1000, signal }) {
  for (let start_after = ""; ;) {
    const page = await call(path, { basin, query: { prefix, start_after, limit }, signal });
    /** @type {{ name: string, deleted_at?: string }[]} */
    const listed = page.streams ?? page.basins;
    yield* listed.filter((entry) => !entry.deleted_at);
    if (!page.has_more || listed.length === 0) return;
    start_after = listed[listed.length - 1].name;
  }
}

/**
 * The names of a basin's streams, or else of the basins.
 * @param {Parameters<typeof entries>[1]} options
 * @returns {AsyncGenerator<string>}
 */
export async function* names(options) {
  for await (const { name } of entries(options.basin ? "/v1/streams" : "/v1/basins", options)) yield name;
}

/** @type {(basin: string, signal: AbortSignal) => AsyncGenerator<Summary>} */
export async function* summaries(basin, signal) {
  for await (const { name, tail, stored_bytes } of entries("/_tailrace/streams", { basin, signal })) {
    yield { name, tail: position(tail), bytes: stored_bytes };
  }
}

const basinPath = (/** @type {string} */ basin) => `/v1/basins/${encodeURIComponent(basin)}`;

/**
 * Nothing if the token may not see it.
 * @type {(basin: string, signal: AbortSignal) => Promise<BasinConfig | undefined>}
 */
export const basinConfig = (basin, signal) => call(basinPath(basin), { signal }).catch(unlessDenied);

/** @type {(basin: string, config: BasinConfig) => Promise<unknown>} */
export const createBasin = (basin, config) => call("/v1/basins", { json: { basin, config } });

/** @type {(basin: string, stream: string, config: StreamConfig) => Promise<unknown>} */
export const createStream = (basin, stream, config) =>
  call("/v1/streams", { basin, json: { stream, config } });

/** @type {(wire: { seq_num: number, timestamp: string }) => Position} */
const position = (wire) => ({ seq: wire.seq_num, time: BigInt(wire.timestamp) });

const recreated = () => new ApiError("recreated", "This stream was deleted and created again");

/** One stream. Its calls end when `signal` aborts. */
export class Stream {
  /** For an encrypted stream, in base64. It is never stored. */
  key = "";
  /** Hears of the settings each time that they are read. */
  onConfig = (/** @type {StreamConfig} */ _) => {};

  #maySeeConfig = true;
  #mayList = true;
  #createdAt = /** @type {string | undefined} */ (undefined);
  #measuredTail = /** @type {Position | undefined} */ (undefined);

  /**
   * @param {string} basin
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(basin, name, signal) {
    this.basin = basin;
    this.name = name;
    this.signal = signal;
    this.path = `/v1/streams/${encodeURIComponent(name)}`;
  }

  /** @type {(route: string, options?: import("./bearer.js").Options) => Promise<any>} */
  #call = (route, options) =>
    call(this.path + route, { basin: this.basin, key: this.key, signal: this.signal, ...options });

  /**
   * Unlike a read, this never creates the stream, so it is also the way to learn that the stream has gone.
   * @returns {Promise<StreamConfig | undefined>} Nothing if the token may not see it.
   */
  async config() {
    const config = this.#maySeeConfig ? await this.#call("").catch(unlessDenied) : undefined;
    this.#maySeeConfig = config !== undefined;
    if (config) this.onConfig(config);
    return config;
  }

  /** Whether the stream is known to be there. It asks in no way that could create it. */
  async exists() {
    return Boolean(await this.config().catch(ignoring(...GONE)));
  }

  /** @param {StreamConfig} patch */
  async reconfigure(patch) {
    this.onConfig(await this.#call("", { method: "PATCH", json: patch }));
  }

  async delete() {
    await this.#call("", { method: "DELETE", signal: undefined });
  }

  /** A read at the tail reports it, and needs no permission but `read`. */
  async tail() {
    const { tail } = await this.#call("/records", { query: { seq_num: Number.MAX_SAFE_INTEGER } });
    return position(tail);
  }

  /**
   * Throws if the name now stands for another stream than it did at the last call.
   * @returns {Promise<Extent>}
   */
  async measure() {
    // These come first, since in some basins a read would bring a deleted stream back.
    await Promise.all([this.config(), this.#checkCreationTime()]);
    const [earlier, tail] = [this.#measuredTail, await this.tail()];
    const [oldest] = await this.read({ seq_num: 0, count: 1 });
    if (earlier && !(await this.#follows(earlier, tail))) throw recreated();
    this.#measuredTail = tail;
    // A record may have arrived between the two calls. The next measurement counts it.
    return {
      oldest: oldest && oldest.seq < tail.seq ? { seq: oldest.seq, time: oldest.time } : undefined,
      tail,
    };
  }

  async #checkCreationTime() {
    if (!this.#mayList) return;
    const { basin, name, signal } = this;
    const page = await call("/v1/streams", { basin, query: { prefix: name, limit: 1 }, signal }).catch(
      unlessDenied,
    );
    this.#mayList = page !== undefined;
    if (page?.streams[0]?.name !== name) return;
    this.#createdAt ??= page.streams[0].created_at;
    if (this.#createdAt !== page.streams[0].created_at) throw recreated();
  }

  /**
   * Whether one stream can have had both tails. A token that may not list has only the records to go by.
   * @type {(earlier: Position, later: Position) => Promise<boolean>}
   */
  #follows = async (earlier, later) => {
    if (later.seq <= earlier.seq) return later.seq === earlier.seq && later.time === earlier.time;
    if (this.#mayList || earlier.seq === 0) return true;
    const [witness] = await this.read({ seq_num: earlier.seq - 1, count: 1 });
    return witness?.seq !== earlier.seq - 1 || witness.time === earlier.time;
  };

  /**
   * @param {ReadQuery} query
   * @returns {Promise<LogRecord[]>}
   */
  async read(query) {
    /** @type {{ records?: { seq_num: number, timestamp: string, headers?: string[][], body?: string }[] }} */
    const { records = [] } = await this.#call("/records", { query });
    return records.map((wire) => ({
      ...position(wire),
      headers: (wire.headers ?? []).map(([name, value]) => [fromBase64(name), fromBase64(value)]),
      body: fromBase64(wire.body ?? ""),
    }));
  }

  /**
   * @param {NewRecord} record
   * @param {number} [seq] The number that it must get. The result is false if it would have got another.
   */
  async append({ headers, body, time }, seq) {
    const record = {
      timestamp: time === undefined ? undefined : Number(time),
      headers: headers.map((header) => header.map(toBase64)),
      body: toBase64(body),
    };
    try {
      await this.#call("/records", { json: { records: [record], match_seq_num: seq } });
      return true;
    } catch (error) {
      if (!hasCode(error, "seq_num_mismatch")) throw error;
      return false;
    }
  }

  /** Drops the records below a number. */
  async trim(/** @type {number} */ seq) {
    const body = new Uint8Array(8);
    new DataView(body.buffer).setBigUint64(0, BigInt(seq));
    await this.append({ headers: [[utf8(""), utf8("trim")]], body });
  }
}
