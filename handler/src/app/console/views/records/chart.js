// The chart of records over time. Each bar is a button that jumps to its start.

import { Counter } from "../../api/histogram.js";
import { button, div, enable, fill, h, span } from "../../dom.js";
import { arrowKeys } from "../../keyboard.js";
import { explain } from "../../parts/notice.js";
import { formatTime } from "../../text/time.js";
import { count, duration, number } from "../../text/units.js";

/** @import { Histogram } from "../../api/histogram.js" */
/** @import { Timeline } from "../../api/timeline.js" */

const ZOOM_FACTOR = 8n;
/** A stream with few distinct times would otherwise be one wide slab. */
const MIN_SPAN_STEPS = 30n;
const REDRAW_REST_MS = 500;

export class Chart {
  /** The ends of the timeline that the bars are right for. */
  #counted = "";
  /** Each range that was zoomed into, the narrowest last. */
  #zooms = /** @type {{ from: bigint, to: bigint }[]} */ ([]);
  #histogram = /** @type {Histogram | undefined} */ (undefined);
  #marked = /** @type {bigint | undefined} */ (undefined);
  #isStale = false;
  #isCounting = false;

  #caption = span("caption");
  #readout = span("readout");
  #zoomIn = button("Zoom in", () => this.#zoom(), { key: "+", look: "quiet" });
  #zoomOut = button("Zoom out", () => this.#zooms.pop() && this.#recount(), { key: "-", look: "quiet" });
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
   * @param {Timeline} timeline
   * @param {(time: bigint) => void} jump
   */
  constructor(timeline, jump) {
    this.timeline = timeline;
    this.minSpan = MIN_SPAN_STEPS * timeline.stepMs;
    this.counter = new Counter(timeline);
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

  update() {
    const { oldest, tail, span } = this.timeline;
    this.element.hidden = !span;
    if (this.#counted === `${oldest} ${tail}`) return;
    this.#counted = `${oldest} ${tail}`;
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
    if (!this.timeline.span) return undefined;
    const { from, to } = this.timeline.span;
    return this.#zooms.at(-1) ?? { from, to: to - from < this.minSpan ? from + this.minSpan : to };
  }

  /** Narrows the range around the marked time, or else towards its end. */
  #zoom() {
    const range = this.#range();
    if (!range) return;
    const wanted = (range.to - range.from) / ZOOM_FACTOR;
    const length = wanted < this.minSpan ? this.minSpan : wanted;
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
    for (let range; this.#isStale && (range = this.#range());) {
      this.#isStale = false;
      try {
        this.#draw(await this.counter.count(range));
      } catch (error) {
        this.#counted = "";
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
    enable(this.#zoomIn, width > this.timeline.stepMs);
    enable(this.#zoomOut, this.#zooms.length);
    this.mark(this.#marked);
  }
}
