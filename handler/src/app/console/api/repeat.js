// Waiting, and asking the server again and again for as long as a view is showing.

/**
 * Throws if the signal has aborted by then.
 * @type {(ms: number, signal: AbortSignal) => Promise<void>}
 */
export async function sleep(ms, signal) {
  await new Promise((wake) => setTimeout(wake, ms));
  signal.throwIfAborted();
}

/** A browser has six connections to an HTTP/1.1 server for all its tabs together, so hidden ones use none. */
export async function untilVisible() {
  while (document.hidden) {
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

const REST_MS = 3000;
/** Work that is slow, such as a long list, gets a rest this many times as long. */
const REST_FACTOR = 3;
const MAX_REST_MS = 15_000;

/**
 * Does the work every few seconds, from a few seconds on, until the signal aborts. An error only ends that round.
 * @type {(signal: AbortSignal, work: () => Promise<unknown>) => Promise<void>}
 */
export async function repeat(signal, work) {
  for (let tookMs = 0; ;) {
    const restMs = Math.min(Math.max(REST_MS, REST_FACTOR * tookMs), MAX_REST_MS);
    await new Promise((wake) => setTimeout(wake, restMs));
    await untilVisible();
    if (signal.aborted) return;
    const startMs = performance.now();
    await Promise.allSettled([work()]);
    tookMs = performance.now() - startMs;
  }
}
