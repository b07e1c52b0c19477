// The records of one log, or of all the logs of a table's stream, in one order: by time, then log, then number.

import { sum } from "../text/units.js";
import { PAGE_RECORDS, pageBefore } from "./pages.js";
import { sleep } from "./repeat.js";

/** @import { Extent, LogRecord, ReadQuery } from "./s2.js" */
/**
 * @typedef {object} Log Records that are numbered without gaps, and whose times never decrease.
 * @property {(query: ReadQuery) => Promise<LogRecord[]>} read
 * @property {() => Promise<Extent>} measure
 *
 * @typedef {LogRecord & { log: number }} Entry
 * @typedef {number[]} Cursor A sequence number for each log.
 * @typedef {{ time: bigint, cursor?: undefined } | { cursor: Cursor, time?: undefined }} Start
 * @typedef {{ records: Entry[], end: Cursor }} Page `end` is where the next page starts.
 */

const POLL_WAIT_SECS = 3;
const REST_PER_LOG_MS = 300;

/** @type {(one: Entry, other: Entry) => number} */
export const inOrder = (one, other) =>
  Number(one.time - other.time) || one.log - other.log || one.seq - other.seq;

/**
 * Where a page's record stands in each of the logs.
 * @type {(page: Page, index: number) => Cursor}
 */
export const cursorAt = ({ records, end }, index) =>
  end.map((seq, log) => records.find((record, at) => at >= index && record.log === log)?.seq ?? seq);

/**
 * How many records lie between two cursors.
 * @type {(from: Cursor, to: Cursor) => number}
 */
export const distance = (from, to) => sum(to.map((seq, log) => Math.max(0, seq - from[log])));

export class Timeline {
  /** As of the last `measure`. */
  extents = /** @type {Extent[]} */ ([]);

  /**
   * @param {Log[]} logs
   * @param {AbortSignal} signal
   * @param {boolean} isClosed A closed stream gets no more records, and gives their times in whole seconds.
   */
  constructor(logs, signal, isClosed = false) {
    this.logs = logs;
    this.signal = signal;
    this.isClosed = isClosed;
    this.stepMs = isClosed ? 1000n : 1n;
  }

  get oldest() {
    return this.extents.map(({ oldest, tail }) => (oldest ?? tail).seq);
  }

  get tail() {
    return this.extents.map(({ tail }) => tail.seq);
  }

  /** The times of the oldest and the newest record, if there is any. */
  get span() {
    const times = this.extents.flatMap(({ oldest, tail }) => (oldest ? [oldest.time, tail.time] : []));
    times.sort((one, other) => Number(one - other));
    return times.length ? { from: times[0], to: times[times.length - 1] } : undefined;
  }

  /** A record's number, after that of its log if there are several. */
  label(/** @type {Entry} */ { log, seq }) {
    return this.logs.length > 1 ? `${log}/${seq}` : String(seq);
  }

  async measure() {
    this.extents = await Promise.all(this.logs.map((log) => log.measure()));
  }

  /**
   * Returns when it is worth measuring again. It waits for one record and leaves the rest on the server, so a
   * stream that outruns the browser costs no more than a slow one.
   */
  async wait() {
    // A browser has only six connections to an HTTP/1.1 server, so several logs cannot each be waited on.
    if (this.isClosed) await sleep(POLL_WAIT_SECS * 1000, this.signal);
    else if (this.logs.length > 1) await sleep(this.logs.length * REST_PER_LOG_MS, this.signal);
    else await this.logs[0].read({ seq_num: this.tail[0], count: 1, wait: POLL_WAIT_SECS });
  }

  /** @type {(read: (log: Log, index: number) => Promise<LogRecord[]>) => Promise<Entry[][]>} */
  #readEach = (read) =>
    Promise.all(
      this.logs.map(async (each, log) => (await read(each, log)).map((record) => ({ ...record, log }))),
    );

  /**
   * @param {Start} start
   * @returns {Promise<Page>}
   */
  async from({ time, cursor }, count = PAGE_RECORDS) {
    const { tail } = this;
    const reads = await this.#readEach((log, index) =>
      log.read(cursor ? { seq_num: cursor[index], count } : { timestamp: time, count }),
    );
    // What a log has beyond its read may come before the later records of the others.
    const lasts = reads.flatMap((read) => read.slice(-1));
    const [limit] = lasts.filter(({ log, seq }) => seq + 1 < tail[log]).sort(inOrder);
    const sure = reads.flat().filter((record) => !limit || inOrder(record, limit) <= 0);
    const records = sure.sort(inOrder).slice(0, count);
    const end = reads.map((read, log) => {
      const last = records.findLast((record) => record.log === log);
      return last ? last.seq + 1 : (read[0]?.seq ?? Math.max(tail[log], cursor?.[log] ?? 0));
    });
    return { records, end };
  }

  /**
   * @param {Cursor} cursor
   * @returns {Promise<Page>}
   */
  async before(cursor) {
    const { oldest } = this;
    const end = this.tail.map((seq, log) => Math.min(seq, cursor[log]));
    const reads = await this.#readEach((log, index) => pageBefore(log, end[index]));
    const firsts = reads.flatMap((read) => read.slice(0, 1));
    const limit = firsts
      .filter(({ log, seq }) => seq > oldest[log])
      .sort(inOrder)
      .at(-1);
    const sure = reads.flat().filter((record) => !limit || inOrder(record, limit) >= 0);
    return { records: sure.sort(inOrder).slice(-PAGE_RECORDS), end };
  }

  /**
   * Those of the records that have expired though older ones have not, as a shortened retention makes them.
   * It looks as far as one read of each log goes.
   * @param {Entry[]} records
   */
  async holes(records) {
    const found = this.logs.map(async (log, index) => {
      const shown = records.filter((record) => record.log === index);
      if (shown.length === 0) return [];
      const kept = (await log.read({ seq_num: shown[0].seq, count: shown.length })).map(({ seq }) => seq);
      const next = Math.max(shown[0].seq - 1, ...kept) + 1;
      // The read may have ended at its limit on bytes, or at the last record that is left.
      const [following] =
        next <= shown[shown.length - 1].seq ? await log.read({ seq_num: next, count: 1 }) : [];
      return shown.filter(({ seq }) => !kept.includes(seq) && seq < (following?.seq ?? Infinity));
    });
    return (await Promise.all(found)).flat();
  }
}
