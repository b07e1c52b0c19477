// The chart of records over time. Each bar is a button that jumps to its start.

import { Counter } from "../api/histogram.js";
import { button, div, fill, h, span } from "../dom.js";
import { arrowKeys } from "../keyboard.js";
import { formatTime } from "../text/time.js";
import { count, duration, number } from "../text/units.js";
import { explain } from "./notice.js";

/** @import { Histogram } from "../api/histogram.js" */
/** @import { Position, Stream } from "../api/s2.js" */

const ZOOM_FACTOR = 8n;
/** A stream with few distinct times would otherwise be one wide slab. */
const MIN_SPAN_MS = 30n;
const REDRAW_REST_MS = 500;

export class Chart {
  #extent = /** @type {{ oldest: Position, tail: Position } | undefined} */ (undefined);
  /** Each range that was zoomed into, the narrowest last. */
  #zooms = /** @type {{ from: bigint, to: bigint }[]} */ ([]);
  #histogram = /** @type {Histogram | undefined} */ (undefined);
  #marked = /** @type {bigint | undefined} */ (undefined);
  #isStale = false;
  #isCounting = false;

  #caption = span("caption");
  #readout = span("readout");
  #zoomIn = button("Zoom in", () => this.#zoom(), { key: "+" });
  #zoomOut = button("Zoom out", () => this.#zooms.pop() && this.#recount(), { key: "-" });
  #bars = h("div", { class: "bars", role: "group", "aria-label": "Records over time" });
  #axis = div("axis");

  element = h(
    "section",
    { class: "chart", hidden: true },
    h("header", {}, this.#caption, this.#readout, this.#zoomOut, this.#zoomIn),
    this.#bars,
    this.#axis,
  );

  /**
   * @param {Stream} stream
   * @param {(time: bigint) => void} jump
   */
  constructor(stream, jump) {
    this.counter = new Counter(stream);
    arrowKeys(this.#bars, "button");
    this.#bars.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) jump(BigInt(target.value));
    });
    for (const type of ["pointerover", "focusin", "pointerleave", "focusout"]) {
      this.#bars.addEventListener(type, ({ target }) => {
        const isOnBar = target instanceof HTMLButtonElement && type !== "focusout";
        this.#readout.textContent = isOnBar ? target.ariaLabel : "";
      });
    }
  }

  /** @type {(oldest: Position | undefined, tail: Position) => void} */
  update(oldest, tail) {
    this.#extent = oldest && { oldest, tail };
    this.element.hidden = !oldest;
    this.#recount(REDRAW_REST_MS);
  }

  /** Marks the bar that holds a time. */
  mark(/** @type {bigint | undefined} */ time) {
    this.#marked = time;
    const width = this.#histogram?.width ?? 0n;
    for (const bar of this.#bars.querySelectorAll("button")) {
      const offset = (time ?? -1n) - BigInt(bar.value);
      bar.ariaCurrent = offset >= 0n && offset < width ? "true" : null;
    }
  }

  #range() {
    if (!this.#extent) return undefined;
    const [from, to] = [this.#extent.oldest.time, this.#extent.tail.time];
    return this.#zooms.at(-1) ?? { from, to: to - from < MIN_SPAN_MS ? from + MIN_SPAN_MS : to };
  }

  /** Narrows the range around the marked time, or else towards its end. */
  #zoom() {
    const range = this.#range();
    if (!range) return;
    const wanted = (range.to - range.from) / ZOOM_FACTOR;
    const length = wanted < MIN_SPAN_MS ? MIN_SPAN_MS : wanted;
    let from = (this.#marked ?? range.to) - length / 2n;
    if (from > range.to - length) from = range.to - length;
    if (from < range.from) from = range.from;
    this.#zooms.push({ from, to: from + length });
    this.#recount();
  }

  /** Counts once at a time, however often it is asked to. */
  async #recount(restMs = 0) {
    this.#isStale = true;
    if (this.#isCounting) return;
    this.#isCounting = true;
    for (let range; this.#isStale && this.#extent && (range = this.#range());) {
      this.#isStale = false;
      try {
        this.#draw(await this.counter.count(range, this.#extent.oldest, this.#extent.tail));
      } catch (error) {
        this.#caption.textContent = `The chart could not be drawn. ${explain(error)[0]}.`;
      }
      await new Promise((wake) => setTimeout(wake, restMs));
    }
    this.#isCounting = false;
  }

  /** @param {Histogram} histogram */
  #draw(histogram) {
    const { start, width, counts } = (this.#histogram = histogram);
    const peak = Math.max(...counts);
    const timeOf = (/** @type {number} */ index) => start + BigInt(index) * width;
    // Bars are reused, so that the one with focus keeps it.
    const bars = [...this.#bars.querySelectorAll("button")];
    for (const spare of bars.slice(counts.length)) spare.remove();
    counts.forEach((records, index) => {
      const bar = bars[index] ?? this.#bars.appendChild(h("button", { type: "button", tabindex: -1 }));
      bar.value = String(timeOf(index));
      bar.ariaLabel = `${formatTime(timeOf(index), width)}: ${count(records, "record")}`;
      bar.style.setProperty("--height", records ? `max(3px, ${(100 * records) / peak}%)` : "0");
    });
    const ticks = [0, 0.5, 1].map((part) => timeOf(Math.round(part * counts.length)));
    fill(this.#axis, ...ticks.map((time) => span("", formatTime(time, width))));
    this.#caption.textContent = `Records per ${duration(Number(width)).replace(/^1 /, "")}, peak ${number(peak)}`;
    [this.#zoomIn.disabled, this.#zoomOut.disabled] = [width === 1n, this.#zooms.length === 0];
    this.mark(this.#marked);
  }
}
