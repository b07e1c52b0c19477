// The calls of the S2 API that the console makes.

import { fromBase64, toBase64 } from "../text/bytes.js";
import { ApiError, hasCode, send, token } from "./http.js";

/**
 * @typedef {{ seq: number, time: bigint }} Position
 * @typedef {[name: Uint8Array, value: Uint8Array]} Header
 * @typedef {Position & { headers: Header[], body: Uint8Array<ArrayBuffer> }} LogRecord
 * @typedef {{ names: string[], more: boolean }} Listing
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

/** Timestamps reach 2^64, where a double loses digits. Quotes inside JSON strings are escaped, so none match. */
const parseExactly = (/** @type {string} */ text) =>
  JSON.parse(text.replace(/([{,]\s*"timestamp":\s*)(\d+)/g, '$1"$2"'));

/**
 * @param {string} path
 * @param {{ basin?: string, key?: string, query?: object, json?: object, signal?: AbortSignal }} options
 */
async function call(path, { basin, key, query = {}, json, signal }) {
  const headers = new Headers({ "s2-format": "base64" });
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  // A valid basin name is unchanged by the encoding, and the server gets to refuse any other.
  if (basin) headers.set("s2-basin", encodeURIComponent(basin));
  if (key) headers.set("s2-encryption-key", key);
  if (json) headers.set("content-type", "application/json");
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const init = { method: json ? "POST" : "GET", headers, body: json && JSON.stringify(json), signal };
  const { status, body } = await send(`/v1${path}?${search}`, init, parseExactly);
  // 416 is how a read says that it started at the tail.
  if (status < 300 || status === 416) return body;
  if (status === 401) dispatchEvent(new Event("token-needed"));
  throw new ApiError(body.code, body.message ?? JSON.stringify(body));
}

/**
 * Lists the streams of a basin, or else the basins.
 * @param {string | undefined} basin
 * @param {{ prefix: string, start_after: string, limit: number }} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Listing>}
 */
export async function list(basin, query, signal) {
  const body = await call(basin ? "/streams" : "/basins", { basin, query, signal });
  /** @type {{ name: string }[]} */
  const entries = body.streams ?? body.basins;
  return { names: entries.map((entry) => entry.name), more: body.has_more };
}

/** A token may be allowed records and not settings. */
function unlessDenied(/** @type {unknown} */ error) {
  if (!hasCode(error, "permission_denied")) throw error;
  return undefined;
}

/** @type {(basin: string, signal: AbortSignal) => Promise<BasinConfig | undefined>} */
export const basinConfig = (basin, signal) =>
  call(`/basins/${encodeURIComponent(basin)}`, { signal }).catch(unlessDenied);

/** @type {(basin: string, config: BasinConfig) => Promise<unknown>} */
export const createBasin = (basin, config) => call("/basins", { json: { basin, config } });

/** @type {(basin: string, stream: string, config: StreamConfig) => Promise<unknown>} */
export const createStream = (basin, stream, config) => call("/streams", { basin, json: { stream, config } });

/** @type {(wire: { seq_num: number, timestamp: string }) => Position} */
const position = (wire) => ({ seq: wire.seq_num, time: BigInt(wire.timestamp) });

/** One stream. Its calls end when `signal` aborts. */
export class Stream {
  /** For an encrypted stream, in base64. It is never stored. */
  key = "";
  #maySeeConfig = true;

  /**
   * @param {string} basin
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(basin, name, signal) {
    this.basin = basin;
    this.name = name;
    this.signal = signal;
    this.path = `/streams/${encodeURIComponent(name)}`;
  }

  /** @type {(route: string, options?: { query?: object, json?: object }) => Promise<any>} */
  #call = (route, options) =>
    call(this.path + route, { basin: this.basin, key: this.key, signal: this.signal, ...options });

  /**
   * Unlike a read, this never creates the stream, so it is also the way to learn that the stream has gone.
   * @returns {Promise<StreamConfig | undefined>} Nothing if the token may not see it.
   */
  async config() {
    const config = this.#maySeeConfig ? await this.#call("").catch(unlessDenied) : undefined;
    this.#maySeeConfig = config !== undefined;
    return config;
  }

  /** A read at the tail reports it, and needs no permission but `read`. */
  async tail() {
    const { tail } = await this.#call("/records", { query: { seq_num: Number.MAX_SAFE_INTEGER } });
    return position(tail);
  }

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

  /** @param {{ headers: Header[], body: Uint8Array, time?: bigint }} record */
  async append({ headers, body, time }) {
    const record = {
      timestamp: time === undefined ? undefined : Number(time),
      headers: headers.map((header) => header.map(toBase64)),
      body: toBase64(body),
    };
    await this.#call("/records", { json: { records: [record] } });
  }
}
