// A part of a view that keeps itself current, and says so when it cannot.

import { isPassing } from "../api/http.js";
import { repeat } from "../api/repeat.js";
import { div, refill, say } from "../dom.js";
import { formatDate } from "../text/time.js";
import { alertLine, explain, problem } from "./notice.js";

/** @import { Child } from "../dom.js" */

/** @type {(data: unknown) => string} */
const fingerprint = (data) =>
  JSON.stringify(data, (_, value) => (typeof value === "bigint" ? `${value}` : value));

/**
 * Loads at once, and then every few seconds. It draws only what is new, so that a selection lasts.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child[]} draw
 */
export function live(signal, load, draw) {
  const [alert, content] = [alertLine(), div("content")];
  const element = div("live", alert, content);
  let [shown, loadedAt, latestLoad] = ["", 0, 0];

  /** @type {(what: string, children: () => Child[]) => void} */
  const show = (what, children) => {
    if (what === shown) return;
    shown = what;
    const scrollers = () => [...content.querySelectorAll(".names, .grid, .lineage")];
    const places = scrollers().map(({ scrollLeft, scrollTop }) => ({ left: scrollLeft, top: scrollTop }));
    refill(content, ...children());
    scrollers().forEach((scroller, index) => scroller.scroll(places[index]));
  };

  async function refresh() {
    const thisLoad = ++latestLoad;
    const [outcome] = await Promise.allSettled([load()]);
    if (thisLoad !== latestLoad || signal.aborted) return;
    let warning = "";
    if (outcome.status === "fulfilled") {
      loadedAt = Date.now();
      show(fingerprint([outcome.value]), () => draw(outcome.value));
    } else if (loadedAt && isPassing(outcome.reason)) {
      warning = `${explain(outcome.reason)[0]}. This is how things were at ${formatDate(loadedAt)} UTC.`;
    } else {
      loadedAt = 0;
      show(String(outcome.reason), () => [problem(outcome.reason, refresh)]);
    }
    say(alert, warning);
    content.classList.toggle("stale", Boolean(warning));
  }

  const loaded = refresh();
  loaded.then(() => repeat(signal, refresh));
  return { element, refresh, loaded };
}
