// The list of basins, of a basin's streams or of tables, with search and paging.

import { tableNames } from "../api/dynamodb.js";
import { hasCode, ignoring } from "../api/http.js";
import { CHANGES_BASIN, names } from "../api/s2.js";
import { tablesWithStreams } from "../api/shards.js";
import { button, div, enable, fill, h, span } from "../dom.js";
import { arrowKeys } from "../keyboard.js";
import { input } from "../parts/form.js";
import { live } from "../parts/live.js";
import { notice } from "../parts/notice.js";
import { SECTIONS, href } from "../route.js";
import { number } from "../text/units.js";
import { showNewBasin, showNewStream } from "./streams/forms.js";
import { showNewTable } from "./tables/forms.js";

/** @import { Route } from "../route.js" */
/**
 * @typedef {object} Source
 * @property {"basin" | "stream" | "table"} noun
 * @property {(limit?: number) => AsyncIterable<string>} all
 * @property {(prefix: string) => AsyncIterable<string>} [startingWith]
 * @property {() => void} [create]
 */

const PAGE_NAMES = 50;
const SEARCHED_NAMES = 10_000;
const TYPING_MS = 120;

/** @type {(route: Route, signal: AbortSignal) => Source | undefined} */
function sourceOf({ section, basin }, signal) {
  if (section === "tables") return { noun: "table", all: () => tableNames(signal), create: showNewTable };
  if (section === "changes") return { noun: "table", all: () => tablesWithStreams(signal) };
  if (section !== "basins") return undefined;
  return {
    noun: basin ? "stream" : "basin",
    all: (limit) => names({ basin, limit, signal }),
    startingWith: (prefix) => names({ basin, prefix, signal }),
    create: basin === CHANGES_BASIN ? undefined : basin ? () => showNewStream(basin) : showNewBasin,
  };
}

/**
 * The first names that hold a text, in any case. The server finds those that start with it, however many there
 * are. For the rest the list must be read, and `isCut` says that this gave up.
 * @type {(source: Source, text: string, wanted: number) => Promise<{ found: string[], isCut: boolean }>}
 */
async function search({ all, startingWith }, text, wanted) {
  const found = /** @type {Set<string>} */ (new Set());
  let seen = 0;
  const take = async (/** @type {AsyncIterable<string>} */ list) => {
    for await (const name of list) {
      if (name.toLowerCase().includes(text.toLowerCase())) found.add(name);
      if (found.size >= wanted || (text && ++seen > SEARCHED_NAMES)) break;
    }
  };
  // A prefix that no name may have is refused, and to a person it simply matches nothing.
  if (text && startingWith) await take(startingWith(text)).catch(ignoring("bad_query"));
  if (found.size < wanted) await take(all(text ? undefined : wanted));
  return { found: [...found], isCut: seen > SEARCHED_NAMES };
}

/**
 * Fills `aside`, if the section has a list, and returns a function that marks the entry of a route.
 * @type {(aside: HTMLElement, route: Route, signal: AbortSignal) => ((route: Route) => void) | undefined}
 */
export function sidebar(aside, route, signal) {
  const source = sourceOf(route, signal);
  if (!source) return undefined;
  const [{ section, basin }, { noun, create }] = [route, source];
  const link = (/** @type {string} */ name) => href({ section, basin, [noun]: name });
  const box = input({
    type: "search",
    placeholder: "Search",
    "aria-label": `Search ${noun}s`,
    "aria-keyshortcuts": "/",
  });
  let [current, page, typing] = ["", 0, 0];

  const load = async () => {
    const [text, start] = [box.value, page * PAGE_NAMES];
    try {
      const { found, isCut } = await search(source, text, start + PAGE_NAMES + 1);
      return {
        text,
        start,
        shown: found.slice(start, start + PAGE_NAMES),
        more: found.length > start + PAGE_NAMES,
        isCut,
      };
    } catch (error) {
      if (!hasCode(error, "permission_denied", "root_needed")) throw error;
      return error.code;
    }
  };

  /** @type {(to: number) => Promise<void>} */
  const turn = (to) => {
    page = to;
    list.element.querySelector(".names")?.scroll(0, 0);
    return list.refresh();
  };

  /** @param {Awaited<ReturnType<typeof load>>} listing */
  const draw = (listing) => {
    if (typeof listing === "string") {
      const advice = listing === "root_needed" ? "" : "Type a whole name above and press Enter.";
      return [notice(`This token cannot list ${noun}s`, advice)];
    }
    const { text, start, shown, more, isCut } = listing;
    const entries = shown.map((name) =>
      h(
        "a",
        { href: link(name), title: name, tabindex: -1, "aria-current": name === current && "page" },
        name,
      ),
    );
    const nav = h("nav", { class: "names", "aria-label": `${noun}s` }, ...entries);
    arrowKeys(nav, "a");
    const [previous, next] = [button("Previous", () => turn(page - 1)), button("Next", () => turn(page + 1))];
    enable(previous, start > 0);
    enable(next, more);
    const none = text
      ? `No ${noun}s match`
      : start
        ? `No more ${noun}s`
        : `No ${noun}s${section === "changes" ? " with a stream" : ""} yet`;
    return [
      entries.length ? nav : notice(none, text && "Try fewer letters."),
      isCut &&
        h("p", { class: "muted" }, `Only the first ${number(SEARCHED_NAMES)} names were searched inside.`),
      (more || start > 0) && h("footer", {}, previous, span("", `Page ${start / PAGE_NAMES + 1}`), next),
    ];
  };

  const list = live(signal, load, draw);
  const entries = () => [...list.element.querySelectorAll("a")];
  // The user has just made or deleted something.
  addEventListener("redraw", list.refresh, { signal });

  box.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => turn(0), TYPING_MS);
  });
  box.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    clearTimeout(typing);
    await turn(0);
    const best = entries().find(({ title }) => title === box.value) ?? entries().at(0);
    if (event.key === "ArrowDown") best?.focus();
    else if (best || box.value) location.hash = best?.hash ?? link(box.value);
  });

  fill(
    aside,
    basin && h("a", { class: "back", href: href({ section }) }, "‹ All basins"),
    h(
      "header",
      {},
      h("h2", {}, basin ? h("a", { href: href({ section, basin }) }, basin) : SECTIONS[section]),
      create && button(`New ${noun}`, create, { key: "n" }),
    ),
    div("search", box),
    list.element,
  );
  return (route) => {
    current = route[noun] ?? "";
    for (const entry of entries()) entry.ariaCurrent = entry.title === current ? "page" : null;
  };
}
