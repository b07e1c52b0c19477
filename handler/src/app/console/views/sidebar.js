// The list of basins, of a basin's streams or of tables, with search and paging.

import { listTables } from "../api/dynamodb.js";
import { hasCode } from "../api/http.js";
import { CHANGES_BASIN, list } from "../api/s2.js";
import { button, div, fill, h, span } from "../dom.js";
import { arrowKeys } from "../keyboard.js";
import { href } from "../route.js";
import { input } from "./dialog.js";
import { showNewBasin, showNewStream } from "./forms.js";
import { notice, problem } from "./notice.js";

/** @import { Route } from "../route.js" */

const PAGE_NAMES = 50;
const TYPING_MS = 120;

/**
 * Fills `aside`, and returns a function that marks the entry of a route as the current one.
 * @param {HTMLElement} aside
 * @param {Route} route
 * @param {AbortSignal} signal
 */
export function sidebar(aside, { section, basin }, signal) {
  const noun = section === "tables" ? "table" : basin ? "stream" : "basin";
  const link = (/** @type {string} */ name) => href({ section, basin, [noun]: name });
  const search = input({
    type: "search",
    placeholder: "Name starts with…",
    "aria-label": `Search ${noun}s`,
    "aria-keyshortcuts": "/",
  });
  const names = h("nav", { class: "names", "aria-label": `${noun}s` });
  const pager = h("footer");
  let [current, latestLoad, typing] = ["", 0, 0];

  function mark() {
    for (const entry of names.querySelectorAll("a"))
      entry.ariaCurrent = entry.title === current ? "page" : null;
  }

  /** @param {string[]} cursors The last name of each page before this one. */
  async function load(cursors = []) {
    const thisLoad = ++latestLoad;
    const query = { prefix: search.value, start_after: cursors.at(-1) ?? "", limit: PAGE_NAMES };
    const [outcome] = await Promise.allSettled([
      noun === "table" ? listTables(query, signal) : list(basin, query, signal),
    ]);
    if (thisLoad !== latestLoad || signal.aborted) return;
    // A prefix that no name may have is refused, and to a person it simply matches nothing.
    if (outcome.status === "rejected" && !hasCode(outcome.reason, "bad_query")) {
      const unlisted = notice(`This token cannot list ${noun}s`, "Type a whole name above and press Enter.");
      fill(names, hasCode(outcome.reason, "permission_denied") ? unlisted : problem(outcome.reason));
      return fill(pager);
    }
    const page = outcome.status === "fulfilled" ? outcome.value : { names: [], more: false };
    const none = query.prefix
      ? notice(`No ${noun}s match`, "Try fewer letters.")
      : notice(`No ${noun}s yet`, "");
    const entries = page.names.map((name) => h("a", { href: link(name), title: name, tabindex: -1 }, name));
    fill(names, ...entries, entries.length === 0 && none);
    names.scrollTop = 0;
    mark();

    const hadFocus = pager.contains(document.activeElement);
    const previous = button("Previous", () => load(cursors.slice(0, -1)));
    const next = button("Next", () => load([...cursors, ...page.names.slice(-1)]));
    [previous.disabled, next.disabled] = [cursors.length === 0, !page.more];
    fill(
      pager,
      ...(page.more || cursors.length ? [previous, span("", `Page ${cursors.length + 1}`), next] : []),
    );
    if (hadFocus) (page.more ? next : previous).focus();
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_MS);
  });
  search.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    clearTimeout(typing);
    await load();
    const first = names.querySelector("a");
    if (event.key === "ArrowDown") first?.focus();
    else if (first || search.value) location.hash = first?.hash ?? link(search.value);
  });
  arrowKeys(names, "a");

  const create = basin ? () => showNewStream(basin) : showNewBasin;
  const title = basin
    ? h("a", { href: href({ section, basin }) }, basin)
    : noun === "table"
      ? "Tables"
      : "Basins";
  fill(
    aside,
    basin && h("a", { class: "back", href: href({ section }) }, "‹ All basins"),
    h(
      "header",
      {},
      h("h2", {}, title),
      noun !== "table" && basin !== CHANGES_BASIN && button(`New ${noun}`, create, { key: "n" }),
    ),
    div("search", search),
    names,
    pager,
  );
  load();
  return (/** @type {Route} */ route) => {
    current = route[noun] ?? "";
    mark();
  };
}
