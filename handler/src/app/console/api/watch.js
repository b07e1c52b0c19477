// Keeps measuring a timeline, and waits out the errors that pass.

import { isPassing } from "./http.js";
import { sleep, untilVisible } from "./repeat.js";

const REST_MS = 200;
const RETRY_MS = 2000;

/**
 * Runs until the timeline's signal aborts, or an error is one that waiting will not mend; it throws either.
 * @param {import("./timeline.js").Timeline} timeline
 * @param {{ measured: () => Promise<void>, failed: (error: unknown) => void }} on
 * @returns {Promise<never>}
 */
export async function watch(timeline, on) {
  for (;;) {
    await untilVisible();
    try {
      await timeline.measure();
      await on.measured();
      await timeline.wait();
      await sleep(REST_MS, timeline.signal);
    } catch (error) {
      if (!isPassing(error)) throw error;
      on.failed(error);
      await sleep(RETRY_MS, timeline.signal);
    }
  }
}
