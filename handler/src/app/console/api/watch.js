// Reports a stream's tail as it moves. It polls for one record and leaves the rest on the server, so a stream
// that outruns the browser costs no more than a slow one.

import { hasCode } from "./http.js";

/** @import { Position, Stream } from "./s2.js" */

const POLL_WAIT_SECS = 10;
const REST_MS = 200;
const RETRY_MS = 2000;
const PASSING_ERRORS = ["unreachable", "unavailable", "server_draining", "rate_limited", "request_timeout"];

/**
 * Runs until the stream's signal aborts, or an error is one that waiting will not mend; it throws either.
 * @param {Stream} stream
 * @param {Position} tail
 * @param {{ moved: (tail: Position) => Promise<void>, connected: (isConnected: boolean) => void }} on
 * @returns {Promise<never>}
 */
export async function watch(stream, tail, on) {
  for (let isConnected = true; ;) {
    // A browser has six connections to an HTTP/1.1 server, for all its tabs together.
    while (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    try {
      // In some basins a read would bring a deleted stream back.
      await stream.config();
      if (isConnected) await stream.read({ seq_num: tail.seq, count: 1, wait: POLL_WAIT_SECS });
      const latest = await stream.tail();
      if (latest.seq !== tail.seq) await on.moved(latest);
      [tail, isConnected] = [latest, true];
    } catch (error) {
      if (!hasCode(error, ...PASSING_ERRORS)) throw error;
      isConnected = false;
    }
    on.connected(isConnected);
    await new Promise((wake) => setTimeout(wake, isConnected ? REST_MS : RETRY_MS));
  }
}
