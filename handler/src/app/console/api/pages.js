// Reads a page of records that ends at a position, though the API only reads forwards.

/** @import { LogRecord, Stream } from "./s2.js" */

export const PAGE_RECORDS = 100;

/**
 * The last records below `end`. Empty only if there are none.
 * @param {Stream} stream
 * @param {number} end
 * @returns {Promise<LogRecord[]>}
 */
export async function pageBefore(stream, end) {
  let page = await between(stream, Math.max(0, end - PAGE_RECORDS), end);
  if (page.length === 0) {
    const last = await lastBelow(stream, end - PAGE_RECORDS);
    return last === undefined ? [] : pageBefore(stream, last + 1);
  }
  // Large records use up a read's byte limit short of `end`. Move on, by as many as fitted.
  for (;;) {
    const next = page[page.length - 1].seq + 1;
    const later = await between(stream, Math.max(next, end - page.length), end);
    if (later.length === 0) return page;
    page = later[0].seq === next ? [...page, ...later].slice(-PAGE_RECORDS) : later;
  }
}

/** @type {(stream: Stream, start: number, end: number) => Promise<LogRecord[]>} */
async function between(stream, start, end) {
  if (start >= end) return [];
  const records = await stream.read({ seq_num: start, count: end - start });
  return records.filter((record) => record.seq < end);
}

/**
 * Bisects across a hole, which a shortened retention can leave.
 * @param {Stream} stream
 * @param {number} end
 */
async function lastBelow(stream, end) {
  let found;
  for (let start = 0, probe = 0; start < end; probe = Math.floor((start + end) / 2)) {
    const [record] = await stream.read({ seq_num: probe, count: 1 });
    if (record && record.seq < end) [found, start] = [record.seq, record.seq + 1];
    else end = probe;
  }
  return found;
}
