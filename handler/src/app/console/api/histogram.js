// Counts records over time without reading them. Sequence numbers have no gaps, so the count between two
// times is the difference between the numbers that two seeks land on.

import { sum } from "../text/units.js";

/** @import { Timeline } from "./timeline.js" */
/** @typedef {{ start: bigint, width: bigint, counts: number[] }} Histogram */

const MAX_BUCKETS = 60n;
const MAX_REMEMBERED_SEEKS = 1000;
const [SECOND, MINUTE, HOUR, DAY] = [1000n, 60_000n, 3_600_000n, 86_400_000n];
const WIDTHS = [
  ...[1n, 2n, 5n, 10n, 20n, 50n, 100n, 200n, 500n],
  ...[SECOND, MINUTE].flatMap((unit) => [1n, 2n, 5n, 10n, 15n, 30n].map((count) => count * unit)),
  ...[1n, 2n, 3n, 6n, 12n].map((count) => count * HOUR),
];

/** The narrowest round width that covers a span. */
function bucketWidth(/** @type {bigint} */ span) {
  const covers = (/** @type {bigint} */ width) => span / width + 2n <= MAX_BUCKETS;
  let width = WIDTHS.find(covers) ?? DAY;
  while (!covers(width)) width *= 2n;
  return width;
}

export class Counter {
  /** What earlier seeks found. Appends cannot change it, so a redraw costs a seek or two. */
  #seeks = /** @type {Map<string, number>} */ (new Map());

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
  }

  /**
   * @param {{ from: bigint, to: bigint }} range Inclusive.
   * @returns {Promise<Histogram>}
   */
  async count({ from, to }) {
    const { logs, extents } = this.timeline;
    if (this.#seeks.size > MAX_REMEMBERED_SEEKS * logs.length) this.#seeks.clear();
    const width = bucketWidth(to - from);
    const start = from - (from % width);
    const counts = Array.from({ length: Number((to - start) / width) + 1 }, () => 0);

    /** @type {(log: number, time: bigint) => Promise<number>} */
    const seek = async (log, time) => {
      const { oldest, tail } = extents[log];
      if (!oldest || time > tail.time) return tail.seq;
      if (time <= oldest.time) return oldest.seq;
      let seq = this.#seeks.get(`${log} ${time}`);
      seq ??= (await logs[log].read({ timestamp: time, count: 1 }))[0]?.seq ?? tail.seq;
      this.#seeks.set(`${log} ${time}`, seq);
      return Math.min(Math.max(seq, oldest.seq), tail.seq);
    };
    const edge = async (/** @type {number} */ index) =>
      sum(await Promise.all(logs.map((_, log) => seek(log, start + BigInt(index) * width))));
    /**
     * Halves the range, so that a stretch without records costs no seeks.
     * @type {(low: number, lowSeq: number, high: number, highSeq: number) => Promise<void>}
     */
    const fill = async (low, lowSeq, high, highSeq) => {
      if (highSeq <= lowSeq) return;
      if (high === low + 1) return void (counts[low] = highSeq - lowSeq);
      const middle = (low + high) >> 1;
      const seq = await edge(middle);
      await Promise.all([fill(low, lowSeq, middle, seq), fill(middle, seq, high, highSeq)]);
    };
    await fill(0, await edge(0), counts.length, await edge(counts.length));
    return { start, width, counts };
  }
}
