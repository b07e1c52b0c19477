// Reads a page of records that ends at a position, though the API only reads forwards.

/** @import { LogRecord } from "./s2.js" */
/** @import { Log } from "./timeline.js" */

export const PAGE_RECORDS = 100;

/**
 * The last records below `end`. Empty only if there are none.
 * @param {Log} log
 * @param {number} end
 * @returns {Promise<LogRecord[]>}
 */
export async function pageBefore(log, end) {
  let page = await between(log, Math.max(0, end - PAGE_RECORDS), end);
  if (page.length === 0) {
    const last = await lastBelow(log, end - PAGE_RECORDS);
    return last === undefined ? [] : pageBefore(log, last + 1);
  }
  // Large records use up a read's byte limit short of `end`. Move on, by as many as fitted.
  for (;;) {
    const next = page[page.length - 1].seq + 1;
    const later = await between(log, Math.max(next, end - page.length), end);
    if (later.length === 0) return page;
    page = later[0].seq === next ? [...page, ...later].slice(-PAGE_RECORDS) : later;
  }
}

/** @type {(log: Log, start: number, end: number) => Promise<LogRecord[]>} */
async function between(log, start, end) {
  if (start >= end) return [];
  const records = await log.read({ seq_num: start, count: end - start });
  return records.filter((record) => record.seq < end);
}

/**
 * Bisects across a hole, which a shortened retention can leave.
 * @param {Log} log
 * @param {number} end
 */
async function lastBelow(log, end) {
  let found;
  for (let start = 0, probe = 0; start < end; probe = Math.floor((start + end) / 2)) {
    const [record] = await log.read({ seq_num: probe, count: 1 });
    if (record && record.seq < end) [found, start] = [record.seq, record.seq + 1];
    else end = probe;
  }
  return found;
}
